// A failed `init` removes its files, so its errors must name the user's.
#pragma once

#include "init/collection.h"
#include "init/init.h"

// In the collection's errors, replaces each file in the folder `out` by what it was made from. They must still exist.
void cite_sources(Collection *c, const InitOptions *options, const char *out);
