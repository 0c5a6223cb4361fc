#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void html_text(FILE *out, const char *text)
{
    for (int bytes; *text; text += max_int(bytes, 1)) {
        bytes = text_character_bytes(text);
        if (bytes == 0 || (unsigned char)*text < ' ' || *text == 0x7f)
            fputs("&#xfffd;", out);
        else if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fwrite(text, 1, bytes, out);
    }
}

template <typename Place>
static void write_curve(FILE *out, const Plot *plot, int first, int end, const uint8_t color[3], Place place)
{
    if (first == end) return;
    fprintf(out, "<g color='#%02x%02x%02x'><polyline points='", color[0], color[1], color[2]);
    for (int i = first; i < end; i++) fprintf(out, "%.1f,%.1f ", place(i).x, place(i).y);
    fputs("'/>", out);
    for (int i = first; plot_has_dots(plot) && i < end; i++)
        fprintf(out, "<circle cx=%.1f cy=%.1f r=3 />", place(i).x, place(i).y);
    fputs("</g>", out);
}

void html_plot(FILE *out, const Plot *plot, int w, int h, const char *x_title, const char *y_title)
{
    html_plots(out, plot, 1, w, h, x_title, y_title);
}

void html_plots(FILE *out, const Plot *plots, int count, int w, int h, const char *x_title, const char *y_title)
{
    const Plot *plot = plots;
    constexpr float LEFT = 52, TOP = 10;
    float right = (float)w - 22, bottom = (float)h - 38;
    auto x = [=](float place) { return LEFT + place * (right - LEFT); };
    auto y = [=](float place) { return bottom - place * (bottom - TOP); };
    fprintf(out, "<svg class=plot viewBox='0 0 %d %d' role=img aria-label='%s'>\n", w, h, plot->title);
    for (const Tick *t = plot->x.ticks; t < plot->x.ticks + plot->x.count; t++)
        fprintf(out, "<path d='M%.1f %gV%g'/><text x=%.1f y=%g>%s</text>", x(t->place), TOP, bottom, x(t->place),
                bottom + 16, t->text);
    for (const Tick *t = plot->y.ticks; t < plot->y.ticks + plot->y.count; t++)
        fprintf(out, "<path d='M%g %.1fH%g'/><text class=y x=%g y=%.1f>%s</text>", LEFT, y(t->place), right, LEFT - 6,
                y(t->place) + 4, t->text);
    fprintf(out, "<text x=%g y=%d>%s</text><text transform='translate(12 %g) rotate(-90)'>%s</text>\n", x(0.5f), h - 5,
            x_title, y(0.5f), y_title);
    for (; plot < plots + count; plot++) {
        auto place = [=](int i) { return PlotPoint{x(plot->points[i].x), y(plot->points[i].y)}; };
        write_curve(out, plot, 0, plot->grey, PLOT_GREY, place);
        write_curve(out, plot, plot->grey, plot->count, plot->color, place);
    }
    fputs("</svg>\n", out);
}

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    const char *digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t k = i; k < i + 3; k++) group = group << 8 | (k < size ? bytes[k] : 0);
        for (size_t k = 0; k < 4; k++) putc_unlocked(i + k <= size ? digits[group >> (18 - 6 * k) & 63] : '=', out);
    }
}

bool html_image_url(FILE *out, const Image *image, Error *err)
{
    constexpr int QUALITY = 80;
    char *jpeg = nullptr;
    size_t size = 0;
    FILE *memory = open_memstream(&jpeg, &size);
    bool ok = memory && image_write_jpeg(memory, image, QUALITY) && !ferror(memory);
    ok = memory && fclose(memory) == 0 && ok;
    fputs("data:image/jpeg;base64,", out);
    if (ok) write_base64(out, (const uint8_t *)jpeg, size);
    free(jpeg);
    return ok || fail_as(err, ERROR_MEMORY, "out of host memory while encoding an image");
}
