// Mosaic augmentation: two cuts divide the canvas into quadrants, and each shows part of one image.
#pragma once

#include "base/random.h"
#include "data/window_axis.h"

// Where a side of the canvas is cut.
int mosaic_draw_cut(int side, Random *random);
// Confines an image's window to a quadrant. Those count from 0, row by row.
void mosaic_place(WindowAxis *x, WindowAxis *y, int quadrant, int cut_x, int cut_y, Random *random);
