// A classifier's augmentation, as transforms: random crops, and their mixtures.
#pragma once

#include "data/augment.h"

// As `augment`, for images with one ground truth each. The sample gets a ground truth for each, whose area is that
// image's share.
int random_crop(const Augmentation *augmentation, Random random, const LabelledSource *images, int image_count, int w,
                int h, InputTransform *transform, GroundTruth *gt_boxes);
