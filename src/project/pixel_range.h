// The values that a data set's 16-bit images use.
#pragma once

#include "base/thread_pool.h"
#include "project/cfg_editor.h"
#include "project/collection.h"

// Sets `pixel_range` if there are such images, unless the model has one. Unreadable ones are left to the check.
bool adapt_pixel_range(CfgEditor *editor, const Collection *c, Pool *pool);
