// Text in the machine's own fonts, for letters beyond ASCII. Any number of threads may call it at once.
#pragma once

#include "image/image.h"

// A line of UTF-8 as a grey image of its ink, `height` pixels high. A letter that no font has shows as '?', as do
// those of scripts that run from right to left or need shaping. False if that leaves only ASCII, or without memory.
bool font_render(const char *text, int height, Image *ink);
