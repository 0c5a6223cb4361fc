#include "net/export.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "data/datafile.h"
#include "net/weights.h"

// From -names, or else from X.names beside X.cfg, which is where `detector init` puts them.
static bool read_names(Network *net, const char *given, const char ***names, Error *err)
{
    const char *beside =
        arena_printf(&net->arena, err, "%.*s.names", (int)(path_extension(net->cfg) - net->cfg), net->cfg);
    if (!beside) return false;
    if (given && !file_exists(given)) return fail(err, "-names %s: there is no such file", text_show(given).text);
    DataFile data = {};
    data.path = net->cfg;
    data.names.value = given ? given : file_exists(beside) ? beside : nullptr;
    if (!data.names.value)
        warn("there is no %s, so the classes are named by their numbers; give -names FILE", text_show(beside).text);
    return names_read(&data, {net->classes, net->cfg, net->classes_line}, &net->arena, names, err);
}

static bool need_detector(const Network *net, Error *err)
{
    if (net->classifies) return fail(err, "%s is a classifier, and only detectors can be exported", net->cfg);
    return network_need_detector(net, err);
}

bool run_export(const Arguments *arguments, Error *err)
{
    const char *cfg = arguments->operands[0], *weights = arguments->operands[1], *out = arguments->operands[2];
    Network net = {};
    const char **names = nullptr;
    bool ok = network_read(&net, cfg, false, err) && need_detector(&net, err) &&
              weights_load(&net, weights, WEIGHTS_ALL, err) && read_names(&net, arguments->names, &names, err) &&
              export_onnx(&net, names, out, err);
    if (ok)
        note("Wrote %s, for images of %d x %d and %d class%s", out, net.settings.width, net.settings.height,
             net.classes, net.classes == 1 ? "" : "es");
    network_free(&net);
    return ok;
}
