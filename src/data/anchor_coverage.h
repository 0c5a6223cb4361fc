// Whether the heads of a network take the boxes of a data set.
#pragma once

#include "data/dataset.h"
#include "net/network.h"

// The size of a sample's box in pixels of the network's input, without augmentation.
Box input_size(const Settings *settings, const Sample *sample, Box box);

// Raises the cfg's `max` to the most boxes that a training sample can have, so that none is dropped.
void raise_max_gt_boxes(Network *net, const Dataset *dataset);

// A box whose best anchor is in no head's mask is trained only where augmentation changes its size. That is a warning,
// as Darknet's yolov4-tiny is made so. If it holds for most boxes it is an error, unless `err` is null.
void check_anchor_coverage(const Network *net, const Dataset *dataset, Error *err = nullptr);
