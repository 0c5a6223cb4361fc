// Text in the machine's sans-serif font, which fontconfig finds and FreeType draws. Any thread may call this.
#pragma once

#include "image/image_buffer.h"

// Draws a line of UTF-8 that is `height` pixels high, and returns its width. A null `image` only measures. A letter
// that no font has shows as '?', as do those of scripts that run from right to left or need shaping. On a machine
// without any font nothing is drawn, and the first call says so.
int font_draw(Image *image, int left, int top, int height, const char *text, const uint8_t rgb[3]);
