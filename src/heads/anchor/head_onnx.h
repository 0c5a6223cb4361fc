// What the heads that detect have in common in an ONNX graph.
#pragma once

#include "heads/slot.h"
#include "layers/onnx.h"

// A head's input as [images][slots][entries], with the slots in the order of slot.h.
OnnxValue onnx_slots(Onnx *g, const Layer *head, OnnxValue x);
OnnxValue onnx_entries(Onnx *g, OnnxValue slots, int first, int count);

// What a head makes of each slot.
struct OnnxSlots {
    OnnxValue centre;  // x and y within the cell
    OnnxValue size;    // w and h as multiples of the anchor
    OnnxValue objectness, classes;
};

// Adds the head's boxes and scores to the model's. `anchors` are those of a cell, as fractions of the image.
// The head itself has no output: its `to_onnx` returns null.
void onnx_detections(Onnx *g, const Layer *head, const OnnxSlots &slots, const Anchor *anchors);
