#include "formats/onnx_export.h"

#include "cli/commands.h"
#include "cli/model.h"
#include "formats/weights.h"

static bool need_detector(const Network *net, Error *err)
{
    if (net->classifies) return fail(err, "%s is a classifier, and only detectors can be exported", net->cfg);
    return network_need_detector(net, err);
}

bool run_export(const Arguments *arguments, Error *err)
{
    const char *cfg = arguments->operands[0], *weights = arguments->operands[1], *out = arguments->operands[2];
    Model model = {};
    Network *net = &model.net;
    bool ok = network_read(net, cfg, false, err) && need_detector(net, err) &&
              weights_load(net, weights, WEIGHTS_ALL, err) &&
              model_find_names(&model, arguments->names, weights, err) && export_onnx(net, model.names, out, err);
    if (ok)
        note("Wrote %s, for images of %d x %d and %d class%s", out, net->settings.width, net->settings.height,
             net->classes, net->classes == 1 ? "" : "es");
    model_close(&model);
    return ok;
}
