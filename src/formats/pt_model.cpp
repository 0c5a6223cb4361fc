#include "formats/pt_model.h"

#include <inttypes.h>
#include <string.h>

#include <algorithm>

#include "base/text.h"
#include "formats/pt_cfg.h"
#include "formats/pt_verify.h"

constexpr int MAX_NAME_BYTES = 1024;

static bool build_network(const char *path, const char *cfg_text, Network *net, Error *err)
{
    Error cause = {};
    if (network_read_text(net, path, cfg_text, false, &cause)) return true;
    fail(err, "%s: its network is not supported, since the cfg that describes it is refused:", path);
    return fail_with(err, &cause);
}

// ---------------------------------------------------------------- tensors

// `group` is "_parameters" or "_buffers". The tensors' names start with `prefix`.
static bool add_tensors(PtFile *file, const Module *m, const char *group, const char *prefix, TensorSource *source,
                        Error *err)
{
    const Pickle *dict = module_get(m, group);
    if (pickle_length(dict) > PT_MAX_MODULE_TENSORS)
        return fail(err, "%s: %s has more than the limit of %d tensors", file->path, m->path, PT_MAX_MODULE_TENSORS);
    for (int i = 0; pickle_is(dict, PICKLE_DICT) && i < dict->count; i += 2) {
        const char *key = pickle_text(dict->items[i]);
        const Pickle *value = dict->items[i + 1];
        if (value->kind == PICKLE_NONE || strcmp(key, "num_batches_tracked") == 0) continue;
        const char *name = arena_printf(&file->arena, err, "%s.%.64s", prefix, key);
        source->tensors = ARENA_GROW(&file->arena, NamedTensor, source->tensors, source->count, err);
        if (!name || !source->tensors || !pt_file_tensor(file, value, name, &source->tensors[source->count++], err))
            return false;
    }
    return true;
}

// PyTorch's state dict, less the constants of DFL. A fused Conv has NAME.weight and NAME.bias, as our layers without
// batch norm do.
static bool gather_tensors(PtFile *file, const Module *m, const char *prefix, TensorSource *source, Error *err)
{
    if (module_is(m, "DFL")) return true;
    bool ok = add_tensors(file, m, "_parameters", prefix, source, err) &&
              add_tensors(file, m, "_buffers", prefix, source, err);
    bool fused = module_at(m, "conv") && !module_at(m, "bn");
    for (const Module *child = m->children; ok && child < m->children + m->child_count; child++)
        ok = gather_tensors(file, child, fused ? m->path : child->path, source, err);
    return ok;
}

// ---------------------------------------------------------------- the names of the classes

// A .names file has one on each line, so line breaks and other control characters become blanks. YAML makes numbers of
// names that look like them.
static const char *class_name(const Pickle *value, int id, Arena *arena, Error *err)
{
    if (pickle_is(value, PICKLE_INT)) return arena_printf(arena, err, "%" PRId64, value->integer);
    if (pickle_is(value, PICKLE_FLOAT)) return arena_printf(arena, err, "%g", value->real);
    char *name = arena_strdup(arena, pickle_text(value), err);
    if (!name) return nullptr;
    std::replace_if(
        name, name + strlen(name), [](unsigned char c) { return c < ' '; }, ' ');
    name = text_trim(name);
    return *name ? name : arena_printf(arena, err, "%d", id);
}

// They are a list, or a dict from the classes' numbers. Without any, the numbers serve.
static const char **read_names(const PtFile *file, const Pickle *given, Network *net, Error *err)
{
    const char **names = ARENA_NEW(&net->arena, const char *, net->classes, err);
    if (!names) return nullptr;
    if (given && pickle_length(given) != net->classes)
        return fail(err, "%s has %d names for %d classes", file->path, pickle_length(given), net->classes), nullptr;
    for (int i = 0, item = 0; i < net->classes; i++, item += 2) {
        bool keyed = pickle_is(given, PICKLE_DICT);
        const Pickle *value = keyed ? given->items[item + 1] : pickle_item(given, i);
        int id = keyed ? pickle_natural(given->items[item]) : i;
        if (id < 0 && keyed) text_int(pickle_text(given->items[item]), &id);
        if (id < 0 || id >= net->classes || names[id])
            return fail(err, "%s: its names are not numbered from 0 to %d", file->path, net->classes - 1), nullptr;
        if (strnlen(pickle_text(value), MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
            return fail(err, "%s: the name of class %d passes the limit of %d bytes", file->path, id, MAX_NAME_BYTES),
                   nullptr;
        if (!(names[id] = class_name(value, id, &net->arena, err))) return nullptr;
    }
    return names;
}

static bool read_model(PtFile *file, Network *net, PtModel *model, Error *err)
{
    const Module *network = modules_read(file, err);
    const char *cfg_text = network ? pt_cfg_text(file, network, err) : nullptr;
    TensorSource source = {file->path, nullptr, 0};
    return cfg_text && build_network(file->path, cfg_text, net, err) && pt_verify(file, network, net, err) &&
           (model->names = read_names(file, module_get(network, "names"), net, err)) &&
           (model->cfg_text = arena_strdup(&net->arena, cfg_text, err)) &&
           gather_tensors(file, network, "", &source, err) && tensor_source_load(net, &source, err);
}

bool pt_model_read(const char *path, Network *net, PtModel *model, Error *err)
{
    *net = {};
    *model = {};
    PtFile file;
    bool ok = pt_file_open(&file, path, err) && read_model(&file, net, model, err);
    pt_file_close(&file);
    return ok;
}
