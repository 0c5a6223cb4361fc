// One cfg can describe a family of models, from n (nano) to x (extra large). [net] picks one with `model_scale`.
#pragma once

#include "base/cfg_section.h"

struct ModelScale {
    int index;           // in n, s, m, l, x; -1 if the cfg picks none
    float depth, width;  // factors on repeats and on channels; a width of 0 leaves channels as they are written
    int max_channels;    // before that factor
};

ModelScale scale_read(Section *net);

// Reads a key that has one value, or one for each scale.
float scale_value(const ModelScale &scale, Section *s, const char *key, float fallback, float low, float high);

int scaled_channels(const ModelScale &scale, int channels);
int scaled_repeats(const ModelScale &scale, int repeats);
