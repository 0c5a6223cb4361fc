// The frames of a video, a camera, a stream, or a folder of images.
#pragma once

#include "data/dataset.h"
#include "image/video.h"

// Start from zeros and end with footage_close, whatever failed in between.
struct Footage {
    const char *source;  // null for the camera
    double fps;          // a guess, where the source does not say
    int frames;          // read or passed over so far
    int unreadable;      // images of a folder, which were left out with a warning
    Dataset folder;
    VideoReader video;
};

bool footage_open(Footage *footage, const char *source, int camera, Arena *arena, Error *err);

// Passes over `skip` frames and reads the next into RGB; `path` is null unless it is a file of its own. False at the
// end, and after a fault.
bool footage_next(Footage *footage, int skip, Image *frame, const char **path, Error *err);

void footage_close(Footage *footage);
