// The end of an ONNX graph: from the heads' boxes and scores to the outputs of a layout.
#pragma once

#include "formats/onnx_options.h"
#include "layers/onnx.h"
#include "net/network.h"

// The first dimension of the input and the outputs. Code for Ultralytics' layout expects 1 of a model of fixed size.
inline int64_t onnx_batch(const ExportOptions *options)
{
    return options->layout == LAYOUT_YOLO && !options->dynamic ? 1 : ONNX_BATCH;
}

void onnx_add_outputs(Onnx *g, const Network *net, const ExportOptions *options);
