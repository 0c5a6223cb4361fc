#include "train/checkpoint_files.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/weights.h"

constexpr size_t MAX_STATE_BYTES = 16384 * MIB;

struct SiblingPath {
    char text[PATH_MAX + 16];  // one that is too long stays too long
};

static SiblingPath sibling(const char *weights, const char *ending)
{
    SiblingPath path;
    snprintf(path.text, sizeof path.text, "%.*s%s", (int)(path_extension(weights) - weights), weights, ending);
    return path;
}

static bool move_file(const char *from, const char *to, Error *err)
{
    if (rename(from, to) != 0) return file_fail(to, "write", errno, err);
    sync_folder_of(to);
    return true;
}

static bool save_state(const RunState *state, const char *path, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    state_write(state, file.stream);
    return atomic_commit(&file, err);
}

void checkpoint_files_recover(const char *weights)
{
    SiblingPath next_weights = sibling(weights, ".weights.next"), next_state = sibling(weights, ".state.next");
    if (file_exists(next_weights.text)) {
        unlink(next_state.text);  // first, for on its own it would mean that the weights have been renamed
        unlink(next_weights.text);
    } else {
        rename(next_state.text, sibling(weights, ".state").text);
    }
    unlink(sibling(weights, ".weights.next.part").text);
    unlink(sibling(weights, ".state.next.part").text);
}

bool checkpoint_files_save(const char *weights, const Network *net, const float *params, RunState state, Error *err)
{
    SiblingPath next_weights = sibling(weights, ".weights.next"), next_state = sibling(weights, ".state.next");
    FileChecksum sum = {};
    bool ok = weights_save(net, params, state.progress.seen, net->layer_count, next_weights.text, err) &&
              checksum_file(next_weights.text, &sum, err);
    state.weights_checksum = sum.crc;
    ok = ok && save_state(&state, next_state.text, err) && move_file(next_weights.text, weights, err) &&
         move_file(next_state.text, sibling(weights, ".state").text, err);
    if (!ok) checkpoint_files_recover(weights);
    return ok;
}

static bool read_state(const char *path, const char *weights, Arena *arena, RunState *state, Error *err)
{
    char *bytes;
    size_t size;
    FileChecksum sum;
    if (!file_read(path, MAX_STATE_BYTES, arena, &bytes, &size, err) ||
        !state_decode(bytes, size, text_show(path).text, state, err) || !checksum_file(weights, &sum, err))
        return false;
    return state->weights_checksum == sum.crc ||
           fail(err, "%s does not match %s: it belongs to other weights, of iteration %d, or these have been damaged",
                text_show(path).text, text_show(weights).text, state->progress.iteration);
}

bool checkpoint_files_read_state(const char *weights, Arena *arena, RunState *state, const char **path, Error *err)
{
    *path = nullptr;
    if (strcmp(path_extension(weights), ".weights") != 0) return true;
    SiblingPath own = sibling(weights, ".state"), next = sibling(weights, ".state.next");
    Error ignored = {};
    bool cut_off = file_exists(next.text) && read_state(next.text, weights, arena, state, &ignored);
    if (!cut_off && !file_exists(own.text)) return true;
    if (!cut_off && !read_state(own.text, weights, arena, state, err))
        return fail(err, "  resume from another checkpoint, or remove %s to go on from the weights alone",
                    text_show(own.text).text);
    *path = arena_printf(arena, err, "%s", cut_off ? next.text : own.text);
    return *path != nullptr;
}
