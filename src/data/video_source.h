// The frames of a video, a camera, a stream, or a folder of images.
#pragma once

#include "data/dataset.h"
#include "image/image.h"
#include "image/video.h"

// Start from zeros and end with video_source_close, whatever failed in between.
struct VideoSource {
    const char *source;  // null for the camera
    PixelFormat format;  // of a folder's images
    double fps;          // a guess, where the source does not say
    int frames;          // read or passed over so far
    double seconds;      // from a video's first frame to the last one read
    double first_stamp;  // a camera's or a stream's clock may start anywhere
    int unreadable;      // images of a folder, which were left out with a warning
    bool ended;          // the video has given its last frame
    Dataset folder;
    VideoReader video;
};

bool video_source_open(VideoSource *video_source, const char *source, int camera, PixelFormat format, Arena *arena,
                       Error *err);

// Passes over `skip` frames and reads the next into RGB; `path` is null unless it is a file of its own. False at the
// end, and after an error.
bool video_source_next(VideoSource *video_source, int skip, Image *frame, const char **path, Error *err);

// After the last call of video_source_next. Fails if frames were lost: a folder's image did not decode, a video is
// damaged or cut short, or a camera or a live stream has gone.
bool video_source_check_whole(VideoSource *video_source, Error *err);

void video_source_close(VideoSource *video_source);
