#include "image/preprocess.h"

// The copies, which no store can change, let all that is the same along the row be worked out once.
static HD void patch_row(Tensor out, MosaicPatch patch, int channels, int n, int v, Sampling sampling)
{
    for (int u = max_int(patch.left, 0); u < min_int(patch.right, out.w); u++)
        color_store(out, n, v, u, patch_color(patch, channels, u, v, sampling));
}

typedef float Rgbx __attribute__((vector_size(4 * sizeof(float))));

// Reads one byte beyond the pixel.
static HD Rgbx rgbx_read(const uint8_t *pixel)
{
    typedef int Ints __attribute__((vector_size(4 * sizeof(int))));
    return __builtin_convertvector((Ints{pixel[0], pixel[1], pixel[2], pixel[3]}), Rgbx);
}

static HD Rgbx rgbx_mix(const uint8_t *pixel, float share_of_next)
{
    Rgbx own = rgbx_read(pixel);
    return own + (rgbx_read(pixel + 3) - own) * share_of_next;
}

// patch_row for bilinear colour, with a pixel's channels in one register wherever it is clear of the image's edges.
static HD void color_patch_row(Tensor out, MosaicPatch t, int n, int v)
{
    const Source &s = t.source;
    float y = t.y0 + (float)(v - t.top) * t.dy;
    if (!(y >= 0 && y < (float)(s.h - 1))) return patch_row(out, t, 3, n, v, SAMPLING_BILINEAR);
    size_t stride = (size_t)(s.w + s.skip) * 3;
    const uint8_t *row = s.pixels + (int)y * stride;
    for (int u = max_int(t.left, 0); u < min_int(t.right, out.w); u++) {
        float x = t.x0 + (float)(u - t.left) * t.dx;
        if (!(x >= 0 && x < (float)(s.w - 2))) {
            color_store(out, n, v, u, patch_color(t, 3, u, v, SAMPLING_BILINEAR));
            continue;
        }
        const uint8_t *pixel = row + (size_t)(int)x * 3;
        Rgbx upper = rgbx_mix(pixel, x - (float)(int)x), lower = rgbx_mix(pixel + stride, x - (float)(int)x);
        Rgbx c = (upper + (lower - upper) * (y - (float)(int)y)) * (1.f / 255);
        color_store(out, n, v, u, recolored({c[0], c[1], c[2]}, t));
    }
}

// Gives what preprocess_pixel does, but patch by patch unless they are blended.
static HD void preprocess_row(Tensor out, const InputTransform &transform, int n, int v)
{
    if (transform.effects.blended) {
        for (int u = 0; u < out.w; u++) preprocess_pixel(out, transform, n, v, u, SAMPLING_AREA);
        return;
    }
    for (int u = 0; u < out.w; u++) color_store(out, n, v, u, uncovered_color(out.c));
    for (int i = transform.patch_count - 1; i >= 0; i--) {
        const MosaicPatch &patch = transform.patches[i];
        if (v < patch.top || v >= patch.bottom) continue;
        if (out.c == 3 && !patch.averages)
            color_patch_row(out, patch, n, v);
        else
            patch_row(out, patch, out.c, n, v, SAMPLING_AREA);
    }
}

static void preprocess_cpu(const Step *step, Pool *pool)
{
    const Tensor &out = step->operands.out[0];
    const InputTransform *transforms = (const InputTransform *)step->operands.in[0].data;
    pool_for(pool, out.n * out.h,
             [&](int row, int) { lanes_run<preprocess_row>(out, transforms[row / out.h], row / out.h, row % out.h); });
}

static void from_nchw_cpu(const Step *step, Pool *pool)
{
    const Tensor &out = step->operands.out[0];
    pool_for(pool, out.n * out.h, [&](int row, int) {
        for (int u = 0; u < out.w; u++)
            from_nchw_pixel(out, (const float *)step->operands.in[0].data, row / out.h, row % out.h, u);
    });
}

static float plane_average(const float *plane, int w, SampleWindow columns, SampleWindow rows)
{
    float sum = 0;
    for (int row = (int)rows.from; (float)row < rows.to; row++)
        for (int column = (int)columns.from; (float)column < columns.to; column++)
            sum += window_overlap(rows, row) * window_overlap(columns, column) * plane[(size_t)row * w + column];
    return sum / ((columns.to - columns.from) * (rows.to - rows.from));
}

void transform_apply_to_plane(const InputTransform *transform, const float *from, float *to, int w, int h)
{
    const MosaicPatch &t = transform->patches[0];
    const Source &s = t.source;
    for (int v = 0; v < h; v++)
        for (int u = 0; u < w; u++, to++) {
            float x = t.x0 + (float)(u - t.left) * t.dx, y = t.y0 + (float)(v - t.top) * t.dy;
            if (!patch_covers(t, u, v) || !source_holds(s, x, y)) {
                *to = patch_covers(t, u, v) ? s.mean[0] : 0.5f;
                continue;
            }
            *to = plane_average(from, s.w, window_around(x, t.averages ? t.dx : 1, s.w),
                                window_around(y, t.averages ? t.dy : 1, s.h));
        }
}

const Kernel PREPROCESS = {"preprocess", preprocess_cpu, preprocess_gpu, nullptr};
const Kernel FROM_NCHW = {"planes to pixels", from_nchw_cpu, from_nchw_gpu, nullptr};
