#include <stb/stb_image_write.h>

#include "base/file.h"
#include "image/image.h"

constexpr int JPEG_QUALITY = 92;  // above 90 stb keeps colour at full resolution, and thin lines with it

// The stream remembers a failed write, and atomic_commit reports it.
static void write_bytes(void *stream, void *data, int size)
{
    fwrite(data, 1, size, (FILE *)stream);
}

bool image_write_jpeg(FILE *stream, const Image *image, int quality)
{
    return stbi_write_jpg_to_func(write_bytes, stream, image->w, image->h, image->c, image->pixels, quality);
}

bool image_save(const char *path, const Image *image, Error *err)
{
    bool png = path_has_extension(path, {".png"});
    if (!png && !path_has_extension(path, {".jpg", ".jpeg"}))
        return fail(err, "%s: cannot write an image in this format; end the name with .jpg or .png", path);
    int w = image->w, h = image->h, c = image->c;
    return file_save(path, err, [&](FILE *out) {
        if (!(png ? stbi_write_png_to_func(write_bytes, out, w, h, c, image->pixels, w * c)
                  : image_write_jpeg(out, image, JPEG_QUALITY)))
            fail_as(err, ERROR_MEMORY, "%s: out of host memory while encoding %d x %d pixels", path, w, h);
    });
}
