// How one network input is rendered from 8-bit images: window, resize, flip, mosaic, letterbox and colour. The host
// writes these transforms and one kernel follows them, in training and in inference.
#pragma once

#include "base/box.h"
#include "image/image_buffer.h"

// An image in the memory of the device that renders, laid out as an Image with the network's channels.
struct Source {
    const uint8_t *pixels;
    int w, h;
    float mean[3];  // colour, from 0 to 1; rendered where a window reaches outside the image
    int skip = 0;   // pixels between the end of a row and the next, in a part of a wider image
};

// A part of an image as an image of its own, in the same memory.
inline Source source_crop(Source source, int channels, PixelRange range)
{
    int stride = source.w + source.skip;
    source.pixels += ((size_t)range.top * stride + range.left) * channels;
    source.w = range.right - range.left;
    source.h = range.bottom - range.top;
    source.skip = stride - source.w;
    return source;
}

// How an image is scaled to the network's input.
enum Interpolation {
    INTERPOLATION_DARKNET,  // bilinear, with the centres of the corner pixels aligned
    INTERPOLATION_LINEAR,   // bilinear, with the edges aligned: OpenCV's INTER_LINEAR
    INTERPOLATION_AREA,     // the same along an axis that grows, and INTER_AREA along one that shrinks
};

constexpr const char *INTERPOLATION_NAMES[] = {"darknet", "linear", "area"};

// The grey around a letterboxed image, from 0 to 255.
inline float letterbox_fill(Interpolation interpolation)
{
    return interpolation == INTERPOLATION_DARKNET ? 127.5f : 114;
}

struct MosaicPatch {
    Source source;
    int left, top, right, bottom;  // the canvas pixels [left, right) x [top, bottom) that it covers

    // Canvas pixel (u, v) is sampled bilinearly at (x0 + (u - left) * dx, y0 + (v - top) * dy), where whole numbers
    // are the centres of source pixels. A negative dx mirrors. Samples up to half a pixel beyond the outermost
    // centres take the edge's colour, and those further out the mean.
    float x0, dx, y0, dy;

    float hue;                   // added, in turns
    float saturation, exposure;  // factors

    float x_down, y_across;  // rotate the image: x gains the first with each row, and y the second with each column
    bool extends;            // the edge's colour goes on for ever, in place of the mean
    bool averages;           // a sample is the mean over its canvas pixel, where that is larger than a source pixel
};

// What is done to an input as a whole.
struct Effects {
    bool blended;       // it is the mean of two layers: the first half of its patches, and the second
    bool spares_boxes;  // from the blur
    int blur;           // the radius of a Gaussian, in pixels
    float noise;        // the deviation of Gaussian noise; 1 is the way from black to white
    uint32_t seed;      // of the noise
};

constexpr int MAX_PATCHES = 8;

// Pixels that no patch covers are grey, 0.5.
struct InputTransform {
    int patch_count;
    MosaicPatch patches[MAX_PATCHES];
    Effects effects;
};

// What the inputs of a plan may hold.
struct PreprocessNeeds {
    bool general;  // rotated patches
    bool blur, noise;
};

// A whole image on a w x h canvas, stretched or letterboxed.
InputTransform transform_fit(Source source, int w, int h, bool letter_box,
                             Interpolation interpolation = INTERPOLATION_DARKNET);

// The centre of an image that has been scaled to just cover the canvas, as a classifier sees it.
InputTransform transform_center_crop(Source source, int w, int h, Interpolation interpolation = INTERPOLATION_DARKNET);

// Takes a box from the canvas of transform_fit with `letter_box` back to the image.
Box letterbox_undo(Box box, int image_w, int image_h, int w, int h,
                   Interpolation interpolation = INTERPOLATION_DARKNET);

// Renders a w x h plane of floats by a transform from transform_fit, from a plane that has the size of its source.
void transform_apply_to_plane(const InputTransform *transform, const float *from, float *to, int w, int h);
