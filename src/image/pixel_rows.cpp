#include "image/pixel_rows.h"

bool rows_view(Rows rows, int channels, Image *view)
{
    *view = {rows.w, rows.h, channels, (uint8_t *)rows.pixels};
    return rows.order == (channels == 1 ? PIXELS_GREY : PIXELS_RGB) && rows.stride == (size_t)rows.w * channels;
}

bool rows_copy(Rows rows, int channels, Image *image, Error *err)
{
    if (!image->pixels || image->w != rows.w || image->h != rows.h || image->c != channels) {
        image_free(image);
        if (!image_allocate(rows.w, rows.h, channels, image, err)) return false;
    }
    int step = pixel_bytes(rows.order), green = step / 2;
    int red = rows.order == PIXELS_BGR ? 2 : 0, blue = rows.order == PIXELS_RGB ? 2 : 0;
    uint8_t *to = image->pixels;
    for (int y = 0; y < rows.h; y++) {
        const uint8_t *from = rows.pixels + y * rows.stride;
        for (int x = 0; x < rows.w; x++, from += step, to += channels) {
            const uint8_t rgb[3] = {from[red], from[green], from[blue]};
            put_color(to, channels, rgb);
        }
    }
    return true;
}
