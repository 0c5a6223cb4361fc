#include "report/chart.h"

#include <string.h>

#include "image/draw.h"
#include "image/font.h"

// In pixels. Each plot has a panel of its own.
constexpr int WIDTH = 900, PANEL_HEIGHT = 330, LEFT = 90, RIGHT = WIDTH - 50, ABOVE = 52, BELOW = 38;
constexpr int TEXT_HEIGHT = 21, GAP = 10;
constexpr float LINE_RADIUS = 1.1f, DOT_RADIUS = 3.5f;
constexpr Ink GRID = {{226, 230, 236}}, FIGURES = {{100, 110, 125}}, TITLE = {{20, 28, 40}};

// A line with round ends. A pixel takes as much of the colour as the line covers of it.
static void draw_line(Image *image, PlotPoint a, PlotPoint b, float radius, const uint8_t color[3])
{
    float dx = b.x - a.x, dy = b.y - a.y, length_squared = max_float(dx * dx + dy * dy, 1e-6f);
    int reach = (int)radius + 2;
    int left = max_int((int)min_float(a.x, b.x) - reach, 0), top = max_int((int)min_float(a.y, b.y) - reach, 0);
    int right = min_int((int)max_float(a.x, b.x) + reach, image->w);
    int bottom = min_int((int)max_float(a.y, b.y) + reach, image->h);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            float from_x = (float)x - a.x, from_y = (float)y - a.y;
            float along = clamp_float((from_x * dx + from_y * dy) / length_squared, 0, 1);
            float off_x = from_x - along * dx, off_y = from_y - along * dy;
            float cover = clamp_float(radius + 0.5f - sqrtf(off_x * off_x + off_y * off_y), 0, 1);
            uint8_t *pixel = image->pixels + ((size_t)y * image->w + x) * 3;
            for (int c = 0; c < 3; c++) pixel[c] += (int)(cover * (float)(color[c] - pixel[c]));
        }
    }
}

static void draw_plot(Image *image, const Plot *plot, int panel_top)
{
    int top = panel_top + ABOVE, bottom = panel_top + PANEL_HEIGHT - BELOW;
    auto in_pixels = [=](PlotPoint p) {
        return PlotPoint{LEFT + p.x * (RIGHT - LEFT), (float)bottom - p.y * (float)(bottom - top)};
    };
    auto width = [](const char *text) { return font_draw(nullptr, 0, 0, TEXT_HEIGHT, text, nullptr); };
    font_draw(image, LEFT, top - TEXT_HEIGHT - GAP, TEXT_HEIGHT, plot->title, TITLE.rgb);
    for (const Tick *tick = plot->x.ticks; tick < plot->x.ticks + plot->x.count; tick++) {
        int x = (int)in_pixels({tick->place, 0}).x;
        draw_fill(image, {x, top, x + 1, bottom}, GRID);
        font_draw(image, x - width(tick->text) / 2, bottom + GAP, TEXT_HEIGHT, tick->text, FIGURES.rgb);
    }
    for (const Tick *tick = plot->y.ticks; tick < plot->y.ticks + plot->y.count; tick++) {
        int y = (int)in_pixels({0, tick->place}).y;
        draw_fill(image, {LEFT, y, RIGHT, y + 1}, GRID);
        font_draw(image, LEFT - GAP - width(tick->text), y - TEXT_HEIGHT / 2, TEXT_HEIGHT, tick->text, FIGURES.rgb);
    }
    for (int i = 0; i < plot->count; i++) {
        PlotPoint point = in_pixels(plot->points[i]);
        const uint8_t *color = i < plot->grey ? PLOT_GREY : plot->color;
        if (i > 0 && i != plot->grey) draw_line(image, in_pixels(plot->points[i - 1]), point, LINE_RADIUS, color);
        if (plot_has_dots(plot)) draw_line(image, point, point, DOT_RADIUS, color);
    }
    font_draw(image, LEFT + GAP, top + GAP, TEXT_HEIGHT, plot->note, FIGURES.rgb);
}

bool chart_save(const char *path, const Plot *plots, int count, Error *err)
{
    Image image;
    if (!image_allocate(WIDTH, count * PANEL_HEIGHT, 3, &image, err)) return false;
    memset(image.pixels, 255, image_bytes(&image));
    for (int i = 0; i < count; i++) draw_plot(&image, &plots[i], i * PANEL_HEIGHT);
    bool ok = image_save(path, &image, err);
    image_free(&image);
    return ok;
}
