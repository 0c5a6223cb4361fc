// The activations: each one's value and slope, as functions of its input.
#pragma once

#include <math.h>

#include "base/cfg_section.h"
#include "plan/vec.h"

// The order is that of the names in activation.cpp.
enum Activation {
    // max(x, leak * x)
    ACT_LINEAR,
    ACT_LEAKY,
    ACT_RELIE,
    ACT_RELU,

    ACT_LOGISTIC,
    ACT_SWISH,
    ACT_MISH,
    ACT_HARD_MISH,
    ACT_TANH,
    ACT_LOGGY,
    ACT_ELU,
    ACT_SELU,
    ACT_GELU,
    ACT_RAMP,
    ACT_RELU6,
    ACT_PLSE,
    ACT_HARDTAN,
    ACT_LHTAN,
    ACT_STAIR,

    // Across the channels of a pixel; see channel_norm.h.
    ACT_NORMALIZE,
    ACT_NORMALIZE_SOFTMAX,
    ACT_NORMALIZE_SOFTMAX_MAX,
};

Activation activation_read(Section *s, Activation fallback, const char *key = "activation");
const char *activation_name(Activation activation);

HD bool activation_is_leaky(Activation a)
{
    return a <= ACT_RELU;
}

HD float activation_leak(Activation a)
{
    return a == ACT_LINEAR ? 1 : a == ACT_LEAKY ? 0.1f : a == ACT_RELIE ? 0.01f : 0;
}

HD float logistic(float x)
{
    return quick_inverse(1 + quick_exp(-x));
}

struct Curve {
    float value, slope;
};

HD Curve logistic_curve(float x)
{
    float s = logistic(x);
    return {s, s * (1 - s)};
}

HD Curve swish_curve(float x)
{
    float s = logistic(x);
    return {x * s, s + x * (s - s * s)};
}

// With u = 1 + e, tanh(ln(u)) = 1 - 2 / (u^2 + 1), so one exponential serves. Beyond 20 that is 1.
HD Curve mish_curve(float x)
{
    float capped = quick_min(20, x), e = quick_exp(capped), u = 1 + e, inverse = quick_inverse(u * u + 1);
    return {x * (1 - 2 * inverse), 1 + inverse * (4 * (capped * (e * u)) * inverse - 2)};
}

HD Curve gelu_curve(float x)
{
    float t = tanhf(0.797885f * x + 0.035677f * x * x * x);
    return {0.5f * x * (1 + t), 0.5f * (1 + t) + 0.5f * x * (1 - t * t) * (0.797885f + 3 * 0.035677f * x * x)};
}

// `slope` through (0, offset) between `low` and `high`, continued with the slope `outer`.
HD Curve clipped_curve(float x, float low, float high, float slope, float offset, float outer)
{
    float inner = clamp_float(x, low, high);
    return {offset + slope * inner + outer * (x - inner), x > low && x < high ? slope : outer};
}

// Those that no shipped detector uses. Kept out of line so that they do not bloat the kernels.
#ifdef __CUDACC__
__host__ __device__ __noinline__
#endif
    inline Curve
    rare_curve(Activation a, float x)
{
    switch (a) {
    case ACT_HARD_MISH: return x > 0 ? Curve{x, 1} : x > -2 ? Curve{x + x * x / 2, 1 + x} : Curve{0, 0};
    case ACT_TANH: return {tanhf(x), 1 - tanhf(x) * tanhf(x)};
    case ACT_LOGGY: return {2 * logistic(x) - 1, 2 * logistic_curve(x).slope};
    case ACT_ELU: return x >= 0 ? Curve{x, 1} : Curve{expm1f(x), expf(x)};
    case ACT_SELU:
        return x >= 0 ? Curve{1.0507f * x, 1.0507f} : Curve{1.0507f * 1.6732f * expm1f(x), 1.0507f * 1.6732f * expf(x)};
    case ACT_GELU: return gelu_curve(x);
    case ACT_RAMP: return x > 0 ? Curve{1.1f * x, 1.1f} : Curve{0.1f * x, 0.1f};
    case ACT_RELU6: return clipped_curve(x, 0, 6, 1, 0, 0);
    case ACT_PLSE: return clipped_curve(x, -4, 4, 0.125f, 0.5f, 0.01f);
    case ACT_HARDTAN: return clipped_curve(x, -1, 1, 1, 0, 0);
    case ACT_LHTAN: return clipped_curve(x, 0, 1, 1, 0, 0.001f);
    default: {
        float steps = floorf(x / 2), rise = x - 2 * steps - 1;
        return rise >= 0 ? Curve{steps + rise, 1} : Curve{steps, 0};
    }
    }
}

// What a loop is compiled for. The usual activations get their own, so that no branch parts one lane from the next.
enum Family { FAMILY_LEAKY, FAMILY_SWISH, FAMILY_MISH, FAMILY_OTHER };

HD Family activation_family(Activation a)
{
    return activation_is_leaky(a) ? FAMILY_LEAKY
           : a == ACT_SWISH       ? FAMILY_SWISH
           : a == ACT_MISH        ? FAMILY_MISH
                                  : FAMILY_OTHER;
}

// `leak` is activation_leak(a). What the caller does not use is not computed.
template <Family FAMILY>
HD Curve activate(Activation a, float leak, float x)
{
    if (FAMILY == FAMILY_LEAKY) return {quick_max(leak * x, x), x > 0 ? 1 : leak};
    if (FAMILY == FAMILY_SWISH) return swish_curve(x);
    if (FAMILY == FAMILY_MISH) return mish_curve(x);
    return a == ACT_LOGISTIC ? logistic_curve(x) : rare_curve(a, x);
}
