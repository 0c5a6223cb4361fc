// TIFF through libtiff: the first image of a file, with up to 8 bits a sample in any colours, or 16 in grey or RGB.
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>

#include <algorithm>

#include "base/arena.h"
#include "image/decode.h"
#include "image/pixel_rows.h"

struct Tiff {
    TIFF *handle;
    ImageFile file;
    bool in_memory;
    toff_t at;
    bool ran_dry;     // a read went past the file's end
    char cause[256];  // libtiff's first complaint
    uint32_t w, h;
    uint16_t bits, samples, photometric;
    int colors;  // the samples that are not alpha
    Arena arena;
};

static tmsize_t on_read(thandle_t context, void *to, tmsize_t wanted)
{
    Tiff *t = (Tiff *)context;
    ssize_t got = pread(t->file.descriptor, to, wanted, (off_t)t->at);
    if (got >= 0) t->at += got, t->ran_dry |= got < wanted;
    return got;
}

static toff_t on_size(thandle_t context)
{
    struct stat status;
    return fstat(((Tiff *)context)->file.descriptor, &status) == 0 ? status.st_size : 0;
}

static toff_t on_seek(thandle_t context, toff_t offset, int whence)
{
    Tiff *t = (Tiff *)context;
    return t->at = offset + (whence == SEEK_CUR ? t->at : whence == SEEK_END ? on_size(context) : 0);
}

// A file that has been read whole is decoded in place.
static int on_map(thandle_t context, void **data, toff_t *size)
{
    const Tiff *t = (const Tiff *)context;
    *data = (void *)t->file.data;
    *size = t->file.size;
    return t->in_memory;
}

static void on_unmap(thandle_t, void *, toff_t)
{
}

static int on_close(thandle_t)
{
    return 0;
}

// Before 4.5, libtiff has only one pair of handlers for the process. Ours take the messages about the file that this
// thread has open, and pass on the rest, which are for the program that has loaded the library.
static thread_local Tiff *current;
static TIFFErrorHandler others_on_error, others_on_warning;

__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format, va_list arguments)
{
    if (!current && others_on_error) others_on_error(module, format, arguments);
    if (current && !*current->cause) vsnprintf(current->cause, sizeof current->cause, format, arguments);
}

// Most warnings are of unknown tags. The JPEG and fax decoders give one where they make up pixels.
__attribute__((format(printf, 2, 0))) static void on_warning(const char *module, const char *format, va_list arguments)
{
    if (!current && others_on_warning) others_on_warning(module, format, arguments);
    if (current && module && (strcmp(module, "JPEGLib") == 0 || strncmp(module, "Fax", 3) == 0))
        on_error(module, format, arguments);
}

static void set_handlers()
{
    others_on_error = TIFFSetErrorHandler(on_error);
    others_on_warning = TIFFSetWarningHandler(on_warning);
}

static bool has_pixels_past_the_end(const Tiff *t)
{
    uint32_t count = TIFFIsTiled(t->handle) ? TIFFNumberOfTiles(t->handle) : TIFFNumberOfStrips(t->handle);
    for (uint32_t i = 0; i < count; i++)
        if (TIFFGetStrileOffset(t->handle, i) + TIFFGetStrileByteCount(t->handle, i) > t->file.size) return true;
    return false;
}

static bool fail_tiff(const Tiff *t, Error *err)
{
    return t->ran_dry || (t->handle && has_pixels_past_the_end(t))
               ? fail_incomplete(t->file, err)
               : fail_damaged(t->file, *t->cause ? t->cause : "a damaged TIFF file", err);
}

template <typename T>
static T field(const Tiff *t, ttag_t tag)
{
    T value = 0;
    TIFFGetFieldDefaulted(t->handle, tag, &value);
    return value;
}

// Null for a kind that is read.
static const char *unsupported_kind(const Tiff *t)
{
    uint16_t format = field<uint16_t>(t, TIFFTAG_SAMPLEFORMAT);
    if (field<uint32_t>(t, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) return "a preview first, as in a raw file";
    if (format == SAMPLEFORMAT_IEEEFP) return "floating-point samples";
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) return "signed samples";
    if (t->bits > 8 && t->bits != 16) return "more than 8 bits a sample, but not 16";
    if (t->samples > t->colors + 1) return "more bands than its colours and alpha";
    if (t->samples < t->colors) return "fewer bands than colours";
    return t->bits == 16 && t->photometric > PHOTOMETRIC_RGB ? "16-bit colours other than grey or RGB" : nullptr;
}

static int color_count(int photometric)
{
    if (photometric == PHOTOMETRIC_SEPARATED) return 4;
    return photometric <= PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_PALETTE ? 1 : 3;
}

// `t` must be closed after a failure too.
static bool tiff_open(Tiff *t, ImageFile file, bool in_memory, Error *err)
{
    *t = {};
    t->file = file;
    t->in_memory = in_memory;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    current = t;
    t->handle = TIFFClientOpen("TIFF", "r", t, on_read, on_read, on_seek, on_close, on_size, on_map, on_unmap);
    if (!t->handle) return fail_tiff(t, err);
    *t->cause = 0;  // any was about a tag that libtiff does without
    t->w = field<uint32_t>(t, TIFFTAG_IMAGEWIDTH);
    t->h = field<uint32_t>(t, TIFFTAG_IMAGELENGTH);
    t->bits = field<uint16_t>(t, TIFFTAG_BITSPERSAMPLE);
    t->samples = field<uint16_t>(t, TIFFTAG_SAMPLESPERPIXEL);
    if (!TIFFGetField(t->handle, TIFFTAG_PHOTOMETRIC, &t->photometric))
        t->photometric = t->samples < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
    t->colors = color_count(t->photometric);
    if (t->ran_dry) return fail_incomplete(file, err);
    const char *kind = unsupported_kind(t);
    if (kind)
        return fail(err, "%s: this TIFF has %s, which cannot be read; convert it to grey or RGB of 8 or 16 bits",
                    file.path, kind);
    uint64_t tile_pixels = (uint64_t)field<uint32_t>(t, TIFFTAG_TILEWIDTH) * field<uint32_t>(t, TIFFTAG_TILELENGTH);
    return tile_pixels <= IMAGE_MAX_PIXELS || fail_damaged(file, "its tiles are larger than any image", err);
}

static void tiff_close(Tiff *t)
{
    if (t->handle) TIFFClose(t->handle);
    current = nullptr;
    arena_free(&t->arena);
}

HeaderResult tiff_read_size(ImageFile file, ImageHeader *header, Error *err)
{
    Tiff t;
    bool ok = tiff_open(&t, file, false, err);
    if (ok) {
        header->w = t.w;
        header->h = t.h;
        header->orientation = field<uint16_t>(&t, TIFFTAG_ORIENTATION);
        if (t.bits == 16) header->white = UINT16_MAX;
    }
    tiff_close(&t);
    return ok ? HEADER_READ : HEADER_INVALID;
}

// A tile or a strip. It holds all samples of its pixels, or in a planar file one of them.
struct TiffBlock {
    uint32_t w, h;
    bool planar;
    void *samples;
};

template <typename Sample>
static bool read_block(Tiff *t, const TiffBlock *block, uint32_t left, uint32_t top, uint16_t plane, Sample *image)
{
    tmsize_t bytes = TIFFIsTiled(t->handle)
                         ? TIFFReadTile(t->handle, block->samples, left, top, 0, plane)
                         : TIFFReadEncodedStrip(t->handle, TIFFComputeStrip(t->handle, top, plane), block->samples, -1);
    if (bytes < 0 || *t->cause) return false;
    int step = block->planar ? 1 : t->samples, colors = block->planar ? 1 : t->colors;
    Sample inversion = t->photometric == PHOTOMETRIC_MINISWHITE ? (Sample)~0u : 0;
    for (size_t y = 0; y < block->h && top + y < t->h; y++) {
        const Sample *from = (const Sample *)block->samples + y * block->w * step;
        Sample *to = image + ((top + y) * t->w + left) * t->colors + plane;
        for (size_t x = 0; x < block->w && left + x < t->w; x++)
            for (int c = 0; c < colors; c++) to[x * t->colors + c] = from[x * step + c] ^ inversion;
    }
    return true;
}

// Grey or RGB, without alpha. libtiff's own conversion drops the low byte of 16 bits, and multiplies by alpha.
template <typename Sample>
static bool read_samples(Tiff *t, Sample *image, Error *err)
{
    bool tiled = TIFFIsTiled(t->handle);
    tmsize_t bytes = tiled ? TIFFTileSize(t->handle) : TIFFStripSize(t->handle);
    if (t->bits != 8 * sizeof(Sample) || bytes <= 0) return fail_tiff(t, err);
    TiffBlock block = {tiled ? field<uint32_t>(t, TIFFTAG_TILEWIDTH) : t->w,
                       std::min(field<uint32_t>(t, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP), t->h),
                       field<uint16_t>(t, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
                       arena_push(&t->arena, bytes, 1, err)};
    if (!block.samples) return false;
    for (int plane = 0; plane < (block.planar ? t->colors : 1); plane++)
        for (uint32_t top = 0; top < t->h; top += block.h)
            for (uint32_t left = 0; left < t->w; left += block.w)
                if (!read_block(t, &block, left, top, (uint16_t)plane, image)) return fail_tiff(t, err);
    return true;
}

static bool read_plain(Tiff *t, int channels, Image *image, Error *err)
{
    int w = (int)t->w, h = (int)t->h;
    if (channels == t->colors) return image_allocate(w, h, channels, image, err) && read_samples(t, image->pixels, err);
    size_t stride = (size_t)w * t->colors;
    uint8_t *stored = ARENA_NEW(&t->arena, uint8_t, stride * h, err);
    return stored && read_samples(t, stored, err) &&
           rows_copy({stored, w, h, stride, t->colors == 1 ? PIXELS_GREY : PIXELS_RGB}, channels, image, err);
}

// Palettes, YCbCr, CMYK, and fewer bits than 8.
static bool read_converted(Tiff *t, int channels, Image *image, Error *err)
{
    size_t pixels = (size_t)t->w * t->h;
    uint32_t *rgba = ARENA_NEW(&t->arena, uint32_t, pixels, err);
    if (!rgba || !image_allocate((int)t->w, (int)t->h, channels, image, err)) return false;
    int as_stored = field<uint16_t>(t, TIFFTAG_ORIENTATION);
    if (!TIFFReadRGBAImageOriented(t->handle, t->w, t->h, rgba, as_stored, 1) || *t->cause) return fail_tiff(t, err);
    for (size_t i = 0; i < pixels; i++) {
        const uint8_t rgb[3] = {(uint8_t)TIFFGetR(rgba[i]), (uint8_t)TIFFGetG(rgba[i]), (uint8_t)TIFFGetB(rgba[i])};
        put_color(image->pixels + i * channels, channels, rgb);
    }
    return true;
}

bool decode_tiff(ImageFile file, int channels, Image *image, Error *err)
{
    Tiff t;
    bool ok = tiff_open(&t, file, true, err), plain = t.bits == 8 && t.photometric <= PHOTOMETRIC_RGB;
    ok = ok && (plain ? read_plain : read_converted)(&t, channels, image, err);
    tiff_close(&t);
    return ok;
}

bool decode_tiff16(ImageFile file, Image16 *image, Error *err)
{
    Tiff t;
    bool ok = tiff_open(&t, file, true, err) && image16_allocate((int)t.w, (int)t.h, t.colors, image, err) &&
              read_samples(&t, image->samples, err);
    tiff_close(&t);
    return ok;
}
