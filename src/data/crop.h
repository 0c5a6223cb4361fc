// A classifier's augmentation, as recipes: random crops, and their mixtures.
#pragma once

#include "data/augment.h"

// As `augment`, for images with one truth each. The picture gets a truth for each, whose area is that image's share.
int crop(const Augmentation *augmentation, Random random, const LabelledSource *images, int image_count, int w, int h,
         Picture *picture, Truth *truths);
