// What an ONNX file says of itself, so that a program needs nothing else to use it.
#pragma once

#include "formats/onnx_options.h"
#include "layers/onnx.h"
#include "net/network.h"

void onnx_add_metadata(Onnx *g, const Network *net, const char *const *names, const ExportOptions *options);
