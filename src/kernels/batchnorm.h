// The maths of what follows a convolution: y = activation(scale * (x - mean) / sqrt(variance + eps) + bias), and its
// gradient. Scale, statistics and bias may each be absent.
//
// In each of the four passes over x, a GPU thread or a CPU task keeps one vector of channels of one mini-batch, and
// visits quads of pixels. If the step pools, a quad is a 2x2 block; otherwise it is any four pixels, taken together so
// that their loads are in flight at once.
#pragma once

#include "kernels/activation.h"
#include "kernels/micro_batch.h"

// Operands. Statistics, and the CORRECTION of the gradient, have a row of channels per mini-batch.
enum {
    EPILOGUE_X,
    EPILOGUE_SCALES,
    EPILOGUE_BIASES,
    EPILOGUE_MEANS,
    EPILOGUE_VARIANCES,
    EPILOGUE_CORRECTION,
    EPILOGUE_WEIGHTS,  // of the convolution, for kernels that do a pass of it too
    EPILOGUE_INPUT     // likewise
};

struct EpilogueArgs {
    Activation activation;
    float leak;  // see activation_leak
    int groups;  // sets of images with statistics of their own
    int pixels;  // per group
    int parts;   // a batch-norm pass leaves this many partial sums per group and channel
    int mini_batches_per_update;
    int width;         // see epilogue_width
    int size, stride;  // of the convolution, for kernels that compute x themselves
    float epsilon;
    float momentum, running_decay;  // what running statistics take from a mini-batch, and keep of themselves
};

// The quads [first, end) in strides of `step`, which may be negative.
struct QuadRange {
    int group, c;
    int first, end, step;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are names
#define FOR_QUADS(quad, range)                                                                                         \
    for (int quad = (range).first; (range).step > 0 ? quad < (range).end : quad > (range).end; quad += (range).step)
#define FOR_CORNERS(k) UNROLL for (int k = 0; k < 4; k++)
// NOLINTEND(bugprone-macro-parentheses)

HD int quad_count(const EpilogueArgs &a)
{
    return (a.pixels + 3) / 4;
}

struct Quad {
    int pixel[4];
    bool real[4];  // false past the group's end, where `pixel` repeats a valid one
    int pooled_pixel;
};

template <bool POOLS>
HD Quad quad_at(const Operands &o, const EpilogueArgs &a, int group, int index)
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

// Beyond the group's end, it is the last one, and no corner is `real`.
template <bool POOLS>
HD Quad quad_or_none(const Operands &o, const EpilogueArgs &a, int group, int index)
{
    Quad q = quad_at<POOLS>(o, a, group, min_int(index, quad_count(a) - 1));
    FOR_CORNERS(k) q.real[k] = q.real[k] && index < quad_count(a);
    return q;
}

template <typename T>
struct Corners {
    Packed<T> at[4];
};

// 32 bits reach every element of a plan's tensors, and take half the instructions on a GPU.
template <typename T>
HD T *vector_at(const Tensor &t, int pixel, int c)
{
    return (T *)t.data + (unsigned)(pixel * t.stride + c);
}

template <typename T>
HD Corners<T> quad_read(const Tensor &t, const Quad &q, int c)
{
    Corners<T> x;
    FOR_CORNERS(k) x.at[k] = packed_read(vector_at<const T>(t, q.pixel[k], c));
    return x;
}

template <typename T>
HD void quad_write(const Tensor &t, const Quad &q, int c, const Vec (&x)[4])
{
    FOR_CORNERS(k) if (q.real[k]) vec_write(vector_at<T>(t, q.pixel[k], c), x[k]);
}

HD Vec row_or(const Tensor &t, int row, int c, float absent)
{
    return t.data ? vec_read((const float *)t.data + element(t, row, c)) : vec_splat(absent);
}

// z = factor * x + shift is the activation's input.
struct Affine {
    Vec factor, shift;
};

HD float inverse_deviation(float variance, float epsilon)
{
#ifdef __CUDA_ARCH__
    return rsqrtf(variance + epsilon);
#else
    return 1 / sqrtf(variance + epsilon);
#endif
}

HD Affine affine_at(const Operands &o, const EpilogueArgs &a, int group, int c)
{
    Vec mean = row_or(o.in[EPILOGUE_MEANS], group, c, 0), variance = row_or(o.in[EPILOGUE_VARIANCES], group, c, 1);
    Affine f = {vec_first(row_or(o.in[EPILOGUE_SCALES], 0, c, 1), o.c - c), row_or(o.in[EPILOGUE_BIASES], 0, c, 0)};
    if (!o.in[EPILOGUE_MEANS].data) return f;
    FOR_LANES(i)
    {
        f.factor.v[i] *= inverse_deviation(variance.v[i], a.epsilon);
        f.shift.v[i] -= f.factor.v[i] * mean.v[i];
    }
    return f;
}

HD float affine_lane(const Affine &f, int i, float x)
{
    return f.factor.v[i] * x + f.shift.v[i];
}

// Two sums per channel: of x and x^2 going forward, of g and g * (x - mean) going back.
struct Sums {
    Vec first, second;
};

// Partial sums are [group][first or second][channel][part].
HD size_t partial_index(const Operands &o, const EpilogueArgs &a, int group, int which, int c)
{
    return (((size_t)group * 2 + which) * padded(o.c) + c) * a.parts;
}

// ---------------------------------------------------------------- forward

template <typename X>
HD void add_moments(Sums *sums, const Quad &q, const Corners<X> &x)
{
    FOR_CORNERS(k) if (q.real[k]) FOR_LANES(i)
    {
        sums->first.v[i] += lane(x.at[k], i);
        sums->second.v[i] += lane(x.at[k], i) * lane(x.at[k], i);
    }
}

template <Family FAMILY, typename X>
HD Vec activated(const EpilogueArgs &a, const Affine &f, const Packed<X> &x)
{
    Vec z;
    FOR_LANES(i) z.v[i] = activate<FAMILY>(a.activation, a.leak, affine_lane(f, i, lane(x, i))).value;
    return z;
}

// A step that does not pool may have a term, which is added: a shortcut's other input.
template <typename T, Family FAMILY, bool POOLS, typename X>
HD void write_activated(const Operands &o, const EpilogueArgs &a, const Affine &f, const Quad &q, int c,
                        const Corners<X> &x)
{
    bool adds = !POOLS && o.terms.count > 0;
    Corners<T> residual = adds ? quad_read<T>(o.terms.item[0].tensor, q, c) : Corners<T>{};

    // With the usual activations the padding stays zero by itself.
    Vec y[4];
    FOR_CORNERS(k) y[k] = vec_first(activated<FAMILY>(a, f, x.at[k]), FAMILY == FAMILY_OTHER ? o.c - c : LANES);
    if (adds) FOR_CORNERS(k) FOR_LANES(i) y[k].v[i] += lane(residual.at[k], i);
    for (int r = 0; r < o.results.count; r++) {
        const Slice &result = o.results.item[r];
        const Tensor &t = result.tensor;
        if (!slice_covers(result, c)) continue;
        if (POOLS && result.pooled) {
            Vec top;
            FOR_LANES(i) top.v[i] = quick_max(quick_max(y[0].v[i], y[1].v[i]), quick_max(y[2].v[i], y[3].v[i]));
            vec_write(vector_at<T>(t, q.pooled_pixel, c - result.first), top);
        } else if (t.type == TYPE_F32) {
            quad_write<float>(t, q, c - result.first, y);
        } else {
            quad_write<T>(t, q, c - result.first, y);
        }
    }
}

template <typename T>
HD Sums batchnorm_moments(const Operands &o, const EpilogueArgs &a, QuadRange s)
{
    Sums sums = {};
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<false>(o, a, s.group, index);
        add_moments(&sums, q, quad_read<T>(o.in[EPILOGUE_X], q, s.c));
    }
    return sums;
}

template <typename T, Family FAMILY, bool POOLS>
HD void batchnorm_activate(const Operands &o, const EpilogueArgs &a, QuadRange s)
{
    Affine f = affine_at(o, a, s.group, s.c);
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        write_activated<T, FAMILY, POOLS>(o, a, f, q, s.c, quad_read<T>(o.in[EPILOGUE_X], q, s.c));
    }
}

// ---------------------------------------------------------------- backward

// The gradient of y at a quad: at each corner, and of their maximum.
template <typename T>
struct Upstream {
    Corners<T> corners;
    Packed<T> pooled;
};

template <typename T>
HD void corners_add(Corners<T> *sum, const Corners<T> &term)
{
    FOR_CORNERS(k) packed_add(&sum->at[k], term.at[k]);
}

template <typename T>
HD bool is_plain_term(const Slice &term)
{
    return !term.pooled && (sizeof(T) == sizeof(float) || term.tensor.type != TYPE_F32);
}

// Zeros for a term that is not there, is not plain, or has other channels.
template <typename T>
HD Corners<T> read_plain_term(const Operands &o, int r, const Quad &q, int c)
{
    const Slice &term = o.terms.item[r];
    bool present = r < o.terms.count && is_plain_term<T>(term) && slice_covers(term, c);
    return present ? quad_read<T>(term.tensor, q, c - term.first) : Corners<T>{};
}

// The sum of the step's terms. Mostly there is one, which is then not even unpacked. The part of a split that a
// shortcut goes round has three, whose loads are in flight together.
template <typename T, bool POOLS>
HD Upstream<T> read_upstream(const Operands &o, const Quad &q, int c)
{
    Upstream<T> sum = {read_plain_term<T>(o, 0, q, c), {}};
    if (o.terms.count == 1 && is_plain_term<T>(o.terms.item[0])) return sum;
    constexpr int TOGETHER = POOLS ? 1 : 3;
    if (!POOLS) {
        Corners<T> second = read_plain_term<T>(o, 1, q, c), third = read_plain_term<T>(o, 2, q, c);
        corners_add(&sum.corners, second);
        corners_add(&sum.corners, third);
    }
    for (int r = 0; r < o.terms.count; r++) {
        const Slice &term = o.terms.item[r];
        const Tensor &t = term.tensor;
        if (!slice_covers(term, c)) continue;
        if (POOLS && term.pooled)
            packed_add(&sum.pooled, packed_read(vector_at<const T>(t, q.pooled_pixel, c - term.first)));
        else if (sizeof(T) != sizeof(float) && t.type == TYPE_F32)
            FOR_CORNERS(k)
        packed_add(&sum.corners.at[k], packed_read(vector_at<const float>(t, q.pixel[k], c - term.first)));
        else if (r >= TOGETHER) corners_add(&sum.corners, quad_read<T>(t, q, c - term.first));
    }
    return sum;
}

// One channel of a quad: x, and g, the gradient of z. Going channel by channel keeps few values unpacked at a time.
struct LaneGradient {
    float x[4], g[4];
};

template <Family FAMILY, bool POOLS, typename T, typename X>
HD LaneGradient lane_gradient(const EpilogueArgs &a, const Affine &f, const Corners<X> &x, const Upstream<T> &upstream,
                              int i)
{
    LaneGradient l;
    float z[4];
    FOR_CORNERS(k)
    l.x[k] = lane(x.at[k], i), l.g[k] = lane(upstream.corners.at[k], i), z[k] = affine_lane(f, i, l.x[k]);
    if (POOLS) {
        // It goes to the first largest corner. A leaky activation keeps the order of its inputs, so z decides.
        float top = quick_max(quick_max(z[0], z[1]), quick_max(z[2], z[3])), left = lane(upstream.pooled, i);
        FOR_CORNERS(k)
        {
            l.g[k] += z[k] == top ? left : 0;
            left = z[k] == top ? 0 : left;
        }
    }
    FOR_CORNERS(k) l.g[k] *= activate<FAMILY>(a.activation, a.leak, z[k]).slope;
    return l;
}

template <Family FAMILY, bool POOLS, typename T, typename X>
HD void add_gradient_sums(Sums *sums, const EpilogueArgs &a, const Affine &f, const Vec &mean, const Quad &q,
                          const Corners<X> &x, Upstream<T> upstream)
{
    FOR_CORNERS(k) if (!q.real[k]) upstream.corners.at[k] = upstream.pooled = {};
    FOR_LANES(i)
    {
        LaneGradient l = lane_gradient<FAMILY, POOLS>(a, f, x, upstream, i);
        FOR_CORNERS(k)
        {
            sums->first.v[i] += l.g[k];
            sums->second.v[i] += l.g[k] * (l.x[k] - mean.v[i]);
        }
    }
}

// The statistics depend on x too, which adds a linear function of x to its gradient.
HD Affine correction_at(const Operands &o, int group, int c)
{
    return {row_or(o.in[EPILOGUE_CORRECTION], 2 * group, c, 0), row_or(o.in[EPILOGUE_CORRECTION], 2 * group + 1, c, 0)};
}

// `f` has a factor of 0 in the padding, where a term may hold a neighbour's channels.
template <Family FAMILY, bool POOLS, typename T, typename X>
HD void input_gradient(Vec (&dx)[4], const EpilogueArgs &a, const Affine &f, const Affine &correction,
                       const Corners<X> &x, const Upstream<T> &upstream)
{
    FOR_LANES(i)
    {
        LaneGradient l = lane_gradient<FAMILY, POOLS>(a, f, x, upstream, i);
        FOR_CORNERS(k) dx[k].v[i] = f.factor.v[i] * l.g[k] + affine_lane(correction, i, l.x[k]);
    }
}

// A step that does not pool may have a result, which is the sum of its terms: the gradient of a shortcut.
template <typename T, Family FAMILY, bool POOLS>
HD Sums batchnorm_gradient_sums(const Operands &o, const EpilogueArgs &a, QuadRange s)
{
    Affine f = affine_at(o, a, s.group, s.c);
    Vec mean = row_or(o.in[EPILOGUE_MEANS], s.group, s.c, 0);
    Sums sums = {};
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        Corners<T> x = quad_read<T>(o.in[EPILOGUE_X], q, s.c);
        Upstream<T> upstream = read_upstream<T, POOLS>(o, q, s.c);
        FOR_CORNERS(k)
        {
            if (!POOLS && o.results.count > 0 && q.real[k])
                packed_write(vector_at<T>(o.results.item[0].tensor, q.pixel[k], s.c), upstream.corners.at[k]);
        }
        add_gradient_sums<FAMILY, POOLS>(&sums, a, f, mean, q, x, upstream);
    }
    return sums;
}

template <typename T, Family FAMILY, bool POOLS>
HD void batchnorm_gradient(const Operands &o, const EpilogueArgs &a, QuadRange s)
{
    Affine f = affine_at(o, a, s.group, s.c), correction = correction_at(o, s.group, s.c);
    FOR_QUADS(index, s)
    {
        Quad q = quad_at<POOLS>(o, a, s.group, index);
        Corners<T> x = quad_read<T>(o.in[EPILOGUE_X], q, s.c);
        Upstream<T> upstream = read_upstream<T, POOLS>(o, q, s.c);
        Vec dx[4];
        input_gradient<FAMILY, POOLS>(dx, a, f, correction, x, upstream);
        quad_write<T>(o.out[0], q, s.c, dx);
    }
}

inline bool any_pooled(const Operands &o)
{
    bool pooled = false;
    for (int i = 0; i < o.terms.count; i++) pooled |= o.terms.item[i].pooled;
    for (int i = 0; i < o.results.count; i++) pooled |= o.results.item[i].pooled;
    return pooled;
}

inline Family epilogue_family(const Step *step)
{
    return activation_family(((const EpilogueArgs *)step->args)->activation);
}

// The instance of `function`, a template ending in <FAMILY, POOLS>, for a step. Leading template arguments follow.
#define EPILOGUE_VARIANT(step, function, ...)                                                                          \
    (epilogue_family(step) == FAMILY_SWISH   ? function<__VA_ARGS__, FAMILY_SWISH, false>                              \
     : epilogue_family(step) == FAMILY_MISH  ? function<__VA_ARGS__, FAMILY_MISH, false>                               \
     : epilogue_family(step) == FAMILY_OTHER ? function<__VA_ARGS__, FAMILY_OTHER, false>                              \
     : any_pooled((step)->operands)          ? function<__VA_ARGS__, FAMILY_LEAKY, true>                               \
                                             : function<__VA_ARGS__, FAMILY_LEAKY, false>)

// ---------------------------------------------------------------- from sums to statistics

// These steps read the partial sums in place of x. Each finalizes one channel of one group from its two totals, and
// returns that group's share of the step's two per-channel outputs, out[0] and out[1]. They are all latency, so what
// they need beside the totals is fetched first, on a GPU while the pass that makes those still runs.
struct Shares {
    float first, second;
};

enum { FINALIZE_MICRO_BATCH = 1 };                    // in, of finalize_moments
enum { FINALIZE_MEANS = 2, FINALIZE_VARIANCES = 3 };  // out, of finalize_moments
enum { FINALIZE_CORRECTION = 2 };                     // out, of finalize_gradient

struct MomentFactors {
    double per_pixel;
    float of_mean, of_variance;  // for the running statistics
};

// Running statistics take in one mini-batch after another. That is linear, so each one's share of the result after
// the whole iteration is known at once, and the shares can be summed like gradients.
HD MomentFactors moment_factors(const Operands &o, const EpilogueArgs &a, int group, int)
{
    int later = a.mini_batches_per_update - 1 -
                (((const MicroBatch *)o.in[FINALIZE_MICRO_BATCH].data)->first_mini_batch + group);
    float weight = a.momentum * powf(a.running_decay, (float)later);
    return {1.0 / a.pixels, weight, weight * (float)a.pixels / (float)max_int(a.pixels - 1, 1)};
}

HD Shares finalize_moments(const Operands &o, const EpilogueArgs &, int group, int c, MomentFactors f, double sum,
                           double squares)
{
    double mean = sum * f.per_pixel;
    float variance = max_float(0, (float)(squares * f.per_pixel - mean * mean));
    ((float *)o.out[FINALIZE_MEANS].data)[element(o.out[FINALIZE_MEANS], group, c)] = (float)mean;
    ((float *)o.out[FINALIZE_VARIANCES].data)[element(o.out[FINALIZE_VARIANCES], group, c)] = variance;
    return {f.of_mean * (float)mean, f.of_variance * variance};
}

struct Normalizer {
    float mean, inverse_deviation;
    float factor;  // of x, per pixel
};

HD Normalizer normalizer_at(const Operands &o, const EpilogueArgs &a, int group, int c)
{
    if (!o.out[FINALIZE_CORRECTION].data) return {};
    auto at = [&](int operand, int row) { return ((const float *)o.in[operand].data)[element(o.in[operand], row, c)]; };
    float inverse = inverse_deviation(at(EPILOGUE_VARIANCES, group), a.epsilon);
    return {at(EPILOGUE_MEANS, group), inverse, at(EPILOGUE_SCALES, 0) * inverse / (float)a.pixels};
}

// The shares are the gradients of the bias and the scale.
HD Shares finalize_gradient(const Operands &o, const EpilogueArgs &, int group, int c, Normalizer n, double sum,
                            double centred)
{
    const Tensor &correction = o.out[FINALIZE_CORRECTION];
    if (!correction.data) return {(float)sum, 0};
    float slope = -n.factor * (float)centred * n.inverse_deviation * n.inverse_deviation;
    ((float *)correction.data)[element(correction, 2 * group, c)] = slope;
    ((float *)correction.data)[element(correction, 2 * group + 1, c)] = -n.factor * (float)sum - slope * n.mean;
    return {(float)sum, (float)centred * n.inverse_deviation};
}

HD void shares_store(const Operands &o, int c, Shares total)
{
    if (c >= o.c) return;
    ((float *)o.out[0].data)[c] = total.first;
    if (o.out[1].data) ((float *)o.out[1].data)[c] = total.second;
}

// On a GPU a block of EPILOGUE_THREADS covers up to EPILOGUE_WIDTH vectors of channels: 256 bytes of each pixel.
constexpr int EPILOGUE_THREADS = 256, EPILOGUE_WIDTH = 16, EPILOGUE_BLOCKS_PER_PROCESSOR = 2;

// The blocks side by side in a pixel get equal shares.
HD int epilogue_width(int channels)
{
    int vectors = padded(channels) / LANES, blocks = (vectors + EPILOGUE_WIDTH - 1) / EPILOGUE_WIDTH;
    return (vectors + blocks - 1) / blocks;
}

void moments_cpu(const Step *step, Pool *pool);
void finalize_moments_cpu(const Step *step, Pool *pool);
void activate_cpu(const Step *step, Pool *pool);
void gradient_sums_cpu(const Step *step, Pool *pool);
void finalize_gradient_cpu(const Step *step, Pool *pool);
void input_gradient_cpu(const Step *step, Pool *pool);

void moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void finalize_moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void activate_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void gradient_sums_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void finalize_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void input_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
