#include "layers/params.h"

#include <string.h>

Param param_packed(ParamRole role, int layer, int filters, int channels, int taps)
{
    Param p = {};
    p.role = role;
    p.layer = layer;
    p.filters = filters;
    p.channels = p.tap_stride = channels;
    p.taps = taps;
    p.filter_stride = clamp_int((int64_t)channels * taps, 0, INT32_MAX);
    p.size = param_values(&p);
    return p;
}

int params_add(ParamLayout *layout, Param param, Arena *arena, Error *err)
{
    param.size = round_up((int64_t)param.size, PARAM_LINE);
    return arena_append(arena, &layout->params, &layout->count, param, err) ? layout->count - 1 : NO_PARAM;
}

int params_add_vector(ParamLayout *layout, ParamRole role, int layer, int length, Arena *arena, Error *err)
{
    return params_add(layout, param_packed(role, layer, length, 1, 1), arena, err);
}

int params_add_constants(ParamLayout *layout, int layer, const float *values, int count, Arena *arena, Error *err)
{
    Param p = param_packed(PARAM_CONSTANTS, layer, count, 1, 1);
    p.constants = values;
    return params_add(layout, p, arena, err);
}

static void place(ParamLayout *layout, bool weights)
{
    for (int i = 0; i < layout->count; i++) {
        Param *p = &layout->params[i];
        if ((p->role == PARAM_WEIGHTS) != weights) continue;
        p->offset = layout->size;
        layout->size += p->size;
    }
}

void params_place(ParamLayout *layout)
{
    place(layout, false);
    layout->vectors_end = layout->size;
    place(layout, true);
}

size_t params_value_count(const ParamLayout *layout)
{
    size_t count = 0;
    for (const Param *p = layout->params; p < layout->params + layout->count; p++)
        if (p->role != PARAM_CONSTANTS) count += param_values(p);
    return count;
}

template <typename Visit>
static void walk_packed(const ParamLayout *layout, Visit visit)
{
    for (const Param *p = layout->params; p < layout->params + layout->count; p++)
        if (p->role != PARAM_CONSTANTS) param_walk(p, false, visit);
}

void params_pack(const ParamLayout *layout, const float *block, float *packed)
{
    walk_packed(layout, [&](size_t position) { *packed++ = block[position]; });
}

void params_unpack(const ParamLayout *layout, const void *packed, float *block)
{
    size_t count = 0;
    walk_packed(layout, [&](size_t position) {
        memcpy(&block[position], (const char *)packed + count++ * sizeof(float), sizeof(float));
    });
}
