#include "plan/simd_dispatch.h"

int simd_widest()
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") ? 16 : 8;
#endif
    return 4;
}

int simd_width = simd_widest();
