#include "layers/params.h"

int params_add(ParamLayout *layout, Param param, Arena *arena, Error *err)
{
    Param *params = ARENA_GROW(arena, Param, layout->params, layout->count, err);
    if (!params) return -1;
    layout->params = params;
    param.size = round_up((int64_t)param.size, PARAM_LINE);
    params[layout->count] = param;
    return layout->count++;
}

int params_add_vector(ParamLayout *layout, ParamRole role, int layer, int length, Arena *arena, Error *err)
{
    return params_add(layout, {role, layer, length, 1, 1, false, 1, 0, 0, (size_t)length, nullptr}, arena, err);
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
