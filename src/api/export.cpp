#include "api/messages.h"
#include "api/options.h"
#include "base/path.h"
#include "base/text.h"
#include "model/model.h"

int darknet_export(const char *cfg, const char *weights, const char *path, const darknet_export_options *given)
{
    Error err = {};
    darknet_export_options o = options_copy(given, &err);
    check_model(cfg, weights, &err);
    if (check_path("output", path, &err) && !path_has_extension(path, {".onnx"}))
        fail(&err, "%s: the output's name must end in .onnx", text_show(path).text);
    ModelRequest request = {nullptr, cfg, weights, o.names, false, false};
    if (!failed(&err)) model_export(&request, path, &err);
    return error_keep(&err);
}
