#include "data/video_source.h"

#include <string.h>

#include <algorithm>

#include "base/text.h"
#include "data/image_list.h"
#include "data/video_container.h"

// Streams often give their clock's 90000 Hz for a frame rate.
constexpr double USUAL_FPS = 25, HIGHEST_FPS = 1000;

// Frame 9 comes before frame 10, with or without leading zeros.
static bool open_folder(VideoSource *video_source, Arena *arena, Error *err)
{
    Dataset *folder = &video_source->folder;
    if (!list_read(video_source->source, arena, folder, err)) return false;
    std::sort(folder->samples, folder->samples + folder->count,
              [](const Sample &a, const Sample &b) { return strverscmp(a.path, b.path) < 0; });
    return folder->count > 0 ||
           fail(err, "%s: no image in this folder or below it", text_show(video_source->source).text);
}

bool video_source_open(VideoSource *video_source, const char *source, int camera, PixelFormat format, Arena *arena,
                       Error *err)
{
    video_source->source = source;
    video_source->format = format;
    bool ok = source && folder_exists(source) ? open_folder(video_source, arena, err)
                                              : video_open(&video_source->video, source, camera, err);
    double fps = video_source->video.info.fps;
    video_source->fps = fps > 0 && fps <= HIGHEST_FPS ? fps : USUAL_FPS;
    return ok;
}

static bool next_of_folder(VideoSource *video_source, int skip, Image *frame, const char **path)
{
    const Dataset *folder = &video_source->folder;
    video_source->frames += min_int(skip, folder->count - video_source->frames);
    while (video_source->frames < folder->count) {
        Error why = {};
        *path = folder->samples[video_source->frames++].path;
        image_free(frame);
        if (image_load(*path, video_source->format, 0, frame, &why)) return true;
        warn("%s", why.message);
        video_source->unreadable++;
    }
    return false;
}

bool video_source_next(VideoSource *video_source, int skip, Image *frame, const char **path, Error *err)
{
    *path = nullptr;
    if (video_source->folder.count > 0) return next_of_folder(video_source, skip, frame, path);
    for (; video_next(&video_source->video, skip > 0 ? nullptr : frame, err); skip--) {
        video_source->frames++;
        if (skip == 0) return true;
    }
    video_source->ended = true;
    return false;
}

// OpenCV gives up at a frame that does not decode, just as at the end, but it can go on beyond it.
static bool has_later_frames(VideoSource *video_source, Error *err)
{
    constexpr int TRIES = 300;  // key frames are seldom further apart
    for (int i = 0; i < TRIES; i++)
        if (video_next(&video_source->video, nullptr, err)) return true;
    return false;
}

// The stated length is no evidence: it is often estimated from the duration, and a variable frame rate, a trimmed
// start or sound that runs on makes a whole file fall short of it.
static bool check_file(VideoSource *video_source, Error *err)
{
    ShownText name = text_show(video_source->source);
    int64_t missing = container_missing_bytes(video_source->video.file);
    if (missing > 0 && video_source->frames != video_source->video.info.frames)
        return fail(err, "%s: the video ends after frame %d, as the file lacks its last %lld bytes; copy it again",
                    name.text, video_source->frames, (long long)missing);
    return !has_later_frames(video_source, err) ||
           fail(err, "%s: frame %d does not decode, so the rest was not read; copy the file again, or re-encode it",
                name.text, video_source->frames + 1);
}

// Here the stated length is all there is to go by. What states none, or far outruns it, has no end of its own.
static bool check_stream(const VideoSource *video_source, Error *err)
{
    const VideoReader *video = &video_source->video;
    if (video->kind == VIDEO_CAMERA)
        return fail(err, "the camera was lost after %d frames; check its cable and power", video_source->frames);
    ShownText name = text_show(video_source->source);
    double stated = video->info.frames, slack = std::max(1.0, std::min(0.05 * stated, video_source->fps));
    if (video_source->frames > 2 * stated)
        return video->kind == VIDEO_PIPE ||
               fail(err,
                    "%s: the stream ended after %d frames and states no length, so it may have been lost; check the "
                    "connection, or read a local copy if it is a file",
                    name.text, video_source->frames);
    return stated - video_source->frames <= slack ||
           fail(err,
                "%s: the stream was lost after %d frames of about %.0f; check the connection, or read a local copy",
                name.text, video_source->frames, stated);
}

bool video_source_check_whole(VideoSource *video_source, Error *err)
{
    if (video_source->unreadable)
        return fail(err, "%d of %d frames could not be read", video_source->unreadable, video_source->frames);
    return !video_source->ended ||
           (video_source->video.kind == VIDEO_FILE ? check_file(video_source, err) : check_stream(video_source, err));
}

void video_source_close(VideoSource *video_source)
{
    video_close(&video_source->video);
}
