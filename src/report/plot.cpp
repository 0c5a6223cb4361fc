#include "report/plot.h"

#include <math.h>
#include <string.h>

#include <initializer_list>

#include "base/text.h"

static void add_tick(PlotAxis *axis, double place, const char *format, double value)
{
    if (axis->count == PLOT_TICKS) return;
    Tick *tick = &axis->ticks[axis->count++];
    tick->place = (float)place;
    snprintf(tick->text, sizeof tick->text, format, value);
}

// From 0 to `end`, in steps of 1, 2 or 5 times a power of ten.
static PlotAxis linear_axis(double end, const char *format)
{
    constexpr int MAX_STEPS = 8;
    double step = 1;
    for (int i = 0; end / step > MAX_STEPS; i++) step *= i % 3 == 1 ? 2.5 : 2;
    PlotAxis axis = {};
    for (int i = 0; i * step <= end; i++) add_tick(&axis, i * step / end, format, i * step);
    return axis;
}

// Round numbers that repeat in every decade.
struct Ladder {
    int count;
    double factors[6];
};

static double rung(const Ladder *ladder, int index)
{
    int decade = (int)floor((double)index / ladder->count);
    return ladder->factors[index - decade * ladder->count] * pow(10, decade);
}

// It spans the logarithms from `*minimum` to `*maximum`, which move outward to the rungs of the finest ladder that has
// room.
static PlotAxis logarithmic_axis(float *minimum, float *maximum)
{
    constexpr int MAX_STEPS = 9;
    static const Ladder LADDERS[] = {{6, {1, 1.5, 2, 3, 5, 7}}, {3, {1, 2, 5}}, {1, {1}}};
    const Ladder *ladder = LADDERS;
    auto height = [&](int index) { return (float)log10(rung(ladder, index)); };
    int low, high;
    for (;; ladder++) {
        for (low = (int)floorf(*minimum) * ladder->count; height(low + 1) <= *minimum;) low++;
        for (high = low + 1; height(high) < *maximum;) high++;
        if (high - low <= MAX_STEPS || ladder->count == 1) break;
    }
    *minimum = height(low), *maximum = height(high);
    PlotAxis axis = {};
    for (int i = low; i <= high; i += (int)ceil_div(high - low, MAX_STEPS))
        add_tick(&axis, (height(i) - *minimum) / (*maximum - *minimum), "%g", rung(ladder, i));
    return axis;
}

// `point(i)` gives the i-th of `count` points, whose y is not finite if it is to be left out.
template <typename Point>
static void add_points(Plot *plot, int count, Point point, int capacity = PLOT_POINTS)
{
    int groups = min_int(count, capacity);
    for (int64_t group = 0; group < groups; group++) {
        double x = 0, y = 0, used = 0;
        for (int64_t i = group * count / groups; i < (group + 1) * count / groups; i++)
            if (PlotPoint p = point((int)i); isfinite(p.y)) x += p.x, y += p.y, used++;
        if (used > 0) plot->points[plot->count++] = {(float)(x / used), (float)(y / used)};
    }
}

static float last_iteration(const RunHistory *h)
{
    return (float)max_int(h->row_count ? h->rows[h->row_count - 1].iteration : 1,
                          h->score_count ? h->scores[h->score_count - 1].iteration : 1);
}

// Its heights are logarithms until fit_logarithms.
static Plot loss_points(const RunHistory *h, float end)
{
    Plot plot = {"Average loss", {0x25, 0x63, 0xeb}, linear_axis(end, "%.0f"), {}, {}, 0};
    add_points(&plot, h->row_count, [=](int i) {
        return PlotPoint{(float)h->rows[i].iteration / end, log10f(h->rows[i].average_loss)};
    });
    return plot;
}

static void fit_logarithms(Plot *plots, int count)
{
    float minimum = INFINITY, maximum = -INFINITY;
    for (Plot *p = plots; p < plots + count; p++)
        for (int i = 0; i < p->count; i++)
            minimum = min_float(minimum, p->points[i].y), maximum = max_float(maximum, p->points[i].y);
    if (minimum > maximum) return;
    PlotAxis axis = logarithmic_axis(&minimum, &maximum);
    for (Plot *p = plots; p < plots + count; p++) {
        p->y = axis;
        for (int i = 0; i < p->count; i++) p->points[i].y = (p->points[i].y - minimum) / (maximum - minimum);
    }
}

Plot plot_loss(const RunHistory *h)
{
    Plot plot = loss_points(h, last_iteration(h));
    if (plot.count == 0) return plot;
    fit_logarithms(&plot, 1);
    const HistoryRow *last = &h->rows[h->row_count - 1];
    snprintf(plot.title, sizeof plot.title, "Average loss: %.4g at iteration %d", last->average_loss, last->iteration);
    return plot;
}

MetricText metric_text(Metric metric)
{
    MetricText text;
    snprintf(text.text, sizeof text.text, "%s%s", metric.name, metric.on_training_images ? " on training images" : "");
    return text;
}

static void name_scores(Plot *plot, const char *name, const HistoryScore *begin, const HistoryScore *end)
{
    snprintf(plot->title, sizeof plot->title, "%s: not measured yet", name);
    if (begin == end) return;
    const HistoryScore *last = end - 1, *best = begin;
    for (const HistoryScore *s = begin; s < end; s++)
        if (s->value >= best->value) best = s;
    snprintf(plot->title, sizeof plot->title, "%s: %.2f%% at iteration %d; best %.2f%% at %d", name, 100 * last->value,
             last->iteration, 100 * best->value, best->iteration);
}

Plot plot_scores(const RunHistory *h, Metric metric)
{
    float end = last_iteration(h);
    Plot plot = {"", {0xc2, 0x41, 0x0c}, linear_axis(end, "%.0f"), linear_axis(100, "%.0f%%"), {}, 0};
    int others = h->score_count;
    while (others > 0 && strcmp(h->scores[others - 1].metric, metric_text(metric).text) == 0) others--;
    auto point = [=](int i) { return PlotPoint{(float)h->scores[i].iteration / end, (float)h->scores[i].value}; };
    add_points(&plot, others, point, PLOT_POINTS / 2);
    plot.grey = plot.count;
    auto own_point = [=](int i) { return point(others + i); };
    add_points(&plot, h->score_count - others, own_point, PLOT_POINTS - plot.grey);
    name_scores(&plot, metric.name, h->scores + others, h->scores + h->score_count);
    if (metric.on_training_images) TEXT_APPEND(plot.note, "On training images. ");
    if (others) TEXT_APPEND(plot.note, "Grey: %s.", h->scores[others - 1].metric);
    return plot;
}

void plot_together(const RunHistory *runs, int count, const char *metric, Plot *plots)
{
    float end = 1;
    for (int i = 0; i < count; i++) end = max_float(end, last_iteration(&runs[i]));
    for (int i = 0; !metric && i < count; i++) plots[i] = loss_points(&runs[i], end);
    if (!metric) return fit_logarithms(plots, count);
    for (int i = 0; i < count; i++) {
        plots[i] = {"Scores", {}, linear_axis(end, "%.0f"), linear_axis(100, "%.0f%%"), {}, 0};
        add_points(&plots[i], runs[i].score_count, [=](int k) {
            const HistoryScore *s = &runs[i].scores[k];
            return PlotPoint{(float)s->iteration / end, strcmp(s->metric, metric) == 0 ? (float)s->value : NAN};
        });
    }
}

Plot plot_precision(const float *precision, int count)
{
    Plot plot = {"Precision against recall", {0x25, 0x63, 0xeb}, {}, {}, {}, 0};
    for (double place : {0.0, 0.25, 0.5, 0.75, 1.0}) add_tick(&plot.x, place, "%g", place);
    plot.y = plot.x;
    add_points(&plot, count, [=](int i) { return PlotPoint{(float)i / (float)(count - 1), precision[i]}; });
    return plot;
}
