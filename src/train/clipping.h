#pragma once

#include "plan/vec.h"

// The factor that brings the gradient's norm down to `max_norm`, which is 0 for no limit. `squares` is one vector,
// whose lanes add up to the squared norm.
HD float clip_factor(const Tensor &squares, float max_norm)
{
    if (max_norm == 0) return 1;
    float norm = sqrtf(vec_sum(vec_load(squares, 0)));
    return norm > max_norm ? max_norm / norm : 1;
}
