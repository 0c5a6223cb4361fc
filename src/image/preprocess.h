// The steps that write the network's input, out[0]: from Inputs, or from planes of floats. Either is in[0].
#pragma once

#include "image/input_transform.h"
#include "plan/vec.h"

extern const Kernel PREPROCESS, FROM_NCHW;

struct Color {
    float r, g, b;  // a grey input uses r alone
};

HD Color color_mix(Color a, Color b, float share_of_b)
{
    return {a.r + (b.r - a.r) * share_of_b, a.g + (b.g - a.g) * share_of_b, a.b + (b.b - a.b) * share_of_b};
}

HD Color color_read(const uint8_t *pixel, int channels)
{
    return channels == 3 ? Color{(float)pixel[0], (float)pixel[1], (float)pixel[2]} : Color{(float)pixel[0], 0, 0};
}

HD bool source_holds(const Source &s, float x, float y)
{
    return x >= -0.5f && y >= -0.5f && x <= (float)s.w - 0.5f && y <= (float)s.h - 0.5f;
}

// The part of a row or a column that a sample averages. Pixel i lies from i to i + 1.
struct SampleWindow {
    float from, to;
};

// `center` lies within the image. A window of one pixel interpolates linearly, so none is narrower.
HD SampleWindow window_around(float center, float width, int length)
{
    float reach = max_float(width, 1) / 2;
    return {max_float(center + 0.5f - reach, 0), min_float(center + 0.5f + reach, (float)length)};
}

HD float window_overlap(SampleWindow window, int pixel)
{
    return min_float(window.to, (float)(pixel + 1)) - max_float(window.from, (float)pixel);
}

HD Color source_average(const Source &s, int channels, SampleWindow columns, SampleWindow rows)
{
    int left = (int)columns.from, right = (int)ceilf(columns.to), bottom = (int)ceilf(rows.to);
    Color sum = {};
    for (int row = (int)rows.from; row < bottom; row++) {
        const uint8_t *p = s.pixels + ((size_t)row * (s.w + s.skip) + left) * channels;
        float height = window_overlap(rows, row);
        for (int column = left; column < right; column++, p += channels) {
            float area = height * window_overlap(columns, column);
            Color c = color_read(p, channels);
            sum = {sum.r + area * c.r, sum.g + area * c.g, sum.b + area * c.b};
        }
    }
    float scale = quick_inverse(255 * (columns.to - columns.from) * (rows.to - rows.from));
    return {sum.r * scale, sum.g * scale, sum.b * scale};
}

// What a loop over pixels is compiled for. Each kind includes those before it.
enum Sampling {
    SAMPLING_BILINEAR,
    SAMPLING_AREA,     // patches that average
    SAMPLING_GENERAL,  // rotated patches, which usual cfgs do without
};

HD Color patch_sample(const MosaicPatch &t, int channels, float x, float y, Sampling sampling)
{
    const Source &s = t.source;
    if (!source_holds(s, x, y) && !t.extends) return {s.mean[0], s.mean[1], s.mean[2]};
    x = quick_min(quick_max(x, 0), (float)(s.w - 1));
    y = quick_min(quick_max(y, 0), (float)(s.h - 1));
    if (sampling != SAMPLING_BILINEAR && t.averages) {
        bool general = sampling == SAMPLING_GENERAL;
        float w = general ? hypotf(t.dx, t.x_down) : fabsf(t.dx), h = general ? hypotf(t.dy, t.y_across) : fabsf(t.dy);
        return source_average(s, channels, window_around(x, w, s.w), window_around(y, h, s.h));
    }
    int column = (int)x, row = (int)y, stride = s.w + s.skip;
    int right = column + 1 < s.w ? channels : 0, down = row + 1 < s.h ? stride * channels : 0;
    const uint8_t *p = s.pixels + ((size_t)row * stride + column) * channels;
    Color upper = color_mix(color_read(p, channels), color_read(p + right, channels), x - (float)column);
    Color lower = color_mix(color_read(p + down, channels), color_read(p + down + right, channels), x - (float)column);
    Color c = color_mix(upper, lower, y - (float)row);
    return {c.r * (1.f / 255), c.g * (1.f / 255), c.b * (1.f / 255)};
}

HD float saturated(float x)
{
#ifdef __CUDA_ARCH__
    return __saturatef(x);
#else
    return clamp_float(x, 0, 1);
#endif
}

// The hue is in sixths of a turn. Red is full around 0, green around 2 and blue around 4.
HD Color color_adjust(Color c, const MosaicPatch &t)
{
    float high = quick_max(c.r, quick_max(c.g, c.b)), chroma = high - quick_min(c.r, quick_min(c.g, c.b));
    float value = saturated(high * t.exposure);
    if (chroma <= 1e-6f) return {value, value, value};
    float sector = high == c.r   ? 0
                   : high == c.g ? 2
                                 : 4,
          lean = high == c.r   ? c.g - c.b
                 : high == c.g ? c.b - c.r
                               : c.r - c.g;
    float hue = sector + lean * quick_inverse(chroma) + 6 * t.hue;
    hue -= 6 * floorf(hue * (1.f / 6));
    chroma = value * saturated(chroma * quick_inverse(high) * t.saturation);
    return {value - chroma * saturated(2 - fabsf(hue - 3)), value - chroma * saturated(fabsf(hue - 2) - 1),
            value - chroma * saturated(fabsf(hue - 4) - 1)};
}

HD bool patch_covers(const MosaicPatch &t, int u, int v)
{
    return u >= t.left && u < t.right && v >= t.top && v < t.bottom;
}

HD Color recolored(Color c, const MosaicPatch &t)
{
    return t.hue == 0 && t.saturation == 1 && t.exposure == 1 ? c : color_adjust(c, t);
}

HD Color patch_color(const MosaicPatch &t, int channels, int u, int v, Sampling sampling)
{
    float across = (float)(u - t.left), down = (float)(v - t.top), x = t.x0 + across * t.dx, y = t.y0 + down * t.dy;
    if (sampling == SAMPLING_GENERAL) x += down * t.x_down, y += across * t.y_across;
    Color c = patch_sample(t, channels, x, y, sampling);
    if (channels == 1) return {min_float(c.r * t.exposure, 1), 0, 0};
    return recolored(c, t);
}

HD Color uncovered_color(int channels)
{
    return channels == 3 ? Color{0.5f, 0.5f, 0.5f} : Color{0.5f, 0, 0};
}

// Where patches overlap, the first is on top.
HD Color layer_color(const MosaicPatch *patches, int count, int channels, int u, int v, Sampling sampling)
{
    const MosaicPatch *patch = patches;
    while (patch < patches + count && !patch_covers(*patch, u, v)) patch++;
    return patch < patches + count ? patch_color(*patch, channels, u, v, sampling) : uncovered_color(channels);
}

HD Color transform_color(const InputTransform &p, int channels, int u, int v, Sampling sampling)
{
    int count = p.effects.blended ? p.patch_count / 2 : p.patch_count;
    Color c = layer_color(p.patches, count, channels, u, v, sampling);
    return p.effects.blended ? color_mix(c, layer_color(p.patches + count, count, channels, u, v, sampling), 0.5f) : c;
}

// The input has LANES elements per pixel, or half as many.
HD void color_store(const Tensor &out, int n, int v, int u, Color c)
{
    size_t at = element(out, n, v, u, 0);
    half_vec_store(out, at, c.r, c.g, c.b, 0);
    if (out.stride == LANES) half_vec_store(out, at + LANES / 2, 0, 0, 0, 0);
}

HD void preprocess_pixel(const Tensor &out, const InputTransform &p, int n, int v, int u, Sampling sampling)
{
    color_store(out, n, v, u, transform_color(p, out.c, u, v, sampling));
}

HD void from_nchw_pixel(const Tensor &out, const float *planes, int n, int v, int u)
{
    for (int c = 0; c < out.stride; c++)
        scalar_store(out, element(out, n, v, u, c),
                     c < out.c ? planes[(((size_t)n * out.c + c) * out.h + v) * out.w + u] : 0);
}

void preprocess_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void from_nchw_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
