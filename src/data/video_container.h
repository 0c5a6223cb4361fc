// What a video file says of its own size. OpenCV does not tell the end of a file that is cut short from a whole one's.
#pragma once

#include "base/common.h"

// How many bytes an MP4, QuickTime, AVI, Matroska or WebM file lacks. It is 0 for another format too, and for a file
// that was written as a stream and does not say.
int64_t container_missing_bytes(const char *path);
