// All parameters of a network lie in one block of floats; gradients and momentum lie alike in blocks of their own.
#pragma once

#include "base/arena.h"

enum ParamRole : uint8_t { PARAM_WEIGHTS, PARAM_BIASES, PARAM_SCALES, PARAM_MEANS, PARAM_VARIANCES, PARAM_CONSTANTS };

// Every array starts on a line of this many floats and is padded with zeros to the end of its last.
constexpr int PARAM_LINE = 64;

constexpr int NO_PARAM = -1;  // in place of an array's number

// One array of a .weights file, where it is [filters][channels][taps]; a vector has one channel and one tap.
struct Param {
    const char *name;  // the layer's, and then as in PyTorch: 3.conv.weight, 3.bn.running_var, 9.bias
    ParamRole role;
    int layer;
    int filters, channels, taps;
    bool flipped;    // the file has it as [channels][taps][filters]
    bool connected;  // files of a version above 1000 have it flipped
    bool hidden;     // of a convolution with batch norm, one group and more channels than an image has
    bool shared;     // several layers use it

    // In the block, a value is at offset + filter * filter_stride + tap * tap_stride + channel.
    int filter_stride, tap_stride;
    size_t offset, size;

    const float *constants;  // PARAM_CONSTANTS come from the cfg, are not in the file and never change
    float mean, deviation;   // of the first values, for a vector that does not start as 0 or 1
};

struct ParamLayout {
    Param *params;  // in the order of the file
    int count;
    size_t vectors_end;  // in the block the vectors come first, then all PARAM_WEIGHTS
    size_t size;
};

inline size_t param_values(const Param *p)
{
    return (size_t)p->filters * p->channels * p->taps;
}

inline size_t param_position(const Param *p, int filter, int channel, int tap)
{
    return p->offset + (size_t)filter * p->filter_stride + (size_t)tap * p->tap_stride + channel;
}

// Calls visit(position in the block) for each value, as [filters][channels][taps] or else `flipped`.
template <typename Visit>
void param_walk(const Param *p, bool flipped, Visit visit)
{
    for (int outer = 0; outer < (flipped ? 1 : p->filters); outer++)
        for (int channel = 0; channel < p->channels; channel++)
            for (int tap = 0; tap < p->taps; tap++)
                for (int inner = 0; inner < (flipped ? p->filters : 1); inner++)
                    visit(param_position(p, outer + inner, channel, tap));
}

// An array without padding, for its layer to adjust.
Param param_packed(ParamRole role, int layer, int filters, int channels, int taps);

// These return the new array's number. `param.size` counts the layer's own padding.
int params_add(ParamLayout *layout, Param param, Arena *arena, Error *err);
int params_add_vector(ParamLayout *layout, ParamRole role, int layer, int length, Arena *arena, Error *err);
int params_add_constants(ParamLayout *layout, int layer, const float *values, int count, Arena *arena, Error *err);

// Gives each array its offset, once all are known.
void params_place(ParamLayout *layout);

// The number of values in a .weights file.
size_t params_value_count(const ParamLayout *layout);

// Between a block and those values alone, array after array and none flipped. `packed` may be unaligned.
void params_pack(const ParamLayout *layout, const float *block, float *packed);
void params_unpack(const ParamLayout *layout, const void *packed, float *block);
