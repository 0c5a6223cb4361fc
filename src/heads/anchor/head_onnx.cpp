#include "heads/anchor/head_onnx.h"

static int64_t pred_count(const Layer *head)
{
    return (int64_t)head->out.h * head->out.w * head->head->anchors;
}

OnnxValue onnx_preds(Onnx *g, const Layer *head, OnnxValue x)
{
    OnnxValue cells = onnx_node(g, "Transpose", {x}, {onnx_with_ints("perm", {0, 2, 3, 1})});
    return onnx_reshape(g, cells, {ONNX_BATCH, pred_count(head), head->out.c / head->head->anchors});
}

OnnxValue onnx_entries(Onnx *g, OnnxValue preds, int first, int count)
{
    return onnx_slice(g, preds, 2, first, count);
}

// box = (centre, size) * factors + offsets, with four of each for every prediction.
void onnx_detections(Onnx *g, const Layer *head, const OnnxPredictions &preds, const Anchor *anchors)
{
    int64_t count = pred_count(head);
    Box *factors = ARENA_NEW(&g->arena, Box, count, g->err), *offsets = ARENA_NEW(&g->arena, Box, count, g->err);
    if (!factors || !offsets) return;
    float columns = (float)head->out.w, rows = (float)head->out.h;
    for (int64_t i = 0; i < count; i++) {
        int64_t cell = i / head->head->anchors, row = cell / head->out.w, column = cell % head->out.w;
        Anchor anchor = anchors[i % head->head->anchors];
        factors[i] = {1 / columns, 1 / rows, anchor.w, anchor.h};
        offsets[i] = {(float)column / columns, (float)row / rows, 0, 0};
    }
    const OnnxValue parts[] = {preds.center, preds.size};
    OnnxValue scaled = onnx_node(g, "Mul", {onnx_concat(g, parts, 2, 2), onnx_floats(g, &factors->x, {1, count, 4})});
    g->boxes[g->head_count] = onnx_node(g, "Add", {scaled, onnx_floats(g, &offsets->x, {1, count, 4})});
    g->scores[g->head_count++] = onnx_node(g, "Mul", {preds.classes, preds.objectness});
    g->preds += count;
}
