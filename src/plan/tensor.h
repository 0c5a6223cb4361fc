// Tensors are NHWC views of buffers, the same on both back ends.
#pragma once

#include "base/common.h"

enum Type : uint8_t { TYPE_F32, TYPE_F16, TYPE_BF16, TYPE_BYTE };

// Kernels move this many channels at once. A buffer's pixels are padded to a multiple of it, and whoever writes a
// buffer writes zeros into the padding, so that libraries can take the padding for real channels.
constexpr int LANES = 8;

constexpr int MAX_CHANNELS = 1 << 20;

struct Shape {
    int h, w, c;
};

struct Tensor {
    void *data;     // null until the plan is bound to memory
    size_t offset;  // bytes from the start of the buffer
    int buffer;     // index in the plan; 0 for "no tensor"
    int n, h, w, c;
    int stride;  // elements from one pixel to the next
    Type type;
};

HD int type_bytes(Type type)
{
    return type == TYPE_F32 ? 4 : type == TYPE_BYTE ? 1 : 2;
}

inline const char *type_name(Type type)
{
    const char *const names[] = {"fp32", "fp16", "bf16", "byte"};
    return names[type];
}

HD int padded(int channels)
{
    return (channels + LANES - 1) / LANES * LANES;
}

HD size_t tensor_pixels(const Tensor &t)
{
    return (size_t)t.n * t.h * t.w;
}

HD size_t pixel_index(const Tensor &t, int n, int y, int x)
{
    return ((size_t)n * t.h + y) * t.w + x;
}

// With the padding, for a tensor that is its whole buffer.
inline size_t tensor_bytes(const Tensor &t)
{
    return tensor_pixels(t) * t.stride * type_bytes(t.type);
}

inline Shape tensor_shape(const Tensor &t)
{
    return {t.h, t.w, t.c};
}

// The same memory, seen as `n` images of that shape with their channels padded.
inline Tensor tensor_as(const Tensor &t, int n, Shape shape)
{
    return {t.data, t.offset, t.buffer, n, shape.h, shape.w, shape.c, padded(shape.c), t.type};
}

inline Tensor tensor_channels(Tensor t, int first, int count)
{
    t.offset += (size_t)first * type_bytes(t.type);
    t.c = count;
    return t;
}
