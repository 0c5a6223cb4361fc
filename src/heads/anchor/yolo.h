// What the rest of the program may know of a [yolo] layer.
#pragma once

#include "heads/anchor/yolo_decode.h"

// Null for a layer that is neither [yolo] nor [Gaussian_yolo].
const Yolo *yolo_of(const struct Layer *l);
