// Whether the heads of a network take the boxes of a data set.
#pragma once

#include "data/dataset.h"
#include "net/network.h"

// The size of a sample's box in pixels of the network's input, without augmentation.
Box input_size(const Settings *settings, const Sample *sample, Box box);

// Warns of boxes that are never trained, because their best anchor is in no head's mask.
void masks_check(const Network *net, const Dataset *dataset);
