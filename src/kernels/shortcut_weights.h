// The learned weights of a shortcut's terms. Normalised, the factor of a term is u(its weight) / (1e-4 + the sum of u).
#pragma once

#include "plan/elementwise.h"

constexpr float BLEND_EPSILON = 1e-4f, BLEND_MIN_RELU = 0.001f;

// u is the weight, not normalised; the weight but at least 0.001; or exp(weight - the largest weight).
enum BlendNorm { BLEND_PLAIN, BLEND_RELU, BLEND_SOFTMAX };

// The weights are [terms][columns], with one column for all channels or one for each.
struct Blend {
    BlendNorm norm;
    int terms, columns;
};

struct BlendColumn {
    const float *weights;  // the column's first
    int largest;           // the term with the first largest weight
    float total;
};

HD float blend_u(const Blend &b, const BlendColumn &column, int term)
{
    float weight = column.weights[(size_t)term * b.columns];
    if (b.norm == BLEND_SOFTMAX) return expf(weight - column.weights[(size_t)column.largest * b.columns]);
    return b.norm == BLEND_RELU ? max_float(BLEND_MIN_RELU, weight) : weight;
}

HD BlendColumn blend_column(const float *weights, const Blend &b, int number)
{
    BlendColumn column = {weights + number, 0, 1};
    if (b.norm == BLEND_PLAIN) return column;
    for (int term = 1; term < b.terms; term++)
        if (column.weights[(size_t)term * b.columns] > column.weights[(size_t)column.largest * b.columns])
            column.largest = term;
    column.total = BLEND_EPSILON;
    for (int term = 0; term < b.terms; term++) column.total += blend_u(b, column, term);
    return column;
}

// in[0] is the weights. The result has an image per term: its factor for each channel.
HD Vec blend_factors(const Operands &o, const Blend &b, Place at)
{
    Vec factors;
    for (int i = 0; i < LANES; i++) {
        BlendColumn column = blend_column((const float *)o.in[0].data, b, min_int(at.c + i, b.columns - 1));
        factors.v[i] = blend_u(b, column, at.n) / column.total;
    }
    return factors;
}

// in[1] is the gradient of those factors.
HD float blend_factor_gradient(const Operands &o, const Blend &b, int term, int column)
{
    const Tensor &g = o.in[1];
    float sum = 0;
    for (int c = column; c < g.c; c += b.columns) sum += scalar_load(g, element(g, term, c));
    return sum;
}

HD float blend_weight_gradient(const Operands &o, const Blend &b, int term, int number)
{
    float own = blend_factor_gradient(o, b, term, number), along = 0;
    if (b.norm == BLEND_PLAIN) return own;
    BlendColumn column = blend_column((const float *)o.in[0].data, b, number);
    for (int k = 0; k < b.terms; k++)
        along += blend_factor_gradient(o, b, k, number) * blend_u(b, column, k) / column.total;
    float u = blend_u(b, column, term);
    if (b.norm == BLEND_RELU) return u > BLEND_MIN_RELU ? (own - along) / column.total : 0;
    return (u * (own - along) - (term == column.largest ? BLEND_EPSILON * along : 0)) / column.total;
}

// The result is laid out as the weights.
HD Vec blend_gradient(const Operands &o, const Blend &b, Place at)
{
    Vec gradient = {};
    for (int i = 0; i < LANES && at.c + i < o.c; i++)
        gradient.v[i] = blend_weight_gradient(o, b, (at.c + i) / b.columns, (at.c + i) % b.columns);
    return gradient;
}

void blend_factors_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void blend_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
