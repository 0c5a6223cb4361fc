// Weights from a .weights file, or from an Ultralytics checkpoint whose tensors find their places by name.
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "formats/pt_model.h"
#include "model/model.h"

bool model_is_pt(const char *path)
{
    return path && path_has_extension(path, {".pt"});
}

bool model_read_pt(Model *model, const char *path, Error *err)
{
    PtModel pt;
    if (!pt_model_read(path, &model->net, &pt, err)) return false;
    model->file = model->net.cfg;
    model->pt_names = pt.names;
    note("The weights of %s keep their licence: %s", text_show(path).text, model->net.settings.license);
    return true;
}

static const Param *find_alike(const ParamLayout *layout, const Param *wanted)
{
    const Param *begin = layout->params, *end = begin + layout->count;
    const Param *p = std::find_if(begin, end, [=](const Param &own) { return strcmp(own.name, wanted->name) == 0; });
    return p < end && p->filters == wanted->filters && p->channels == wanted->channels && p->taps == wanted->taps
               ? p
               : nullptr;
}

// Returns the first array that `from` lacks, or null.
static const Param *copy_by_name(const Network *from, Network *net, int *copied, int *count)
{
    const Param *missing = nullptr;
    for (const Param *to = net->layout.params; to < net->layout.params + net->layout.count; to++) {
        if (to->role == PARAM_CONSTANTS) continue;
        const Param *p = find_alike(&from->layout, to);
        ++*count;
        *copied += p != nullptr;
        if (!p && !missing) missing = to;
        for (int filter = 0; p && filter < to->filters; filter++)
            for (int tap = 0; tap < to->taps; tap++)
                std::copy_n(&from->params[param_position(p, filter, 0, tap)], to->channels,
                            &net->params[param_position(to, filter, 0, tap)]);
    }
    return missing;
}

static bool take_tensors(Model *model, const Model *pt, WeightsNeed need, Error *err)
{
    Network *net = &model->net;
    const Network *from = &pt->net;
    int copied = 0, count = 0;
    const Param *missing = copy_by_name(from, net, &copied, &count);
    if (missing && (need == WEIGHTS_ALL || missing->layer == net->layout.params->layer))
        return fail(
            err, "%s is of another model than %s: it has no tensor %s of that shape; name the .pt alone, without a cfg",
            text_show(from->cfg).text, text_show(net->cfg).text, missing->name);
    if (need == WEIGHTS_ALL && count != from->layout.count)
        return fail(err, "%s has %d tensors, and %s has a place for only %d; name the .pt alone, without a cfg",
                    text_show(from->cfg).text, from->layout.count, text_show(net->cfg).text, count);
    float epsilon = from->settings.batchnorm.epsilon;
    if (epsilon != net->settings.batchnorm.epsilon)
        return fail(err, "%s was trained with bn_epsilon=%g; write that in the [net] of %s", text_show(from->cfg).text,
                    epsilon, text_show(net->cfg).text);
    if (missing)
        note("%d of the %d tensors of %s are in %s, with the same name and shape; the first that is not is %s", copied,
             count, text_show(net->cfg).text, text_show(from->cfg).text, missing->name);
    net->seen = 0;
    net->layers_loaded = missing ? missing->layer : net->layer_count;
    net->heads_loaded = !missing;
    net->settings.license = arena_strdup(&model->arena, from->settings.license, err);
    bool same_classes = !missing && net->classes == from->classes;
    model->pt_names = same_classes ? ARENA_NEW(&model->arena, const char *, net->classes, err) : nullptr;
    for (int c = 0; model->pt_names && c < net->classes; c++)
        model->pt_names[c] = arena_strdup(&model->arena, pt->pt_names[c], err);
    return !failed(err);
}

bool model_load_weights(Model *model, const char *weights, WeightsNeed need, Error *err)
{
    if (!model_is_pt(weights)) return weights_load(&model->net, weights, need, err);
    if (file_same(weights, model->file)) return true;
    Model pt = {};
    Error own = {};
    bool ok = model_read_pt(&pt, weights, &own) && network_allocate_params(&model->net, &own) &&
              take_tensors(model, &pt, need, &own);
    model_free(&pt);
    return ok || fail_with(err, &own);
}
