#include "image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.h"
#include "base/text.h"
#include "image/decode.h"
#include "image/resize_orient.h"

constexpr size_t MAX_FILE_BYTES = 2047 * MIB;
constexpr size_t FIRST_READ_BYTES = 4096;  // holds most headers; EXIF data with a thumbnail takes a second read

// Files are read, not mapped: one that shrinks under a mapping would end the process.
struct Reader {
    int descriptor;
    size_t file_bytes;
    ShownText name;
    ImageFile file;  // as far as it has been read
    Arena arena;
};

static bool fail_reading(const char *path, Error *err)
{
    return fail_as(err, errno_kind(errno), "%s: cannot read this image: %s", path, strerror(errno));
}

static bool reader_open(Reader *r, const char *path, Error *err)
{
    *r = {-1, 0, text_show(path), {r->name.text, nullptr, 0}, {}};
    r->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (r->descriptor < 0 || fstat(r->descriptor, &status) != 0) return fail_reading(r->file.path, err);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s: this is a %s, not an image file", r->file.path,
                    S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
    r->file_bytes = status.st_size;
    r->file.descriptor = r->descriptor;
    return true;
}

// Reads the first `wanted` bytes, or as many as there are.
static bool read_start(Reader *r, size_t wanted, Error *err)
{
    wanted = std::min(wanted, r->file_bytes);
    if (wanted > MAX_FILE_BYTES)
        return fail(err, "%s: %zu MiB is too large for an image file: the limit is %zu MiB; scale the image down",
                    r->file.path, r->file_bytes / MIB, MAX_FILE_BYTES / MIB);
    if (r->file.size >= wanted) return true;
    uint8_t *data = ARENA_NEW(&r->arena, uint8_t, wanted, err);
    if (!data) return false;
    size_t size = 0;
    while (size < wanted) {
        ssize_t got = pread(r->descriptor, data + size, wanted - size, (off_t)size);
        if (got == 0) return fail_incomplete(r->file, err);
        if (got < 0 && errno != EINTR) return fail_reading(r->file.path, err);
        if (got > 0) size += got;
    }
    r->file = {r->file.path, data, size, r->descriptor};
    return true;
}

static bool read_header(Reader *r, ImageHeader *header, Error *err)
{
    for (size_t wanted = FIRST_READ_BYTES; read_start(r, wanted, err); wanted *= 32) {
        HeaderResult result = header_read(r->file, header, err);
        if (result != HEADER_CUT) return result == HEADER_READ;
        if (wanted >= r->file_bytes) return fail_incomplete(r->file, err);
    }
    return false;
}

// Calls `use` with the open file and its header.
template <typename Use>
static bool with_image_file(const char *path, Error *err, Use use)
{
    Reader reader;
    ImageHeader header;
    bool ok = reader_open(&reader, path, err) && read_header(&reader, &header, err) && use(&reader, &header);
    if (reader.descriptor >= 0) close(reader.descriptor);
    arena_free(&reader.arena);
    return ok;
}

bool image_probe(const char *path, ImageInfo *info, Error *err)
{
    return with_image_file(path, err, [=](Reader *, const ImageHeader *h) {
        *info = {(int)h->w, (int)h->h, h->orientation != 1, h->orientation, h->white > UINT8_MAX};
        if (orientation_swaps_sides(h->orientation)) std::swap(info->w, info->h);
        return true;
    });
}

void image_reduced_size(int w, int h, int max_side, int *reduced_w, int *reduced_h)
{
    int longest = max_int(w, h), target = max_side > 0 ? min_int(longest, max_side) : longest;
    *reduced_w = clamp_int(((int64_t)w * target + longest / 2) / longest, 1, w);
    *reduced_h = clamp_int(((int64_t)h * target + longest / 2) / longest, 1, h);
}

static bool read_pixels(Reader *r, const ImageHeader *header, Error *err)
{
    if (!read_start(r, r->file_bytes, err)) return false;
    if (r->file.size < header->min_bytes) return fail_incomplete(r->file, err);
    return header->format != FORMAT_PNG || png_is_intact(r->file) || fail_damaged(r->file, "a wrong checksum", err);
}

// The image must be freed after a failure too, as in all below.
static bool decode_16_bits(ImageFile file, const ImageHeader *header, Image16 *image, Error *err)
{
    if (header->format == FORMAT_TIFF) return decode_tiff16(file, image, err);
    return header->format == FORMAT_PNM ? decode_pnm16(file, header, image, err) : decode_png16(file, image, err);
}

static bool decode_format(ImageFile file, const ImageHeader *header, PixelFormat format, int *shrink, Image *image,
                          Error *err)
{
    if (header->format == FORMAT_JPEG) return decode_jpeg(file, format.channels, shrink, image, err);
    *shrink = 1;
    if (header->white > UINT8_MAX) {
        Image16 wide = {};
        bool ok = decode_16_bits(file, header, &wide, err) &&
                  image16_convert(&wide, header->white, format, file.path, image, err);
        image16_free(&wide);
        return ok;
    }
    if (header->format == FORMAT_TIFF) return decode_tiff(file, format.channels, image, err);
    if (header->format == FORMAT_PNM) return decode_pnm(file, header, format.channels, image, err);
    if (header->format == FORMAT_WEBP) return decode_webp(file, header, format.channels, image, err);
    return decode_with_stb(file, format.channels, image, err);
}

static int max_shrink(int full_w, int full_h, int max_side)
{
    int w, h, shrink = 1;
    image_reduced_size(full_w, full_h, max_side, &w, &h);
    while (2 * shrink * w <= full_w && 2 * shrink * h <= full_h) shrink *= 2;
    return shrink;
}

// Gives the image as it is stored, with both sides divided by `*shrink`: towards `max_side`, as far as that is free.
static bool decode(Reader *r, const ImageHeader *header, PixelFormat format, int max_side, int *shrink, Image *image,
                   Error *err)
{
    if (format.channels != 1 && format.channels != 3)
        return fail(err, "%s: cannot convert an image to %d channels; set channels=1 or 3 in the cfg", r->file.path,
                    format.channels);
    *shrink = max_shrink((int)header->w, (int)header->h, max_side);
    if (!read_pixels(r, header, err) || !decode_format(r->file, header, format, shrink, image, err)) return false;
    return (image->w == ceil_div(header->w, *shrink) && image->h == ceil_div(header->h, *shrink)) ||
           fail_damaged(r->file, "it states two different sizes", err);
}

// Rotating comes last, when there are the fewest pixels to move.
bool image_load(const char *path, PixelFormat format, int max_side, Image *image, Error *err)
{
    *image = {};
    bool ok = with_image_file(path, err, [=](Reader *r, const ImageHeader *header) {
        int full_w = (int)header->w, full_h = (int)header->h, w, h, shrink = 1;
        image_reduced_size(full_w, full_h, max_side, &w, &h);
        return decode(r, header, format, max_side, &shrink, image, err) &&
               image_reduce(image, full_w, full_h, shrink, w, h, err) &&
               image_apply_orientation(image, header->orientation, err);
    });
    if (!ok) image_free(image);
    return ok;
}

// For the smallest image libjpeg still reads all the compressed data, where any damage lies.
bool image_verify(const char *path, PixelFormat format, Error *err)
{
    Image image = {};
    int shrink;
    bool ok = with_image_file(path, err, [&](Reader *r, const ImageHeader *header) {
        return decode(r, header, format, 1, &shrink, &image, err);
    });
    image_free(&image);
    return ok;
}

bool image_used_range(const char *path, ValueRange *range, Error *err)
{
    Image16 image = {};
    bool ok = with_image_file(path, err, [&](Reader *r, const ImageHeader *header) {
        return (header->white > UINT8_MAX || fail(err, "%s: this is not a 16-bit image", r->file.path)) &&
               read_pixels(r, header, err) && decode_16_bits(r->file, header, &image, err);
    });
    if (ok) *range = image16_used_range(&image);
    image16_free(&image);
    return ok;
}
