#include "layers/model_scale.h"

#include <math.h>

#include "plan/tensor.h"

static const char *const SCALES[] = {"n", "s", "m", "l", "x"};
constexpr int CHANNEL_MULTIPLE = 8;

ModelScale scale_read(Section *net)
{
    constexpr float MIN_FACTOR = 0.001f, MAX_FACTOR = 16;
    ModelScale scale = {section_choice(net, "model_scale", SCALES, COUNT_OF(SCALES), -1), 1, 0, MAX_CHANNELS};
    if (section_invalid(net, "model_scale")) scale.index = 0;
    scale.depth = scale_value(scale, net, "depth_multiple", 1, MIN_FACTOR, MAX_FACTOR);
    scale.width = scale_value(scale, net, "width_multiple", 0, MIN_FACTOR, MAX_FACTOR);
    scale.max_channels = (int)scale_value(scale, net, "max_channels", MAX_CHANNELS, 1, MAX_CHANNELS);
    return scale;
}

float scale_value(const ModelScale &scale, Section *s, const char *key, float fallback, float low, float high)
{
    float *values;
    int count = section_floats(s, key, &values);
    if (count == 0) return fallback;
    if (count != 1 && count != COUNT_OF(SCALES))
        section_report(s, key, true, "give one value, or one for each of the scales n, s, m, l and x");
    else if (count > 1 && scale.index < 0)
        section_report(s, key, true, "has a value for each scale, so [net] must pick one, as with model_scale=n");
    else if (float value = values[count > 1 ? scale.index : 0]; value < low || value > high)
        section_report(s, key, true, "out of range; use %g to %g", low, high);
    else
        return value;
    return fallback;
}

int scaled_channels(const ModelScale &scale, int channels)
{
    channels = min_int(channels, scale.max_channels);
    if (scale.width == 0) return channels;
    return min_int(CHANNEL_MULTIPLE * (int)ceilf((float)channels * scale.width / CHANNEL_MULTIPLE), MAX_CHANNELS);
}

// Ties go to the even number.
int scaled_repeats(const ModelScale &scale, int repeats)
{
    return repeats == 1 ? 1 : max_int((int)nearbyintf((float)repeats * scale.depth), 1);
}
