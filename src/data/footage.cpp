#include "data/footage.h"

#include <string.h>

#include <algorithm>

#include "base/text.h"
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

bool footage_open(Footage *footage, const char *source, int camera, Arena *arena, Error *err)
{
    footage->source = source;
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
        if (image_load(*path, {3}, 0, frame, &why)) return true;
        warn("%s", why.message);
        footage->unreadable++;
    }
    return false;
}

// OpenCV does not tell a damaged file's end from a whole one's. The stated length may be an estimate.
static void warn_if_cut_short(const Footage *footage)
{
    double stated = footage->video.info.frames;
    if (footage->video.is_file && footage->frames + 1 < 0.95 * stated)
        warn("%s: only %d of about %.0f frames could be decoded; is it damaged, or incomplete?",
             text_show(footage->source).text, footage->frames, stated);
}

bool footage_next(Footage *footage, int skip, Image *frame, const char **path, Error *err)
{
    *path = nullptr;
    if (footage->folder.count > 0) return next_of_folder(footage, skip, frame, path);
    for (; video_next(&footage->video, skip > 0 ? nullptr : frame, err); skip--) {
        footage->frames++;
        if (skip == 0) return true;
    }
    if (!failed(err)) warn_if_cut_short(footage);
    return false;
}

void footage_close(Footage *footage)
{
    video_close(&footage->video);
}
