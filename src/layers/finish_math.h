// The maths of what follows a convolution: y = activation(scale * (x - mean) / sqrt(variance + eps) + bias), and its
// gradient. Scale, statistics and bias may each be absent.
//
// All four passes over x are sweeps: a GPU thread or a CPU task keeps one vector of channels of one mini-batch, and
// visits quads of pixels. If the step pools, a quad is a 2x2 block; otherwise it is any four pixels, taken together so
// that their loads are in flight at once.
#pragma once

#include "layers/activation.h"
#include "layers/pass.h"

constexpr float VARIANCE_EPSILON = 1e-5f;
constexpr double ROLLING_KEEP = 0.99;  // of the rolling statistics, per mini-batch

// Operands. Statistics, and the CORRECTION of the gradient, have a row of channels per mini-batch.
enum { FINISH_X, FINISH_SCALES, FINISH_BIASES, FINISH_MEANS, FINISH_VARIANCES, FINISH_CORRECTION };

struct FinishArgs {
    Activation activation;
    int groups;  // sets of images with statistics of their own
    int pixels;  // per group
    int parts;   // a sweep leaves this many partial sums per group and channel
    int mini_batches_per_update;
};

// The quads [first, end) in strides of `step`, which may be negative.
struct Sweep {
    int group, c;
    int first, end, step;
};

#define FOR_QUADS(quad, sweep)                                                                                         \
    for (int quad = (sweep).first; (sweep).step > 0 ? quad < (sweep).end : quad > (sweep).end; quad += (sweep).step)
#define FOR_CORNERS(k) UNROLL for (int k = 0; k < 4; k++)

HD int quad_count(const FinishArgs &a)
{
    return (a.pixels + 3) / 4;
}

struct Quad {
    int pixel[4];
    bool real[4];  // false past the group's end, where `pixel` repeats a valid one
    int pooled_pixel;
};

template <bool POOLS>
HD Quad quad_at(const Operands &o, const FinishArgs &a, int group, int index)
{
    Quad q;
    int quads = quad_count(a), start = group * a.pixels;
    q.pooled_pixel = group * quads + index;
    int corner = POOLS ? 2 * index + (int)((unsigned)index / (unsigned)(o.w / 2)) * o.w : index;
    FOR_CORNERS(k)
    {
        int pixel = corner + (POOLS ? k / 2 * o.w + k % 2 : k * quads);
        q.real[k] = POOLS || pixel < a.pixels;
        q.pixel[k] = start + (q.real[k] ? pixel : index);
    }
    return q;
}

struct QuadVec {
    Vec at[4];
};

template <typename T>
HD QuadVec quad_read(const Tensor &t, const Quad &q, int c)
{
    QuadVec x;
    FOR_CORNERS(k) x.at[k] = vec_read((const T *)t.data + element(t, q.pixel[k], c));
    return x;
}

template <typename T>
HD void quad_write(const Tensor &t, const Quad &q, int c, const QuadVec &x)
{
    FOR_CORNERS(k) if (q.real[k]) vec_write((T *)t.data + element(t, q.pixel[k], c), x.at[k]);
}

HD Vec row_or(const Tensor &t, int row, int c, float absent)
{
    return t.data ? vec_read((const float *)t.data + element(t, row, c)) : vec_splat(absent);
}

// z = factor * x + shift is the activation's input.
struct Affine {
    Vec factor, shift;
};

HD float inverse_deviation(float variance)
{
#ifdef __CUDA_ARCH__
    return rsqrtf(variance + VARIANCE_EPSILON);
#else
    return 1 / sqrtf(variance + VARIANCE_EPSILON);
#endif
}

HD Affine affine_at(const Operands &o, int group, int c)
{
    Affine f = {row_or(o.in[FINISH_SCALES], 0, c, 1), row_or(o.in[FINISH_BIASES], 0, c, 0)};
    if (!o.in[FINISH_MEANS].data) return f;
    Vec mean = row_or(o.in[FINISH_MEANS], group, c, 0), variance = row_or(o.in[FINISH_VARIANCES], group, c, 1);
    FOR_LANES(i)
    {
        f.factor.v[i] *= inverse_deviation(variance.v[i]);
        f.shift.v[i] -= f.factor.v[i] * mean.v[i];
    }
    return f;
}

HD Vec affine_apply(const Affine &f, Vec x)
{
    FOR_LANES(i) x.v[i] = f.factor.v[i] * x.v[i] + f.shift.v[i];
    return x;
}

// Two sums per channel: of x and x^2 going forward, of g and g * (x - mean) going back.
struct Sums {
    Vec first, second;
};

// Partial sums are [group][first or second][channel][part].
HD size_t partial_index(const Operands &o, const FinishArgs &a, int group, int which, int c)
{
    return (((size_t)group * 2 + which) * padded(o.c) + c) * a.parts;
}

// ---------------------------------------------------------------- forward

HD void add_moments(Sums *sums, const Quad &q, const QuadVec &x)
{
    FOR_CORNERS(k) if (q.real[k]) FOR_LANES(i)
    {
        sums->first.v[i] += x.at[k].v[i];
        sums->second.v[i] += x.at[k].v[i] * x.at[k].v[i];
    }
}

template <typename T, bool LEAKY, bool POOLS>
HD void write_activated(const Operands &o, const FinishArgs &a, const Affine &f, const Quad &q, int c, QuadVec y)
{
    FOR_CORNERS(k) y.at[k] = vec_first(activate<LEAKY>(a.activation, affine_apply(f, y.at[k])).value, o.c - c);
    for (int r = 0; r < o.results.count; r++) {
        const Slice &result = o.results.item[r];
        const Tensor &t = result.tensor;
        if (!slice_covers(result, c)) continue;
        if (POOLS && result.pooled) {
            Vec top;
            FOR_LANES(i)
            top.v[i] = max_float(max_float(y.at[0].v[i], y.at[1].v[i]), max_float(y.at[2].v[i], y.at[3].v[i]));
            vec_write((T *)t.data + element(t, q.pooled_pixel, c - result.first), top);
        } else if (t.type == TYPE_F32) {
            quad_write<float>(t, q, c - result.first, y);
        } else {
            quad_write<T>(t, q, c - result.first, y);
        }
    }
}

template <typename T>
HD Sums sweep_moments(const Operands &o, const FinishArgs &a, Sweep s)
{
    Sums sums = {};
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<false>(o, a, s.group, index);
        add_moments(&sums, q, quad_read<T>(o.in[FINISH_X], q, s.c));
    }
    return sums;
}

template <typename T, bool LEAKY, bool POOLS>
HD void sweep_activate(const Operands &o, const FinishArgs &a, Sweep s)
{
    Affine f = affine_at(o, s.group, s.c);
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        write_activated<T, LEAKY, POOLS>(o, a, f, q, s.c, quad_read<T>(o.in[FINISH_X], q, s.c));
    }
}

// ---------------------------------------------------------------- backward

// Hands `pooled` to the first largest corner. A leaky activation keeps the order of its inputs, so z decides.
HD void unpool(QuadVec *g, const QuadVec &z, const Vec &pooled)
{
    FOR_LANES(i)
    {
        float top = max_float(max_float(z.at[0].v[i], z.at[1].v[i]), max_float(z.at[2].v[i], z.at[3].v[i]));
        float left = pooled.v[i];
        FOR_CORNERS(k)
        {
            bool takes = z.at[k].v[i] == top;
            g->at[k].v[i] += takes ? left : 0;
            left = takes ? 0 : left;
        }
    }
}

// g, the gradient of z: the sum of the step's terms times the activation's slope.
template <typename T, bool LEAKY, bool POOLS>
HD QuadVec read_gradient(const Operands &o, const FinishArgs &a, const Affine &f, const Quad &q, int c,
                         const QuadVec &x)
{
    QuadVec g = {}, z;
    Vec pooled = {};
    for (int r = 0; r < o.terms.count; r++) {
        const Slice &term = o.terms.item[r];
        const Tensor &t = term.tensor;
        if (!slice_covers(term, c)) continue;
        if (POOLS && term.pooled) {
            vec_add(&pooled, vec_load(t, element(t, q.pooled_pixel, c - term.first)));
        } else if (t.type == TYPE_F32) {
            QuadVec part = quad_read<float>(t, q, c - term.first);
            FOR_CORNERS(k) vec_add(&g.at[k], part.at[k]);
        } else {
            QuadVec part = quad_read<T>(t, q, c - term.first);
            FOR_CORNERS(k) vec_add(&g.at[k], part.at[k]);
        }
    }
    FOR_CORNERS(k) z.at[k] = affine_apply(f, x.at[k]);
    if (POOLS) unpool(&g, z, pooled);
    FOR_CORNERS(k)
    {
        Vec slope = activate<LEAKY>(a.activation, z.at[k]).slope;
        FOR_LANES(i) g.at[k].v[i] *= slope.v[i];
    }
    return g;
}

HD void add_gradient_sums(Sums *sums, const Quad &q, const QuadVec &g, const QuadVec &x, const Vec &mean)
{
    FOR_CORNERS(k) if (q.real[k]) FOR_LANES(i)
    {
        sums->first.v[i] += g.at[k].v[i];
        sums->second.v[i] += g.at[k].v[i] * (x.at[k].v[i] - mean.v[i]);
    }
}

// The statistics depend on x too, which adds a linear function of x to its gradient.
HD Affine correction_at(const Operands &o, int group, int c)
{
    return {row_or(o.in[FINISH_CORRECTION], 2 * group, c, 0), row_or(o.in[FINISH_CORRECTION], 2 * group + 1, c, 0)};
}

HD Vec input_gradient(const Affine &f, const Affine &correction, const Vec &g, const Vec &x)
{
    Vec dx = affine_apply(correction, x);
    FOR_LANES(i) dx.v[i] += f.factor.v[i] * g.v[i];
    return dx;
}

template <typename T, bool LEAKY, bool POOLS>
HD Sums sweep_gradient_sums(const Operands &o, const FinishArgs &a, Sweep s)
{
    Affine f = affine_at(o, s.group, s.c);
    Vec mean = row_or(o.in[FINISH_MEANS], s.group, s.c, 0);
    Sums sums = {};
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        QuadVec x = quad_read<T>(o.in[FINISH_X], q, s.c);
        add_gradient_sums(&sums, q, read_gradient<T, LEAKY, POOLS>(o, a, f, q, s.c, x), x, mean);
    }
    return sums;
}

template <typename T, bool LEAKY, bool POOLS>
HD void sweep_gradient(const Operands &o, const FinishArgs &a, Sweep s)
{
    Affine f = affine_at(o, s.group, s.c), correction = correction_at(o, s.group, s.c);
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        QuadVec x = quad_read<T>(o.in[FINISH_X], q, s.c);
        QuadVec g = read_gradient<T, LEAKY, POOLS>(o, a, f, q, s.c, x);
        FOR_CORNERS(k) g.at[k] = vec_first(input_gradient(f, correction, g.at[k], x.at[k]), o.c - s.c);
        quad_write<T>(o.out[0], q, s.c, g);
    }
}

inline bool any_pooled(const Operands &o)
{
    bool pooled = false;
    for (int i = 0; i < o.terms.count; i++) pooled |= o.terms.item[i].pooled;
    for (int i = 0; i < o.results.count; i++) pooled |= o.results.item[i].pooled;
    return pooled;
}

// The instance of `function`, a template ending in <LEAKY, POOLS>, for a step. Leading template arguments follow.
#define FINISH_VARIANT(step, function, ...)                                                                            \
    (!activation_is_leaky(((const FinishArgs *)(step)->args)->activation) ? function<__VA_ARGS__, false, false>        \
     : any_pooled((step)->operands)                                       ? function<__VA_ARGS__, true, true>          \
                                                                          : function<__VA_ARGS__, true, false>)

// ---------------------------------------------------------------- from sums to statistics

// These steps read the partial sums in place of x. Each settles one channel of one group from its two totals, and
// returns that group's share of the step's two per-channel outputs, out[0] and out[1].
struct Shares {
    float first, second;
};

enum { SETTLE_PASS = 1 };                         // in, of settle_moments
enum { SETTLE_MEANS = 2, SETTLE_VARIANCES = 3 };  // out, of settle_moments
enum { SETTLE_CORRECTION = 2 };                   // out, of settle_gradient

// Rolling statistics take in one mini-batch after another. That is linear, so each one's share of the result after
// the whole iteration is known at once, and the shares can be summed like gradients.
HD Shares settle_moments(const Operands &o, const FinishArgs &a, int group, int c, double sum, double squares)
{
    double mean = sum / a.pixels;
    float variance = max_float(0, (float)(squares / a.pixels - mean * mean));
    scalar_store(o.out[SETTLE_MEANS], element(o.out[SETTLE_MEANS], group, c), (float)mean);
    scalar_store(o.out[SETTLE_VARIANCES], element(o.out[SETTLE_VARIANCES], group, c), variance);

    int later = a.mini_batches_per_update - 1 - (((const Pass *)o.in[SETTLE_PASS].data)->first_mini_batch + group);
    float weight = (float)(1 - ROLLING_KEEP) * powf((float)ROLLING_KEEP, (float)later);
    return {weight * (float)mean, weight * variance * (float)a.pixels / (float)max_int(a.pixels - 1, 1)};
}

// The shares are the gradients of the bias and the scale.
HD Shares settle_gradient(const Operands &o, const FinishArgs &a, int group, int c, double sum, double centred)
{
    const Tensor &correction = o.out[SETTLE_CORRECTION];
    if (!correction.data) return {(float)sum, 0};
    float mean = scalar_load(o.in[FINISH_MEANS], element(o.in[FINISH_MEANS], group, c));
    float inverse = inverse_deviation(scalar_load(o.in[FINISH_VARIANCES], element(o.in[FINISH_VARIANCES], group, c)));
    float factor = scalar_load(o.in[FINISH_SCALES], c) * inverse / (float)a.pixels;
    float slope = -factor * (float)centred * inverse * inverse;
    scalar_store(correction, element(correction, 2 * group, c), slope);
    scalar_store(correction, element(correction, 2 * group + 1, c), -factor * (float)sum - slope * mean);
    return {(float)sum, (float)centred * inverse};
}

HD void shares_store(const Operands &o, int c, Shares total)
{
    if (c >= o.c) return;
    scalar_store(o.out[0], c, total.first);
    if (o.out[1].data) scalar_store(o.out[1], c, total.second);
}

// On a GPU a block of FINISH_THREADS sweeps up to FINISH_WIDTH vectors of channels: 128 bytes of each pixel.
constexpr int FINISH_THREADS = 256, FINISH_WIDTH = 8;

HD int finish_width(int channels)
{
    return min_int(padded(channels) / LANES, FINISH_WIDTH);
}

void moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void settle_moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void activate_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void gradient_sums_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void settle_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void input_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
