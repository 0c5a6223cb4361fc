#include "image/font.h"

#include <fcntl.h>
#include <pthread.h>
#include <stb/stb_truetype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "base/path.h"
#include "base/text.h"
#include "base/walk_files.h"

constexpr int MAX_LETTERS = 127;

struct Font {
    const char *path;
    int rank;  // lower is better
    bool tried, usable;
    stbtt_fontinfo info;
};

// The machine's fonts are listed once, and each is mapped when it is first needed, for as long as the process lives.
static struct {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    bool listed = false;
    Arena arena = {};
    Font *items = nullptr;
    int count = 0;
} fonts;

// Plain faces come first.
static int rank_of(const char *name)
{
    int rank = strcasestr(name, "sans") ? 0 : 1;
    for (const char *style : {"bold", "italic", "oblique", "light", "thin", "black", "condensed", "mono"})
        if (strcasestr(name, style)) rank += 2;
    return rank;
}

static bool add_font(const char *path, Error *err)
{
    if (!path_has_extension(path, {".ttf", ".otf", ".ttc"})) return true;
    const char *copy = arena_printf(&fonts.arena, err, "%s", path);
    Font *items = ARENA_GROW(&fonts.arena, Font, fonts.items, fonts.count, err);
    if (!copy || !items) return false;
    items[fonts.count++] = {copy, rank_of(path_name(path)), false, false, {}};
    fonts.items = items;
    return true;
}

static void list_folder(const char *folder, Error *err)
{
    auto take = [=](const char *path) { return add_font(path, err); };
    if (folder) walk_files(folder, take, err);
}

static void list_fonts()
{
    Error ignored = {};
    const char *home = getenv("HOME"), *shared = getenv("XDG_DATA_DIRS");
    if (home) list_folder(arena_printf(&fonts.arena, &ignored, "%s/.local/share/fonts", home), &ignored);
    char *folder =
        arena_printf(&fonts.arena, &ignored, "%s", shared && *shared ? shared : "/usr/local/share:/usr/share");
    for (char *rest; folder; folder = rest) {
        rest = text_split(folder, ':');
        list_folder(arena_printf(&fonts.arena, &ignored, "%s/fonts", folder), &ignored);
    }
    std::sort(fonts.items, fonts.items + fonts.count, [](const Font &a, const Font &b) {
        return a.rank != b.rank ? a.rank < b.rank : strcmp(a.path, b.path) < 0;
    });
    fonts.listed = true;
}

static size_t big_endian(const uint8_t *bytes, int count)
{
    size_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}

// stb trusts a font's offsets, so one that is cut short must not reach it.
static bool holds_its_tables(const uint8_t *file, size_t size, size_t start)
{
    constexpr size_t HEADER_BYTES = 12, ENTRY_BYTES = 16;
    if (start + HEADER_BYTES > size) return false;
    size_t end = start + HEADER_BYTES + ENTRY_BYTES * big_endian(file + start + 4, 2);
    for (size_t entry = start + HEADER_BYTES; end <= size && entry < end; entry += ENTRY_BYTES)
        if (big_endian(file + entry + 8, 4) + big_endian(file + entry + 12, 4) > size) return false;
    return end <= size;
}

static bool open_font(Font *font)
{
    constexpr off_t MIN_BYTES = 16;  // with the place of a collection's first font
    struct stat status;
    int descriptor = open(font->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    bool sized = fstat(descriptor, &status) == 0 && status.st_size >= MIN_BYTES;
    void *mapped = sized ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    if (mapped == MAP_FAILED) return false;
    const uint8_t *file = (const uint8_t *)mapped;
    int start = stbtt_GetFontOffsetForIndex(file, 0);
    if (start >= 0 && holds_its_tables(file, status.st_size, start) && stbtt_InitFont(&font->info, file, start))
        return true;
    munmap(mapped, status.st_size);
    return false;
}

struct Letter {
    const stbtt_fontinfo *font;  // null if none has it
    int glyph;
};

static Letter find_letter(int code)
{
    Letter letter = {};
    pthread_mutex_lock(&fonts.lock);
    if (!fonts.listed) list_fonts();
    for (Font *font = fonts.items; !letter.font && font != fonts.items + fonts.count; font++) {
        if (!font->tried) font->usable = open_font(font);
        font->tried = true;
        if (font->usable && (letter.glyph = stbtt_FindGlyphIndex(&font->info, code))) letter.font = &font->info;
    }
    pthread_mutex_unlock(&fonts.lock);
    return letter;
}

// The next character of the text, or '?' if it cannot be drawn by itself.
static int next_code(const char **text)
{
    constexpr int FIRST_HEBREW = 0x590, LAST_SINHALA = 0xdff;
    int code, bytes = text_character(*text, &code);
    *text += max_int(bytes, 1);
    bool control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return bytes == 0 || control || (code >= FIRST_HEBREW && code <= LAST_SINHALA) ? '?' : code;
}

// Returns how far the pen moves. A null `ink` only measures.
static int draw_letter(Letter letter, int pen, int height, Image *ink)
{
    constexpr float EM = 0.8f, BASELINE = 0.78f;  // as shares of the height
    if (!letter.font) return 0;
    float scale = stbtt_ScaleForMappingEmToPixels(letter.font, EM * (float)height);
    int advance, w, h, left, top;
    stbtt_GetGlyphHMetrics(letter.font, letter.glyph, &advance, nullptr);
    if (uint8_t *shape =
            ink ? stbtt_GetGlyphBitmap(letter.font, scale, scale, letter.glyph, &w, &h, &left, &top) : nullptr) {
        left += pen, top += (int)(BASELINE * (float)height);
        for (int y = max_int(top, 0); y < min_int(top + h, ink->h); y++) {
            for (int x = max_int(left, 0); x < min_int(left + w, ink->w); x++) {
                uint8_t *pixel = &ink->pixels[(size_t)y * ink->w + x];
                *pixel = std::max(*pixel, shape[(y - top) * w + x - left]);
            }
        }
        stbtt_FreeBitmap(shape, nullptr);
    }
    return (int)((float)advance * scale + 0.6f);
}

bool font_render(const char *text, int height, Image *ink)
{
    if (std::none_of(text, text + strlen(text), [](char c) { return c & 0x80; })) return false;
    Letter letters[MAX_LETTERS];
    int count = 0, width = 0;
    bool needed = false;
    for (; *text && count < MAX_LETTERS; count++) {
        int code = next_code(&text);
        Letter letter = find_letter(code);
        needed |= letter.font && code > 0x7f;
        letters[count] = letter.font ? letter : find_letter('?');
        width += draw_letter(letters[count], width, height, nullptr);
    }
    Error ignored = {};
    if (!needed || width < 1 || !image_allocate(width, height, 1, ink, &ignored)) return false;
    memset(ink->pixels, 0, image_bytes(ink));
    for (int i = 0, pen = 0; i < count; i++) pen += draw_letter(letters[i], pen, height, ink);
    return true;
}
