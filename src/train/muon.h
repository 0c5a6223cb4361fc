// Muon (Jordan et al., 2024) steps a matrix of weights along its momentum with all singular values set to about 1, so
// that rare directions are learnt as fast as common ones. Newton-Schulz iterations find that matrix by products alone.
// It is scaled to the size of AdamW's steps (Liu et al., 2025), so that both take the same rate and decay.
//
// Matrices of like shape are padded with zeros, which stay zeros, and go through these steps as the images of one
// tensor. Such groups run side by side. Ranks share the groups out and then add up their steps, so their weights stay
// equal even where their matrix products round differently.
#pragma once

#include "net/build_plan.h"
#include "plan/elementwise.h"
#include "train/clipping.h"

constexpr int MUON_GROUP_SIZE = 48, NEWTON_SCHULZ_STEPS = 5;

// An array of weights, with a filter to a row.
struct MuonMatrix {
    size_t offset;  // in the blocks
    int rows, columns;
    float scale;
};

struct MuonGroup {
    float beta1, max_norm;
    MuonMatrix matrices[MUON_GROUP_SIZE];
};

enum { MUON_GRADIENT, MUON_MOMENTUM, MUON_NORM };  // in, of gather

HD bool muon_holds(const MuonMatrix &m, Place at)
{
    return at.x < m.rows && at.c < m.columns;
}

HD size_t muon_position(const MuonMatrix &m, Place at)
{
    return m.offset + (size_t)at.x * m.columns + at.c;
}

// Nesterov's momentum: Adam's mean, had it taken in this gradient twice.
HD Vec muon_gather_op(const Operands &o, const MuonGroup &a, Place at)
{
    const MuonMatrix &m = a.matrices[at.n];
    if (!muon_holds(m, at)) return {};
    float kept = a.beta1 * a.beta1, clip = clip_factor(o.in[MUON_NORM], a.max_norm);
    Vec sum = vec_scaled(vec_load(o.in[MUON_MOMENTUM], muon_position(m, at)), kept);
    vec_add(&sum, vec_scaled(vec_load(o.in[MUON_GRADIENT], muon_position(m, at)), (1 - kept) * clip));
    return sum;
}

// From X X', the squared Frobenius norm of X, as the sum of the lanes.
HD Vec muon_trace_op(const Operands &o, const NoArgs &, Place at)
{
    const Tensor &gram = o.in[0];
    Vec sum = {};
    for (int i = 0; i < gram.c; i += LANES)
        FOR_LANES(k) sum.v[k] += ((const float *)gram.data)[element(gram, at.n, 0, i + k, i + k)];
    return sum;
}

// Divides by that norm, which no singular value exceeds.
HD Vec muon_normalize_op(const Operands &o, const NoArgs &, Place at)
{
    float squares = vec_sum(vec_load(o.in[1], element(o.in[1], at.n, 0)));
    return vec_scaled(vec_load(o.in[0], element(o.in[0], at.pixel, at.c)), 1 / (sqrtf(squares) + 1e-12f));
}

// a + b A + c A A, from A = X X' and its square. Multiplying X by that takes each singular value s to
// a s + b s^3 + c s^5. These coefficients raise small values steeply, and leave all between 0.68 and 1.21.
HD Vec muon_polynomial_op(const Operands &o, const NoArgs &, Place at)
{
    size_t i = element(o.in[0], at.pixel, at.c);
    Vec gram = vec_load(o.in[0], i), sum = vec_load(o.in[1], i);
    FOR_LANES(k) sum.v[k] = (at.c + k == at.x ? 3.4445f : 0) - 4.775f * gram.v[k] + 2.0315f * sum.v[k];
    return sum;
}

// Has no result: it writes each matrix to its place in out[0], which is laid out as the parameters.
HD Vec muon_scatter_op(const Operands &o, const MuonGroup &a, Place at)
{
    const MuonMatrix &m = a.matrices[at.n];
    if (muon_holds(m, at))
        vec_store(o.out[0], muon_position(m, at),
                  vec_scaled(vec_load(o.in[0], element(o.in[0], at.pixel, at.c)), m.scale));
    return {};
}

// Whether Muon updates this array. AdamW takes the others.
bool muon_takes(const Network *net, const Param *p);

// Appends the steps, which change no state. `norm` and `max_norm` are as for clip_factor. Returns the arrays' steps at
// a rate of 1, laid out as the parameters, or none if Muon takes no array.
Tensor muon_emit(const Network *net, const MicroBatchSpec *spec, Plan *plan, Tensor norm, float max_norm);

void muon_gather_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void muon_trace_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void muon_normalize_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void muon_polynomial_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void muon_scatter_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
