// What the heads that detect have in common in an ONNX graph.
#pragma once

#include "heads/prediction.h"
#include "layers/onnx.h"

// A head's input as [images][predictions][entries], with the predictions in the order of prediction.h.
OnnxValue onnx_preds(Onnx *g, const Layer *head, OnnxValue x);
OnnxValue onnx_entries(Onnx *g, OnnxValue preds, int first, int count);

// What a head makes of each prediction.
struct OnnxPredictions {
    OnnxValue center;  // x and y within the cell
    OnnxValue size;    // w and h as multiples of the anchor
    OnnxValue objectness, classes;
};

// Adds the head's boxes and scores to the model's. `anchors` are those of a cell, as fractions of the image.
// The head itself has no output: its `to_onnx` returns null.
void onnx_detections(Onnx *g, const Layer *head, const OnnxPredictions &preds, const Anchor *anchors);
