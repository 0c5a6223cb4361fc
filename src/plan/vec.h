// LANES channels of one pixel, in float whatever the tensor's type: the unit in which kernels compute. On a GPU it is
// one or two 16-byte accesses; on the CPU, which has only fp32 tensors, one AVX register.
#pragma once

#include <math.h>
#include <string.h>

#include "plan/plan.h"
#include "plan/simd_dispatch.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>
#endif

#ifdef __CUDA_ARCH__
#define UNROLL _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__clang__)
#define UNROLL
#else
// Enough for the corners of a quad, but not for the lanes: GCC vectorises those only while they are still a loop.
#define UNROLL _Pragma("GCC unroll 4")
#endif

#define FOR_LANES(i) UNROLL for (int i = 0; i < LANES; i++)  // NOLINT(bugprone-macro-parentheses): a name

struct Vec {
    float v[LANES];
};

HD Vec vec_splat(float x)
{
    Vec r;
    FOR_LANES(i) r.v[i] = x;
    return r;
}

HD void vec_add(Vec *sum, const Vec &x)
{
    FOR_LANES(i) sum->v[i] += x.v[i];
}

HD float vec_sum(const Vec &x)
{
    float sum = 0;
    FOR_LANES(i) sum += x.v[i];
    return sum;
}

HD Vec vec_scaled(Vec x, float factor)
{
    FOR_LANES(i) x.v[i] *= factor;
    return x;
}

// Zeroes the lanes from `count` on: a tensor's padding.
HD Vec vec_first(Vec x, int count)
{
    if (count < LANES) FOR_LANES(i) x.v[i] = i < count ? x.v[i] : 0;
    return x;
}

HD Vec vec_read(const float *p)
{
    Vec r;
#ifdef __CUDA_ARCH__
    float4 a = ((const float4 *)p)[0], b = ((const float4 *)p)[1];
    r = {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
#else
    FOR_LANES(i) r.v[i] = p[i];
#endif
    return r;
}

HD void vec_write(float *p, const Vec &x)
{
#ifdef __CUDA_ARCH__
    ((float4 *)p)[0] = make_float4(x.v[0], x.v[1], x.v[2], x.v[3]);
    ((float4 *)p)[1] = make_float4(x.v[4], x.v[5], x.v[6], x.v[7]);
#else
    FOR_LANES(i) p[i] = x.v[i];
#endif
}

// A vector as it lies in memory. Kernels that hold many at once keep them so, in half the registers.
template <typename T>
struct alignas(16) Packed {
    uint32_t pairs[LANES / 2];
};

template <>
struct Packed<float> {
    Vec vec;
};

HD Packed<float> packed_read(const float *p)
{
    return {vec_read(p)};
}

HD void packed_write(float *p, const Packed<float> &packed)
{
    vec_write(p, packed.vec);
}

HD Packed<float> pack(const Vec &x, float)
{
    return {x};
}

HD float lane(const Packed<float> &p, int i)
{
    return p.vec.v[i];
}

#ifdef __CUDACC__
// Two 16-bit values in a register. The last argument only selects the type.
HD uint32_t pair_pack(float low, float high, __half)
{
    __half2_raw pair = __floats2half2_rn(low, high);
    uint32_t bits;
    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

HD uint32_t pair_pack(float low, float high, __nv_bfloat16)
{
    __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    uint32_t bits;
    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

HD float2 pair_unpack(uint32_t bits, __half)
{
    __half2_raw pair;
    memcpy(&pair, &bits, sizeof bits);
    return __half22float2(pair);
}

HD float2 pair_unpack(uint32_t bits, __nv_bfloat16)
{
    uint32_t widened[2] = {bits << 16, bits & 0xffff0000u};
    float2 pair;
    memcpy(&pair, widened, sizeof pair);
    return pair;
}

template <typename T>
HD Packed<T> packed_read(const T *p)
{
    uint4 bits = *(const uint4 *)p;
    return {{bits.x, bits.y, bits.z, bits.w}};
}

template <typename T>
HD void packed_write(T *p, const Packed<T> &packed)
{
    *(uint4 *)p = make_uint4(packed.pairs[0], packed.pairs[1], packed.pairs[2], packed.pairs[3]);
}

template <typename T>
HD Packed<T> pack(const Vec &x, T)
{
    Packed<T> p;
    UNROLL for (int i = 0; i < LANES / 2; i++) p.pairs[i] = pair_pack(x.v[2 * i], x.v[2 * i + 1], T());
    return p;
}

template <typename T>
HD float lane(const Packed<T> &p, int i)
{
    float2 pair = pair_unpack(p.pairs[i / 2], T());
    return i % 2 ? pair.y : pair.x;
}

template <typename T>
HD Vec vec_read(const T *p)
{
    Packed<T> packed = packed_read(p);
    Vec x;
    FOR_LANES(i) x.v[i] = lane(packed, i);
    return x;
}

template <typename T>
HD void vec_write(T *p, const Vec &x)
{
    packed_write(p, pack(x, T()));
}
#endif

// The sum is rounded to its type.
template <typename T, typename From>
HD void packed_add(Packed<T> *sum, const Packed<From> &term)
{
    Vec total;
    FOR_LANES(i) total.v[i] = lane(*sum, i) + lane(term, i);
    *sum = pack(total, T());
}

#if __CUDA_ARCH__ >= 800
template <typename T, typename = std::enable_if_t<sizeof(T) == 2>>
HD void packed_add(Packed<T> *sum, const Packed<T> &term)
{
    std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162> pairs[2][LANES / 2];
    memcpy((void *)pairs[0], sum, sizeof *sum);
    memcpy((void *)pairs[1], &term, sizeof term);
    UNROLL for (int i = 0; i < LANES / 2; i++) pairs[0][i] = __hadd2(pairs[0][i], pairs[1][i]);
    memcpy(sum, pairs[0], sizeof *sum);
}
#endif

// The functions below take the type from the tensor. `at` counts elements from its start.

HD Vec vec_load(const Tensor &t, size_t at)
{
#ifdef __CUDA_ARCH__
    if (t.type == TYPE_BF16) return vec_read((const __nv_bfloat16 *)t.data + at);
    if (t.type == TYPE_F16) return vec_read((const __half *)t.data + at);
#endif
    return vec_read((const float *)t.data + at);
}

HD void vec_store(const Tensor &t, size_t at, const Vec &x)
{
#ifdef __CUDA_ARCH__
    if (t.type == TYPE_BF16) return vec_write((__nv_bfloat16 *)t.data + at, x);
    if (t.type == TYPE_F16) return vec_write((__half *)t.data + at, x);
#endif
    vec_write((float *)t.data + at, x);
}

HD void half_vec_store(const Tensor &t, size_t at, float a, float b, float c, float d)
{
#ifdef __CUDA_ARCH__
    if (t.type == TYPE_BF16)
        *(uint2 *)((__nv_bfloat16 *)t.data + at) =
            make_uint2(pair_pack(a, b, __nv_bfloat16()), pair_pack(c, d, __nv_bfloat16()));
    else if (t.type == TYPE_F16)
        *(uint2 *)((__half *)t.data + at) = make_uint2(pair_pack(a, b, __half()), pair_pack(c, d, __half()));
    else
        *(float4 *)((float *)t.data + at) = make_float4(a, b, c, d);
#else
    const float values[] = {a, b, c, d};
    memcpy((float *)t.data + at, values, sizeof values);
#endif
}

HD float scalar_load(const Tensor &t, size_t at)
{
#ifdef __CUDA_ARCH__
    if (t.type == TYPE_BF16) return (float)((const __nv_bfloat16 *)t.data)[at];
    if (t.type == TYPE_F16) return (float)((const __half *)t.data)[at];
#endif
    return ((const float *)t.data)[at];
}

HD void scalar_store(const Tensor &t, size_t at, float x)
{
#ifdef __CUDA_ARCH__
    if (t.type == TYPE_BF16) return (void)(((__nv_bfloat16 *)t.data)[at] = (__nv_bfloat16)x);
    if (t.type == TYPE_F16) return (void)(((__half *)t.data)[at] = (__half)x);
#endif
    ((float *)t.data)[at] = x;
}

// Within two units in the last place for the arguments that matter, and one or two instructions on a GPU.
HD float quick_exp(float x)
{
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * (float)M_LOG2E));
    return x;
#else
    // Unlike expf, this vectorises: 2^n * e^r with |r| <= ln(2) / 2. Adding ROUND leaves n + 127 in the lowest bits.
    // The ends of the range give 0 and infinity.
    constexpr float ROUND = 0x1.8p23f + 127, LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;
    x = clamp_float(x, -88, 89);
    float rounded = x * (float)M_LOG2E + ROUND, n = rounded - ROUND, r = x - n * LN2_HIGH - n * LN2_LOW, power;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits <<= 23;
    memcpy(&power, &bits, sizeof power);
    float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    return power * (1 + (r + r * r * (0.5f + r * (1.f / 6 + r * tail))));
#endif
}

// One instruction on either back end, for where it does not matter which of a NaN and a number wins.
HD float quick_max(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return max_float(a, b);
#endif
}

HD float quick_min(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return min_float(a, b);
#endif
}

HD float quick_inverse(float x)
{
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}

// Integer atomics are the only ones that kernels use: their result does not depend on the order.
HD int atomic_add(int *counter, int amount)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(counter, amount);
#else
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
#endif
}

template <typename Integer>
HD void atomic_raise(Integer *highest, Integer value)
{
#ifdef __CUDA_ARCH__
    atomicMax(highest, value);
#else
    Integer seen = __atomic_load_n(highest, __ATOMIC_RELAXED);
    while (seen < value &&
           !__atomic_compare_exchange_n(highest, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
#endif
}

HD size_t element(const Tensor &t, size_t pixel, int c)
{
    return pixel * t.stride + c;
}

HD size_t element(const Tensor &t, int n, int y, int x, int c)
{
    return element(t, pixel_index(t, n, y, x), c);
}

HD bool slice_covers(const Slice &s, int c)
{
    return c >= s.first && c < s.first + s.tensor.c;
}
