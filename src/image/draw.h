// Detections drawn onto a picture.
#pragma once

#include "base/box.h"
#include "image/image.h"

// Draws the box in its class's colour, with `label` on a tab. Lines and letters grow with the picture, and all stays
// inside it. Letters outside ASCII show as '?'. An empty label gets no tab, and a box outside the picture nothing.
void draw_labelled_box(Image *image, Box box, int class_id, const char *label);
