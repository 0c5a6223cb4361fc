// The table of layer kinds.
#pragma once

#include "layers/layer.h"

bool is_net_section(const Section *s);

// The kind that a section's name stands for. Null, with an error that helps, for any other name.
const LayerKind *layer_kind(Section *s);
