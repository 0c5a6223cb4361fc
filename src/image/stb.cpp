// stb's image readers and writers, compiled into code.
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition) ((void)0)  // a damaged file must not end the process
#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

// The JPEG writer shifts bits out of a signed integer, which is defined only with wrapping.
#ifndef __clang__
#pragma GCC optimize("wrapv")
#endif
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

// The only PNGs written are charts, whose flat colours gain little from filters; trying them takes 40% of the time.
[[maybe_unused]] static const int png_filter = stbi_write_force_png_filter = 0;
