#include "api/messages.h"
#include "api/options.h"
#include "base/c_locale.h"
#include "base/path.h"
#include "base/text.h"
#include "model/model.h"

static_assert((int)DARKNET_LAYOUT_DARKNET == LAYOUT_DARKNET && (int)DARKNET_LAYOUT_YOLO == LAYOUT_YOLO,
              "the layouts are passed on as they are");

int darknet_export(const char *cfg, const char *weights, const char *path, const darknet_export_options *given)
{
    CLocale locale;
    Error err = {};
    darknet_export_options o = options_copy(given, &err);
    check_model(cfg, weights, &err);
    if (check_path("output", path, &err) && !path_has_extension(path, {".onnx"}))
        fail(&err, "%s: the output's name must end in .onnx", text_show(path).text);
    options_size(o, &err);
    CHECK_RANGE(o, layout, 0, DARKNET_LAYOUT_YOLO, &err);
    CHECK_RANGE(o, thresh, 0, 1, &err);
    ExportOptions options = {(ExportLayout)o.layout, o.dynamic != 0, o.half != 0, o.nms != 0,
                             o.thresh ? o.thresh : 0.25f};
    ModelRequest request = {nullptr, cfg, weights, o.names, false, false, o.width, o.height};
    if (!failed(&err)) model_export(&request, &options, path, &err);
    return error_keep(&err);
}
