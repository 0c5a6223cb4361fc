// Curves with their axes, ready to be drawn as pixels or as SVG.
#pragma once

#include "report/history.h"

constexpr int PLOT_POINTS = 500, PLOT_TICKS = 16;

// Places are fractions of the plot, from its lower left corner.
struct Tick {
    float place;
    char text[16];
};

struct PlotAxis {
    Tick ticks[PLOT_TICKS];
    int count;
};

struct PlotPoint {
    float x, y;
};

struct Plot {
    char title[128];  // ASCII, with the latest figures
    uint8_t colour[3];
    PlotAxis x, y;
    PlotPoint points[PLOT_POINTS];  // of a longer curve, the means of neighbours
    int count;
};

// Whether the points are few enough to get a dot each.
inline bool plot_has_dots(const Plot *plot)
{
    return plot->count <= 60;
}

// The average loss on a logarithmic axis, and the scores in percent, against the iteration.
Plot plot_loss(const RunHistory *h);
Plot plot_scores(const RunHistory *h, const char *score_name);

// Precision against recall, from precisions at `count` evenly spaced recalls.
Plot plot_precision(const float *precision, int count);
