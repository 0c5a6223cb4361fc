#include "data/mosaic.h"

#include <math.h>

int mosaic_draw_cut(int side, Random *random)
{
    return random_int(random, side / 5, side * 4 / 5);
}

// Shows the window's far end before the cut, or its near end after it, slid past any fill as far as it fits.
static void fit_to_quadrant(WindowAxis *axis, int cut, bool before_cut, bool align_corner)
{
    if (align_corner) axis->start = before_cut ? axis->length - axis->size : 0;
    (before_cut ? axis->to : axis->from) = cut;
    float fill = before_cut ? axis->start + axis->size - axis->length : -axis->start;
    int spare = axis->side - (axis->to - axis->from);
    int slide = (int)clamp_float(ceilf(fill * (float)axis->side / axis->size), 0, (float)spare);
    axis->offset = before_cut ? slide - spare : spare - slide;
}

void mosaic_place(WindowAxis *x, WindowAxis *y, int quadrant, int cut_x, int cut_y, Random *random)
{
    bool align_corner = random_coin(random);
    fit_to_quadrant(x, cut_x, quadrant % 2 == 0, align_corner);
    fit_to_quadrant(y, cut_y, quadrant / 2 == 0, align_corner);
}
