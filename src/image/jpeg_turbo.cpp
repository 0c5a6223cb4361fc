// JPEG through libjpeg.
#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include <algorithm>

#include "image/decode.h"

constexpr int MAX_SHRINK = 8;

struct Decoder {
    jpeg_decompress_struct jpeg;
    jpeg_error_mgr errors;
    jmp_buf escape;  // libjpeg's error handler must not return
    ImageFile file;
    Error *err;
    bool unterminated;  // the file lacks its end marker
    bool stray_bytes;   // behind the image's data
};

static void on_error(j_common_ptr jpeg)
{
    Decoder *d = (Decoder *)jpeg->client_data;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (d->unterminated || jpeg->err->msg_code == JWRN_HIT_MARKER)
        fail_incomplete(d->file, d->err);
    else
        fail_damaged(d->file, cause, d->err);
    longjmp(d->escape, 1);
}

// libjpeg merely warns when it makes up pixels for data that is missing or senseless.
static void on_message(j_common_ptr jpeg, int)
{
    Decoder *d = (Decoder *)jpeg->client_data;
    switch (jpeg->err->msg_code) {
    case JWRN_JPEG_EOF: d->unterminated = true; break;
    case JWRN_EXTRANEOUS_DATA: d->stray_bytes = d->jpeg.output_scanline > 0; break;
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC: on_error(jpeg); break;
    default: break;
    }
}

static void decoder_begin(Decoder *d, ImageFile file, Error *err)
{
    *d = {};
    d->file = file;
    d->err = err;
    d->jpeg.client_data = d;
    d->jpeg.err = jpeg_std_error(&d->errors);
    d->errors.error_exit = on_error;
    d->errors.emit_message = on_message;
}

static bool read_markers(Decoder *d)
{
    if (setjmp(d->escape)) return false;
    jpeg_create_decompress(&d->jpeg);
    jpeg_mem_src(&d->jpeg, d->file.data, d->file.size);
    jpeg_save_markers(&d->jpeg, JPEG_APP0 + 1, UINT16_MAX);
    return jpeg_read_header(&d->jpeg, TRUE);
}

// A size beyond libjpeg's limit is left to our own message.
HeaderResult jpeg_read_size(ImageFile file, ImageHeader *header, Error *err)
{
    constexpr size_t EXIF_START = 6;
    Error damage = {};
    Decoder d;
    decoder_begin(&d, file, &damage);
    bool ok = read_markers(&d) || d.errors.msg_code == JERR_IMAGE_TOO_BIG;
    header->w = d.jpeg.image_width;
    header->h = d.jpeg.image_height;
    for (jpeg_saved_marker_ptr m = d.jpeg.marker_list; m && header->orientation == 1; m = m->next)
        if (m->data_length > EXIF_START && memcmp(m->data, "Exif", 4) == 0)
            header->orientation = exif_orientation({file.path, m->data + EXIF_START, m->data_length - EXIF_START});
    jpeg_destroy_decompress(&d.jpeg);
    if (d.unterminated) return HEADER_CUT;
    return ok || fail_with(err, &damage) ? HEADER_READ : HEADER_INVALID;
}

// CMYK files follow Photoshop in storing 255 for no ink.
static void convert_cmyk_row(const uint8_t *cmyk, int w, int channels, uint8_t *row)
{
    for (int x = 0; x < w; x++, cmyk += 4, row += channels) {
        uint8_t rgb[3];
        for (int c = 0; c < 3; c++) rgb[c] = (uint8_t)((cmyk[c] * cmyk[3] + 127) / 255);
        put_color(row, channels, rgb);
    }
}

static void read_rows(jpeg_decompress_struct *jpeg, Image *image)
{
    JSAMPARRAY cmyk = nullptr;
    if (jpeg->out_color_space == JCS_CMYK)
        cmyk = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    for (int y = 0; y < image->h; y++) {
        JSAMPROW row = image->pixels + (size_t)y * image->w * image->c;
        jpeg_read_scanlines(jpeg, cmyk ? cmyk : &row, 1);
        if (cmyk) convert_cmyk_row(*cmyk, image->w, image->c, row);
    }
}

// Any bytes decode to something, so a file that was cut short and padded can yield all its rows. But compressed data
// is neither one byte over and over nor text. libjpeg reads up to 8 bytes ahead, which may be of a trailer.
static bool ended_in_filler(const Decoder *d)
{
    constexpr int BYTES = 20;  // the headers alone are longer
    const uint8_t *end = d->jpeg.src->next_input_byte, *start = end - BYTES;
    return std::count(start, end, *start) == BYTES || std::all_of(start, end, [](uint8_t byte) {
               return byte < 0x80 && (!byte || isprint(byte) || isspace(byte));
           });
}

static bool decode(Decoder *d, int channels, int shrink, Image *image)
{
    jpeg_decompress_struct *jpeg = &d->jpeg;
    if (setjmp(d->escape)) return false;
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg->scale_num = 1;
    jpeg->scale_denom = shrink;
    bool one_huffman_scan = !jpeg_has_multiple_scans(jpeg) && !jpeg->arith_code;
    jpeg_start_decompress(jpeg);
    if (!image_allocate((int)jpeg->output_width, (int)jpeg->output_height, channels, image, d->err)) return false;
    read_rows(jpeg, image);

    // Some cameras leave out the end marker, and some phones write a trailer in its place.
    if (one_huffman_scan && !d->unterminated && !ended_in_filler(d)) return true;
    jpeg_finish_decompress(jpeg);
    return !d->unterminated || (one_huffman_scan && !d->stray_bytes) || fail_incomplete(d->file, d->err);
}

bool decode_jpeg(ImageFile file, int channels, int *shrink, Image *image, Error *err)
{
    Decoder d;
    decoder_begin(&d, file, err);
    *shrink = min_int(*shrink, MAX_SHRINK);
    *image = {};
    bool ok = read_markers(&d) && decode(&d, channels, *shrink, image);
    jpeg_destroy_decompress(&d.jpeg);
    if (!ok) image_free(image);
    return ok;
}
