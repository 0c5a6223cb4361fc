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
    uint8_t color[3];
    PlotAxis x, y;
    PlotPoint points[PLOT_POINTS];  // of a longer curve, the means of neighbours
    int count;
    int grey = 0;        // the first so many points are on another scale, and are not joined to the rest
    char note[96] = "";  // ASCII
};

constexpr uint8_t PLOT_GREY[3] = {0x94, 0xa3, 0xb8};

// Whether the points are few enough to get a dot each.
inline bool plot_has_dots(const Plot *plot)
{
    return plot->count <= 60;
}

// The average loss against the iteration, on a logarithmic axis.
Plot plot_loss(const RunHistory *h);

// What a run's scores are.
struct Metric {
    const char *name;  // ASCII
    bool on_training_images;
};

// As the history names it.
struct MetricText {
    char text[48];
};
MetricText metric_text(Metric metric);

// The scores in percent. Those up to the last of another metric are grey, and do not count for the best.
Plot plot_scores(const RunHistory *h, Metric metric);

// A plot for each of several runs, on the same axes: of their scores of `metric`, or of their loss if that is null.
void plot_together(const RunHistory *runs, int count, const char *metric, Plot *plots);

// Precision against recall, from precisions at `count` evenly spaced recalls.
Plot plot_precision(const float *precision, int count);
