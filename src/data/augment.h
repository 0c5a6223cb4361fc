// Darknet's augmentation, as transforms: which part of which image goes where, and where its boxes land.
#pragma once

#include "base/random.h"
#include "data/polygon.h"
#include "image/input_transform.h"
#include "net/settings.h"

constexpr int BACKGROUND_BLUR = 8;  // the radius that blur=1 stands for

struct LabelledSource {
    Source source;
    const GroundTruth *gt_boxes;
    int gt_count;
    const Polygon *polygons = nullptr;  // as a Sample's
    TileSize tile = {};                 // if the image is larger, a tile of it takes its place,
    Point center = {};                  // and what shows of that lies around this pixel
};

// The images that a sample is made of: 1, MIXUP_IMAGES, MOSAIC_IMAGES or MOSAIC_PAIR_IMAGES.
int augment_max_images(const Augmentation *augmentation);
int augment_draw_images(const Augmentation *augmentation, Random *random);

// Composes a w x h sample from that many images. Writes its ground truths, at most `max_gt_boxes`, and returns their
// number. Each is at least one pixel wide and high, and lies within the sample, but for an oriented box's corners.
int augment(const Augmentation *augmentation, Random random, const LabelledSource *images, int image_count, int w,
            int h, InputTransform *transform, GroundTruth *gt_boxes);

// What that shares with `random_crop`: a patch's colour, and the sample's noise.
void augment_draw_color(const Augmentation *augmentation, Random *random, MosaicPatch *patch);
void augment_draw_noise(const Augmentation *augmentation, Random *random, Effects *effects);
