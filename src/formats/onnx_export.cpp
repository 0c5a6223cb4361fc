#include "formats/onnx_export.h"

#include "base/file.h"
#include "base/text.h"
#include "layers/onnx.h"

constexpr int METADATA_VERSION = 2;  // the first had only `names` and `resize`

static bool check_layers(const Network *net, Error *err)
{
    for (const Layer *l = net->layers; l < net->layers + net->layer_count; l++) {
        if (!l->kind->to_onnx) layer_fail(l, err, "this kind of layer cannot be exported to ONNX");
        for (int i = 0; i < l->input_count; i++)
            if (l->inputs[i] != NETWORK_INPUT && net->layers[l->inputs[i]].head)
                layer_fail(l, err, "reads layer %s, a head, whose output ONNX gets only as boxes",
                           layer_input_name(l, i));
    }
    return !failed(err);
}

static void add_layers(Onnx *g, const Network *net)
{
    OnnxTensor *outputs = ARENA_NEW(&g->arena, OnnxTensor, net->layer_count, g->err);
    for (const Layer *l = net->layers; l < net->layers + net->layer_count && !failed(g->err); l++) {
        OnnxTensor inputs[MAX_INPUTS];
        for (int i = 0; i < l->input_count; i++)
            inputs[i] = l->inputs[i] == NETWORK_INPUT ? g->image : outputs[l->inputs[i]];
        g->layer = l->index;
        outputs[l->index] = {l->kind->to_onnx(l, inputs, g), l->out};
    }
}

static void add_graph(Onnx *g, const Network *net)
{
    g->layout = &net->layout;
    g->params = net->params;
    g->boxes = ARENA_NEW(&g->arena, OnnxValue, net->head_count, g->err);
    g->scores = ARENA_NEW(&g->arena, OnnxValue, net->head_count, g->err);
    Shape in = {net->settings.height, net->settings.width, net->settings.channels};
    g->image = {onnx_model_input(g, "images", {ONNX_BATCH, in.c, in.h, in.w}, "RGB or grey, from 0 to 1"), in};
    add_layers(g, net);
    if (failed(g->err)) return;
    onnx_model_output(g, "boxes", onnx_concat(g, g->boxes, g->head_count, 1), {ONNX_BATCH, g->preds, 4},
                      "centre x, centre y, width and height, as fractions of the input");
    onnx_model_output(g, "scores", onnx_concat(g, g->scores, g->head_count, 1), {ONNX_BATCH, g->preds, net->classes},
                      "for each box and class, before any threshold or non-maximum suppression");
    onnx_end_graph(g, "detector");
}

static PRINTF_LIKE(3) void add_metadata(Onnx *g, const char *key, const char *format, ...)
{
    char text[64] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    const char *value = text;
    onnx_metadata(g, key, &value, 1);
}

// What `detector test` does before and after the network.
static void describe_processing(Onnx *g, const Network *net)
{
    const Settings *s = &net->settings;
    Interpolation interpolation = s->augmentation.interpolation;
    add_metadata(g, "metadata_version", "%d", METADATA_VERSION);
    add_metadata(g, "channels", "%d", s->channels);
    add_metadata(g, "pixel_range", "%d,%d", s->pixel_range.low, s->pixel_range.high ? s->pixel_range.high : UINT16_MAX);
    add_metadata(g, "resize", "%s", s->augmentation.letter_box ? "letter_box" : "stretch");
    add_metadata(g, "interpolation", "%s", INTERPOLATION_NAMES[interpolation]);
    add_metadata(g, "letter_box_fill", "%g", letterbox_fill(interpolation));
    add_metadata(g, "nms", "%s", net->nms.distance_power == 0 ? "iou" : "diou");
    if (net->nms.distance_power != 0) add_metadata(g, "nms_beta", "%g", net->nms.distance_power);
    add_metadata(g, "nms_threshold", "%g", NMS_THRESHOLD);
}

bool export_onnx(const Network *net, const char *const *names, const char *path, Error *err)
{
    if (!check_layers(net, err)) return false;
    Onnx g;
    onnx_begin(&g, err);
    add_graph(&g, net);
    onnx_metadata(&g, "names", names, net->classes);
    describe_processing(&g, net);
    bool ok = !failed(err) && file_write(path, g.proto.data, g.proto.size, err);
    onnx_free(&g);
    return ok;
}
