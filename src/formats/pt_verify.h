// Holds a network against the modules that its cfg was written from, so that nothing is imported approximately.
#pragma once

#include "formats/pt_modules.h"

// Compares all that the tensors' names and shapes do not show: each convolution's geometry and activation, batch norm's
// epsilon, residuals, pools, attention, and the head's decoding.
bool pt_verify(PtFile *file, const Module *network, const Network *net, Error *err);
