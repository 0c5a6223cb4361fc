#include "data/footage.h"

#include <string.h>

#include <algorithm>

#include "base/text.h"
#include "data/container.h"
#include "data/list.h"

// Streams often give their clock's 90000 Hz for a frame rate.
constexpr double USUAL_FPS = 25, HIGHEST_FPS = 1000;

// Frame 9 comes before frame 10, with or without leading zeros.
static bool open_folder(Footage *footage, Arena *arena, Error *err)
{
    Dataset *folder = &footage->folder;
    if (!list_read(footage->source, arena, folder, err)) return false;
    std::sort(folder->samples, folder->samples + folder->count,
              [](const Sample &a, const Sample &b) { return strverscmp(a.path, b.path) < 0; });
    return folder->count > 0 || fail(err, "%s: no image in this folder or below it", text_show(footage->source).text);
}

bool footage_open(Footage *footage, const char *source, int camera, PixelFormat format, Arena *arena, Error *err)
{
    footage->source = source;
    footage->format = format;
    bool ok = source && folder_exists(source) ? open_folder(footage, arena, err)
                                              : video_open(&footage->video, source, camera, err);
    double fps = footage->video.info.fps;
    footage->fps = fps > 0 && fps <= HIGHEST_FPS ? fps : USUAL_FPS;
    return ok;
}

static bool next_of_folder(Footage *footage, int skip, Image *frame, const char **path)
{
    const Dataset *folder = &footage->folder;
    footage->frames += min_int(skip, folder->count - footage->frames);
    while (footage->frames < folder->count) {
        Error why = {};
        *path = folder->samples[footage->frames++].path;
        image_free(frame);
        if (image_load(*path, footage->format, 0, frame, &why)) return true;
        warn("%s", why.message);
        footage->unreadable++;
    }
    return false;
}

bool footage_next(Footage *footage, int skip, Image *frame, const char **path, Error *err)
{
    *path = nullptr;
    if (footage->folder.count > 0) return next_of_folder(footage, skip, frame, path);
    for (; video_next(&footage->video, skip > 0 ? nullptr : frame, err); skip--) {
        footage->frames++;
        if (skip == 0) return true;
    }
    footage->ended = true;
    return false;
}

// OpenCV gives up at a frame that does not decode, just as at the end, but it can go on beyond it.
static bool has_later_frames(Footage *footage, Error *err)
{
    constexpr int TRIES = 300;  // key frames are seldom further apart
    for (int i = 0; i < TRIES; i++)
        if (video_next(&footage->video, nullptr, err)) return true;
    return false;
}

// The stated length is no evidence: it is often estimated from the duration, and a variable frame rate, a trimmed
// start or sound that runs on makes a whole file fall short of it.
static bool check_file(Footage *footage, Error *err)
{
    ShownText name = text_show(footage->source);
    int64_t missing = container_missing_bytes(footage->video.file);
    if (missing > 0 && footage->frames != footage->video.info.frames)
        return fail(err, "%s: the video ends after frame %d, as the file lacks its last %lld bytes; copy it again",
                    name.text, footage->frames, (long long)missing);
    return !has_later_frames(footage, err) ||
           fail(err, "%s: frame %d does not decode, so the rest was not read; copy the file again, or re-encode it",
                name.text, footage->frames + 1);
}

// Here the stated length is all there is to go by. What states none, or far outruns it, has no end of its own.
static bool check_stream(const Footage *footage, Error *err)
{
    const VideoReader *video = &footage->video;
    if (video->kind == VIDEO_CAMERA)
        return fail(err, "the camera was lost after %d frames; check its cable and power", footage->frames);
    ShownText name = text_show(footage->source);
    double stated = video->info.frames, slack = std::max(1.0, std::min(0.05 * stated, footage->fps));
    if (footage->frames > 2 * stated)
        return video->kind == VIDEO_PIPE ||
               fail(err,
                    "%s: the stream ended after %d frames and states no length, so it may have been lost; check the "
                    "connection, or read a local copy if it is a file",
                    name.text, footage->frames);
    return stated - footage->frames <= slack ||
           fail(err,
                "%s: the stream was lost after %d frames of about %.0f; check the connection, or read a local copy",
                name.text, footage->frames, stated);
}

bool footage_check_whole(Footage *footage, Error *err)
{
    if (footage->unreadable)
        return fail(err, "%d of %d frames could not be read", footage->unreadable, footage->frames);
    return !footage->ended ||
           (footage->video.kind == VIDEO_FILE ? check_file(footage, err) : check_stream(footage, err));
}

void footage_close(Footage *footage)
{
    video_close(&footage->video);
}
