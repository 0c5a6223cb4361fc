// A .weights file is a header and then the arrays of ParamLayout in order, as little-endian float32 without padding.
// It holds no shapes, so its size is the only evidence of which cfg it was made for.
#include "formats/weights.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/weights_check.h"

struct Header {
    int32_t major, minor, revision;
};

constexpr Header OUR_VERSION = {0, 2, 5};
constexpr int BUFFER_VALUES = 16384;

static size_t stored_bytes(const Param *p)
{
    return p->role == PARAM_CONSTANTS ? 0 : param_values(p) * sizeof(float);
}

static size_t bytes_before_layer(const Network *net, int layer)
{
    size_t bytes = 0;
    for (int i = 0; i < net->layout.count && net->layout.params[i].layer < layer; i++)
        bytes += stored_bytes(&net->layout.params[i]);
    return bytes;
}

// The first layer whose arrays do not all lie within `bytes`.
static int first_missing_layer(const Network *net, size_t bytes)
{
    size_t end = 0;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++)
        if ((end += stored_bytes(p)) > bytes) return p->layer;
    return net->layer_count;
}

static size_t bytes_per_class(const Network *net, const Param *p)
{
    return class_filters(net, p) ? stored_bytes(p) / p->filters * class_filters(net, p)->class_groups : 0;
}

// The number of classes with which this cfg would have `bytes` of arrays, or 0.
static int fitting_classes(const Network *net, size_t bytes)
{
    int64_t per_class = 0, surplus = (int64_t)bytes - (int64_t)bytes_before_layer(net, net->layer_count);
    for (int i = 0; i < net->layout.count; i++) per_class += (int64_t)bytes_per_class(net, &net->layout.params[i]);
    int64_t classes = per_class && surplus % per_class == 0 ? net->classes + surplus / per_class : 0;
    return classes >= 1 && classes <= MAX_CLASSES ? (int)classes : 0;
}

// What to take from a file.
struct Extent {
    int layers;
    int classes;  // the file's; where it differs from the cfg's, the convolutions before the heads are passed over
};

static int first_class_layer(const Network *net)
{
    const Param *params = net->layout.params, *end = params + net->layout.count;
    const Param *first = std::find_if(params, end, [=](const Param &p) { return class_filters(net, &p) != nullptr; });
    return first < end ? first->layer : net->layer_count;
}

static bool find_extent(const Network *net, const char *path, size_t header, size_t bytes, WeightsNeed need,
                        Extent *extent, Error *err)
{
    size_t expected = bytes_before_layer(net, net->layer_count);
    int missing = first_missing_layer(net, bytes), classes = fitting_classes(net, bytes);
    int held = network_sections_in(net, missing);
    bool between_layers = bytes == bytes_before_layer(net, network_layers_before(net, held));  // not within a block
    *extent = {missing, net->classes};
    if (bytes == expected) return true;
    if (need == WEIGHTS_WHOLE_LAYERS && (classes || bytes < expected)) {
        if (classes && !between_layers) extent->layers = min_int(missing, first_class_layer(net));
        return true;
    }
    if (need == WEIGHTS_SOME && between_layers) {
        if (bytes == 0)
            warn("%s holds no layer; all start from random weights", path);
        else
            note("%s holds layers 0 to %d; the other %d start from random weights", path, held - 1,
                 network_sections_in(net, net->layer_count) - held);
        return true;
    }
    if (need == WEIGHTS_SOME && classes) {
        warn("%s was made for %d classes and %s has %d; the convolutions before the heads start from random weights",
             path, classes, net->cfg, net->classes);
        *extent = {net->layer_count, classes};
        return true;
    }
    fail(err, "%s has %zu bytes, but %s needs %zu", path, header + bytes, net->cfg, header + expected);
    if (classes)
        return fail(err, "  that size fits this cfg with classes=%d, not the %d of line %d", classes, net->classes,
                    net->classes_line);
    if (bytes > expected)
        return fail(err, "  it was made for another cfg; with that cfg, `darknet partial` cuts out its first layers");
    if (between_layers)
        return fail(err,
                    "  it ends before layer %s; such a file can start a training run, but detecting needs all layers",
                    net->layers[missing].name);
    return fail(err, "  it ends within layer %s: it is cut short, or was made for another cfg",
                net->layers[missing].name);
}

static const char *likely_content(const Header &h)
{
    static const char *const KINDS[][2] = {
        {"DNSTATE", "it is a checkpoint's state; name the .weights file beside it, and both are read"},
        {"PK\3\4", "it is a zip archive, as PyTorch's .pt files are; unpack an archive, or let the name end in .pt"},
        {"version http", "it is a pointer of Git LFS; run `git lfs pull`"},
    };
    for (const auto &[start, advice] : KINDS)
        if (strncmp((const char *)&h, start, strlen(start)) == 0) return advice;
    return "it does not start with a version number; if it was downloaded, see whether it is an error page";
}

// A header of zeros would pass for version 0.0.0.
static bool starts_blank(FILE *file)
{
    static const char ZEROS[64] = {};
    char start[sizeof ZEROS];
    bool blank = fread(start, sizeof start, 1, file) == 1 && memcmp(start, ZEROS, sizeof start) == 0;
    rewind(file);
    return blank;
}

// `transposed` is how the oldest files hold the weights of connected layers.
static bool read_header(FILE *file, const char *path, uint64_t *seen, bool *transposed, Error *err)
{
    Header h = {};
    *seen = 0;
    bool read = fread(&h, sizeof h, 1, file) == 1;
    if (read &&
        (h.major < 0 || h.minor < 0 || h.revision < 0 || h.revision > 100000 || h.major > 100000 || h.minor > 100000))
        return fail(err, "%s is not a .weights file: %s", path, likely_content(h));
    *transposed = h.major > 1000 || h.minor > 1000;
    bool wide = read && 10 * h.major + h.minor >= 2 && !*transposed;
    if (read && fread(seen, wide ? 8 : 4, 1, file) == 1) return true;
    return fail(err, "%s is cut short: it ends within the header of a .weights file", path);
}

static bool read_array(FILE *file, const char *path, const Param *p, bool flipped, float *params, ArraySurvey *survey,
                       Error *err)
{
    float buffer[BUFFER_VALUES];
    size_t left = param_values(p), next = 0, filled = 0;
    bool complete = true;
    param_walk(p, flipped, [&](size_t position) {
        if (next == filled) {
            filled = left < BUFFER_VALUES ? left : BUFFER_VALUES;
            if (fread(buffer, sizeof(float), filled, file) != filled)
                complete = false, memset(buffer, 0, sizeof buffer);
            survey_add(survey, buffer, filled);
            left -= filled;
            next = 0;
        }
        params[position] = buffer[next++];
    });
    return complete || fail(err, "%s: reading failed in %s", path, p->name);
}

static bool read_arrays(Network *net, FILE *file, const char *path, off_t size, Extent extent, bool transposed,
                        Error *err)
{
    ArraySurvey survey = {};
    for (int i = 0; i < net->layout.count && net->layout.params[i].layer < extent.layers; i++) {
        const Param *p = &net->layout.params[i];
        if (!stored_bytes(p)) continue;
        if (extent.classes != net->classes && class_filters(net, p)) {
            fseek(file, (long)stored_bytes(p) + (long)bytes_per_class(net, p) * (extent.classes - net->classes),
                  SEEK_CUR);
            continue;
        }
        survey_begin(&survey, p);
        if (!read_array(file, path, p, p->flipped || (p->connected && transposed), net->params, &survey, err) ||
            !survey_check(&survey, net, path, ftell(file) == size, err))
            return false;
    }
    return true;
}

static bool read_file(Network *net, FILE *file, const char *path, WeightsNeed need, Error *err)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
        return fail(err, "%s is not a .weights file, nor any plain file", path);
    if (starts_blank(file)) return fail(err, "%s starts with zeros, %s", path, UNFINISHED_ADVICE);
    bool transposed = false;
    if (!read_header(file, path, &net->seen, &transposed, err)) return false;
    size_t header = (size_t)ftell(file);
    Extent extent;
    if (!find_extent(net, path, header, status.st_size - header, need, &extent, err) ||
        !network_allocate_params(net, err) || !read_arrays(net, file, path, status.st_size, extent, transposed, err))
        return false;
    net->layers_loaded = extent.layers;
    net->heads_loaded = extent.layers == net->layer_count && extent.classes == net->classes;
    return true;
}

bool weights_load(Network *net, const char *path, WeightsNeed need, Error *err)
{
    FILE *file = fopen(path, "rb");
    if (int code = errno; !file)
        return fail_as(err, errno_kind(code), "cannot open the weights %s: %s", text_show(path).text, strerror(code));
    bool ok = read_file(net, file, text_show(path).text, need, err);
    fclose(file);
    return ok;
}

// Returns whether all values are finite.
static bool write_array(FILE *file, const Param *p, const float *params)
{
    float buffer[BUFFER_VALUES];
    size_t filled = 0;
    bool finite = true;
    param_walk(p, p->flipped, [&](size_t position) {
        finite &= isfinite(params[position]);
        buffer[filled++] = params[position];
        if (filled == BUFFER_VALUES) fwrite(buffer, sizeof(float), filled, file), filled = 0;
    });
    fwrite(buffer, sizeof(float), filled, file);
    return finite;
}

bool weights_save(const Network *net, const float *params, uint64_t seen, int layers, const char *path, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fwrite(&OUR_VERSION, sizeof OUR_VERSION, 1, file.stream);
    fwrite(&seen, sizeof seen, 1, file.stream);
    for (int i = 0; i < net->layout.count && net->layout.params[i].layer < layers; i++) {
        const Param *p = &net->layout.params[i];
        if (!stored_bytes(p) || write_array(file.stream, p, params)) continue;
        atomic_abandon(&file);
        return fail(err, "%s was not written: layer %s holds NaN or infinite values", path, net->layers[p->layer].name);
    }
    return atomic_commit(&file, err);
}
