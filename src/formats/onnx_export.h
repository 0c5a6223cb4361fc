// A detector as an ONNX file; docs/export.md describes its input, outputs and metadata.
#pragma once

#include "formats/onnx_options.h"
#include "net/network.h"

// The network has its parameters, and `names` one name per class. The file is replaced atomically.
bool export_onnx(const Network *net, const char *const *names, ExportOptions options, const char *path, Error *err);
