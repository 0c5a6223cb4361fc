// What the rest of the program may know of an [anchor_free] layer.
#pragma once

#include "heads/anchor_free/branches.h"
#include "layers/layer.h"

// Null for a layer of another kind.
const AnchorFree *anchor_free_of(const Layer *l);
