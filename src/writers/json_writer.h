// The JSON file of `detector test -out` and `demo -json_file_output`: an array with one frame per image.
#pragma once

#include "base/file.h"
#include "writers/objects.h"

struct FrameFile {
    AtomicFile file;
    int count;
    int64_t replaced;  // bytes that were not UTF-8
};

// After a success, end with frames_commit or frames_abandon.
bool frames_open(FrameFile *frames, const char *path, Error *err);
void frames_add(FrameFile *frames, int frame_id, const char *filename, const Objects *objects);  // or a null name
bool frames_commit(FrameFile *frames, Error *err);
void frames_abandon(FrameFile *frames);
