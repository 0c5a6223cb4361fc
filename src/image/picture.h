// How one network input is painted from 8-bit images: window, resize, flip, mosaic, letterbox and colour. The host
// writes these recipes and one kernel follows them, in training and in inference.
#pragma once

#include "base/box.h"

// An image in the memory of the device that paints, laid out as an Image with the network's channels.
struct Source {
    const uint8_t *pixels;
    int w, h;
    float mean[3];  // colour, from 0 to 1; painted where a window reaches outside the image
};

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

struct Tile {
    Source source;
    int left, top, right, bottom;  // the canvas pixels [left, right) x [top, bottom) that it covers

    // Canvas pixel (u, v) is sampled bilinearly at (x0 + (u - left) * dx, y0 + (v - top) * dy), where whole numbers
    // are the centres of source pixels. A negative dx mirrors. Samples up to half a pixel beyond the outermost
    // centres take the edge's colour, and those further out the mean.
    float x0, dx, y0, dy;

    float hue;                   // added, in turns
    float saturation, exposure;  // factors

    float x_down, y_across;  // turn the image: x gains the first with each row, and y the second with each column
    bool extends;            // the edge's colour goes on for ever, in place of the mean
    bool averages;           // a sample is the mean over its canvas pixel, where that is larger than a source pixel
};

// What is done to a picture as a whole.
struct Effects {
    bool blended;       // it is the mean of its first two tiles, which both cover it all
    bool spares_boxes;  // from the blur
    int blur;           // the radius of a Gaussian, in pixels
    float noise;        // the deviation of Gaussian noise; 1 is the way from black to white
    uint32_t seed;      // of the noise
};

// Pixels that no tile covers are grey, 0.5.
struct Picture {
    int tile_count;
    Tile tiles[4];
    Effects effects;
};

// What the pictures of a plan may hold.
struct PaintNeeds {
    bool general;  // turned tiles, or blended pictures
    bool blur, noise;
};

// A whole image on a w x h canvas, stretched or letterboxed.
Picture picture_fit(Source source, int w, int h, bool letter_box, Interpolation interpolation = INTERPOLATION_DARKNET);

// The centre of an image that has been scaled to just cover the canvas, as a classifier sees it.
Picture picture_centre(Source source, int w, int h, Interpolation interpolation = INTERPOLATION_DARKNET);

// Takes a box from the canvas of picture_fit with `letter_box` back to the image.
Box letterbox_undo(Box box, int image_w, int image_h, int w, int h,
                   Interpolation interpolation = INTERPOLATION_DARKNET);

// Paints a w x h plane of floats by a picture of picture_fit, from a plane that has the size of its source.
void picture_paint_plane(const Picture *picture, const float *from, float *to, int w, int h);
