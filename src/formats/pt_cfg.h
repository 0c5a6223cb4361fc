// From a checkpoint's modules to the text of a cfg, with one section for each of its layers.
#pragma once

#include "formats/pt_modules.h"

// A section is written from the first of its modules that shows each key, so pt_verify must follow. Null after an
// error.
const char *pt_cfg_text(PtFile *file, const Module *network, Error *err);
