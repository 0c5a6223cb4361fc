// What every file needs: sized integers, the mark for code that both back ends compile, and integer rounding.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HD __host__ __device__ __forceinline__
#else
#define HD inline __attribute__((always_inline))
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

constexpr size_t MIB = (size_t)1 << 20;

HD int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

HD int64_t round_up(int64_t a, int64_t multiple)
{
    return ceil_div(a, multiple) * multiple;
}

HD int min_int(int a, int b)
{
    return a < b ? a : b;
}

HD int max_int(int a, int b)
{
    return a > b ? a : b;
}

HD int clamp_int(int64_t x, int low, int high)
{
    return x < low ? low : x > high ? high : (int)x;
}

// Unlike fminf and fmaxf, these compile to one instruction on the CPU. A NaN in `b` is passed on.
HD float min_float(float a, float b)
{
    return a < b ? a : b;
}

HD float max_float(float a, float b)
{
    return a > b ? a : b;
}

HD float clamp_float(float x, float low, float high)
{
    return min_float(high, max_float(low, x));
}
