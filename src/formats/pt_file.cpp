#include "formats/pt_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

#include "base/file.h"
#include "base/text.h"

static bool damaged(const PtFile *file, const char *part, const char *cause, Error *err)
{
    return fail(err, "%s is damaged (%s: %s); get the file again", file->path, text_show(part).text, cause);
}

// ---------------------------------------------------------------- the zip

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// Says what the file is instead, by its first bytes.
static bool fail_not_zip(const char *path, Error *err)
{
    char start[8] = "";
    FILE *stream = fopen(path, "rbe");
    if (!stream) return file_fail(path, "open", errno, err);
    bool empty = fread(start, 1, sizeof start - 1, stream) == 0;
    fclose(stream);
    if (empty || starts_with(start, "PK"))
        return fail(err, "%s is cut short or damaged, as an unfinished download or copy is; get the file again", path);
    if (starts_with(start, "\x80\x02\x8a\x0a"))
        return fail(err, "%s has the legacy format of PyTorch before 1.6, not a zip; load it and save it again", path);
    return fail(err, "%s is not a PyTorch checkpoint, which is a zip file; is this the right file?", path);
}

static bool open_zip(PtFile *file, Error *err)
{
    struct stat status;
    if (stat(file->path, &status) != 0) return file_fail(file->path, "open", errno, err);
    if (!S_ISREG(status.st_mode)) return fail(err, "%s is not a regular file, as a checkpoint must be", file->path);
    if ((size_t)status.st_size > PT_MAX_FILE_BYTES)
        return fail(err, "%s: more than %zu MiB, the limit for a checkpoint", file->path, PT_MAX_FILE_BYTES / MIB);
    if (!(file->zip = zip_open(file->path, ZIP_RDONLY, nullptr))) return fail_not_zip(file->path, err);

    zip_int64_t entries = zip_get_num_entries(file->zip, 0);
    if (entries > PT_MAX_ENTRIES)
        return fail(err, "%s has more than the limit of %d entries", file->path, PT_MAX_ENTRIES);
    const char *name = zip_get_name(file->zip, zip_name_locate(file->zip, "data.pkl", ZIP_FL_NODIR), 0);
    if (!name) return fail(err, "%s is a zip file without data.pkl, so it is not a PyTorch checkpoint", file->path);
    file->folder = arena_printf(&file->arena, err, "%.*s", (int)(path_name(name) - name), name);
    file->storages = ARENA_NEW(&file->arena, const char *, entries, err);
    return file->folder && file->storages;
}

static bool find_entry(PtFile *file, const char *subfolder, const char *name, zip_stat_t *entry)
{
    char path[1024];
    return snprintf(path, sizeof path, "%s%s%s", file->folder, subfolder, name) < (int)sizeof path &&
           zip_stat(file->zip, path, 0, entry) == 0;
}

// A NUL follows the bytes. libzip checks their CRC once it is asked for more than there are.
static const char *read_entry(PtFile *file, const zip_stat_t *entry, Error *err)
{
    char *bytes = ARENA_NEW(&file->arena, char, entry->size + 1, err), extra;
    if (!bytes) return nullptr;
    zip_file_t *stream = zip_fopen_index(file->zip, entry->index, 0);
    if (!stream) return damaged(file, entry->name, zip_strerror(file->zip), err), nullptr;
    bool whole = zip_fread(stream, bytes, entry->size) == (zip_int64_t)entry->size && zip_fread(stream, &extra, 1) == 0;
    bool explained = zip_error_code_zip(zip_file_get_error(stream)) != ZIP_ER_OK;
    if (!whole) damaged(file, entry->name, explained ? zip_file_strerror(stream) : "wrong size", err);
    zip_fclose(stream);
    return whole ? bytes : nullptr;
}

static bool check_byte_order(PtFile *file, Error *err)
{
    zip_stat_t entry;
    if (!find_entry(file, "", "byteorder", &entry) || entry.size == strlen("little")) return true;
    return fail(err, "%s was written on a big-endian machine; load it and save it again on this one", file->path);
}

bool pt_file_open(PtFile *file, const char *path, Error *err)
{
    *file = {};
    file->path = path;
    zip_stat_t entry;
    if (!open_zip(file, err) || !check_byte_order(file, err)) return false;
    if (find_entry(file, "", "constants.pkl", &entry))
        return fail(err, "%s is a TorchScript export; use the checkpoint that it was made from, such as best.pt", path);
    if (!find_entry(file, "", "data.pkl", &entry)) return damaged(file, "data.pkl", "missing", err);
    if (entry.size > PICKLE_MAX_BYTES)
        return fail(err, "%s: its pickle takes more than the limit of %zu MiB", path, PICKLE_MAX_BYTES / MIB);
    const char *bytes = read_entry(file, &entry, err);
    return bytes && (file->root = pickle_read(bytes, entry.size, path, &file->arena, err));
}

void pt_file_close(PtFile *file)
{
    if (file->zip) zip_discard(file->zip);
    arena_free(&file->arena);
    *file = {};
}

// ---------------------------------------------------------------- tensors

static bool count_bytes(const PtFile *file, size_t *total, size_t bytes, Error *err)
{
    return (*total += bytes) <= PT_MAX_TENSOR_BYTES ||
           fail(err, "%s: its network takes more than the limit of %zu MiB", file->path, PT_MAX_TENSOR_BYTES / MIB);
}

static bool read_type(const PtFile *file, const Pickle *storage_class, NamedTensor *t, Error *err)
{
    static const char *const CLASSES[] = {"torch.HalfStorage", "torch.BFloat16Storage", "torch.FloatStorage",
                                          "torch.DoubleStorage"};  // in the order of ElementType
    if (!pickle_is(storage_class, PICKLE_GLOBAL)) return damaged(file, t->name, "not a plain tensor", err);
    for (int type = 0; type < COUNT_OF(CLASSES); type++)
        if (strcmp(storage_class->text, CLASSES[type]) == 0) return t->type = (ElementType)type, true;
    return fail(err, "%s: %s lies in a %s; only floating-point weights can be read", file->path,
                text_show(t->name).text, text_show(storage_class->text).text);
}

// False unless the view lies within `available` elements and has no more than those.
static bool read_view(const Pickle *shape, const Pickle *strides, int64_t available, NamedTensor *t)
{
    int rank = pickle_length(shape);
    int64_t values = 1, last = 0;
    for (int side = 0; side < TENSOR_MAX_RANK; side++) {
        t->shape[side] = side < rank ? pickle_natural(pickle_item(shape, side)) : 1;
        t->strides[side] = side < rank ? pickle_natural(pickle_item(strides, side)) : 0;
        values *= t->shape[side];
        last += (int64_t)(t->shape[side] - 1) * t->strides[side];
        if (t->shape[side] < 1 || t->strides[side] < 0 || values > available || last >= available) return false;
    }
    return rank <= TENSOR_MAX_RANK;
}

// A parameter is a call on (tensor, ...), and a tensor one on (storage, offset, shape, strides, ...). A storage's id is
// ("storage", class, key, device, elements).
bool pt_file_tensor(PtFile *file, const Pickle *value, const char *name, NamedTensor *t, Error *err)
{
    *t = {};
    t->name = name;
    if (starts_with(pickle_class(value), "_rebuild_parameter")) value = pickle_item(value->arguments, 0);
    const Pickle *view = strcmp(pickle_class(value), "_rebuild_tensor_v2") == 0 ? value->arguments : nullptr;
    const Pickle *storage = pickle_item(view, 0);
    const Pickle *id = pickle_is(storage, PICKLE_PERSISTENT) ? storage->arguments : nullptr;
    if (!read_type(file, pickle_item(id, 1), t, err)) return false;

    int elements = pickle_natural(pickle_item(id, 4)), offset = pickle_natural(pickle_item(view, 1));
    if (elements < 0 || offset < 0 || !read_view(pickle_item(view, 2), pickle_item(view, 3), elements - offset, t))
        return damaged(file, name, "its shape does not fit its storage", err);
    size_t size = element_bytes(t->type);
    zip_stat_t entry;
    if (!find_entry(file, "data/", pickle_text(pickle_item(id, 2)), &entry) || entry.size != elements * size)
        return damaged(file, name, "its values are missing", err);

    const char **bytes = &file->storages[entry.index];
    if (!count_bytes(file, &file->view_bytes, named_tensor_values(t) * size, err)) return false;
    if (!*bytes && count_bytes(file, &file->storage_bytes, entry.size, err)) *bytes = read_entry(file, &entry, err);
    if (*bytes) t->data = *bytes + offset * size;
    return *bytes;
}
