// 3 x 3 convolutions on the CPU with a quarter of the multiplications: Winograd's F(4 x 4, 3 x 3).
#pragma once

#include "plan/convolution.h"

// Whether the pass can be done that way, and gains by it.
bool winograd_suits(const Convolution &v);

size_t winograd_scratch(const Convolution &v);
void winograd_cpu(const Convolution &v, const ConvOperands &o, Pool *pool);
