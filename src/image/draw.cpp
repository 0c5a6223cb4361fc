#include "image/draw.h"

#include <stb/stb_easy_font.h>

#include "image/font.h"

// In dots of the font.
constexpr int TAB_HEIGHT = 13, TAB_MARGIN = 2;

void draw_fill(Image *image, PixelRange r, Ink color)
{
    for (int y = max_int(r.top, 0); y < min_int(r.bottom, image->h); y++)
        for (int x = max_int(r.left, 0); x < min_int(r.right, image->w); x++)
            put_color(image->pixels + ((size_t)y * image->w + x) * image->c, image->c, color.rgb);
}

// Steps of the golden angle keep the hues of any number of classes apart; three brightnesses part those that get close.
static Ink class_color(int class_id)
{
    constexpr double GOLDEN_TURN = 0.381966011, FIRST_HUE = 0.6, SATURATION = 0.85;
    double hue = FIRST_HUE + class_id * GOLDEN_TURN, value = 1 - 0.18 * ((unsigned)class_id / 5 % 3);
    Ink color;
    for (int c = 0; c < 3; c++) {
        double from_primary = fabs(remainder(hue - c / 3.0, 1));
        double absent = clamp_float((float)(6 * from_primary - 1), 0, 1);
        color.rgb[c] = (uint8_t)lround(255 * value * (1 - SATURATION * absent));
    }
    return color;
}

static Ink ink_on(Ink background)
{
    uint8_t grey;
    put_color(&grey, 1, background.rgb);
    return grey > 140 ? Ink{{0, 0, 0}} : Ink{{255, 255, 255}};
}

// The font indexes its tables with whatever it is given, so it gets printable ASCII only: one '?' for any other letter.
static void printable(const char *label, char *text, int size)
{
    int length = 0;
    for (const uint8_t *c = (const uint8_t *)label; *c && length < size - 1; c++) {
        bool continues_letter = (*c & 0xc0) == 0x80;
        if (!continues_letter) text[length++] = *c >= ' ' && *c <= '~' ? (char)*c : '?';
    }
    text[length] = 0;
}

int draw_text_width(const char *text)
{
    return stb_easy_font_width((char *)text);
}

void draw_text(Image *image, int left, int top, int dot, const char *text, Ink ink)
{
    struct Vertex {
        float x, y, z;
        uint8_t color[4];
    } strokes[32][4];
    for (; *text; text++) {
        char letter[] = {*text, 0};
        int count = stb_easy_font_print(0, 0, letter, nullptr, strokes, sizeof strokes);
        for (int i = 0; i < count; i++) {
            Vertex from = strokes[i][0], to = strokes[i][2];
            draw_fill(
                image,
                {left + (int)from.x * dot, top + (int)from.y * dot, left + (int)to.x * dot, top + (int)to.y * dot},
                ink);
        }
        left += stb_easy_font_width(letter) * dot;
    }
}

// The tab stands on the box, or hangs inside it where there is no room above.
static PixelRange draw_tab(Image *image, PixelRange box, int w, int h, Ink color)
{
    int left = max_int(0, min_int(box.left, image->w - w));
    int top = max_int(0, min_int(box.top >= h ? box.top - h : box.top, image->h - h));
    PixelRange tab = {left, top, left + w, top + h};
    draw_fill(image, tab, color);
    return tab;
}

static void draw_ascii_label(Image *image, PixelRange box, int dot, const char *label, Ink color)
{
    char text[128];
    printable(label, text, sizeof text);
    int length = stb_easy_font_width(text) + 2 * TAB_MARGIN - 1;  // the last letter's width includes a gap
    dot = clamp_int(min_int(image->w / length, image->h / TAB_HEIGHT), 1, dot);
    PixelRange tab = draw_tab(image, box, length * dot, TAB_HEIGHT * dot, color);
    draw_text(image, tab.left + TAB_MARGIN * dot, tab.top + TAB_MARGIN * dot, dot, text, ink_on(color));
}

static void draw_label(Image *image, PixelRange box, int dot, const char *label, Ink color)
{
    constexpr int MIN_HEIGHT = 17;  // at which Chinese can be read
    Image text;
    if (!font_render(label, max_int(TAB_HEIGHT * dot, MIN_HEIGHT), &text))
        return draw_ascii_label(image, box, dot, label, color);
    Image smaller;
    int fitting = max_int(text.h * (image->w - 2 * TAB_MARGIN * dot) / text.w, MIN_HEIGHT);
    if (fitting < text.h && font_render(label, fitting, &smaller)) image_free(&text), text = smaller;
    PixelRange tab = draw_tab(image, box, text.w + 2 * TAB_MARGIN * dot, text.h, color);
    Ink ink = ink_on(color), mixed;
    for (int y = 0; y < text.h; y++) {
        for (int x = 0; x < text.w; x++) {
            int share = text.pixels[(size_t)y * text.w + x], left = tab.left + TAB_MARGIN * dot + x;
            for (int c = 0; c < 3; c++) mixed.rgb[c] = (share * ink.rgb[c] + (255 - share) * color.rgb[c]) / 255;
            draw_fill(image, {left, tab.top + y, left + 1, tab.top + y + 1}, mixed);
        }
    }
    image_free(&text);
}

static int to_pixel(float fraction, int side)
{
    return (int)lroundf(clamp_float(fraction, 0, 1) * (float)side);
}

void draw_labelled_box(Image *image, Box box, int class_id, const char *label)
{
    float left = box.x - box.w / 2, right = box.x + box.w / 2, top = box.y - box.h / 2, bottom = box.y + box.h / 2;
    bool visible = left < 1 && right > 0 && top < 1 && bottom > 0;  // false for NaN too
    if (!visible) return;
    PixelRange r = {to_pixel(left, image->w), to_pixel(top, image->h), to_pixel(right, image->w),
                    to_pixel(bottom, image->h)};
    int dot = max_int(1, (image->w + image->h + 400) / 750), line = dot + 1;
    Ink color = class_color(class_id);
    draw_fill(image, {r.left, r.top, r.right, r.top + line}, color);
    draw_fill(image, {r.left, r.bottom - line, r.right, r.bottom}, color);
    draw_fill(image, {r.left, r.top, r.left + line, r.bottom}, color);
    draw_fill(image, {r.right - line, r.top, r.right, r.bottom}, color);
    if (*label) draw_label(image, r, dot, label, color);
}
