// What the files of Darknet's interface share.
#pragma once

#include "api/darknet.h"
#include "api/session.h"

// Zeroed memory that the caller of the library will free. It is not null for a count of 0.
void *classic_allocate(size_t count, size_t item_bytes, Error *err);
#define CLASSIC_NEW(Type, count, err) ((Type *)classic_allocate(count, sizeof(Type), err))

// Fails for an image without pixels, such as the result of a failure.
bool planes_check(image planes, Error *err);

// Stretches or letterboxes the first `to.c` planes of `from`, as transform_fit does with 8-bit images.
void planes_fit(image from, image to, bool letter_box, Interpolation interpolation);

// How the caller wants boxes: see get_network_boxes.
struct BoxUnits {
    int w, h;
    bool relative, letter_box;
};

// Without `units` the detections are blank. After a failure there are none.
det_num_pair detections_export(const ImageCandidates *found, const Settings *settings, const BoxUnits *units,
                               Error *err);
