// TIFF files, which libtiff writes here in each layout.
#include <tiffio.h>

#include <functional>

#include "pixels.h"

namespace
{

constexpr int W = 37, H = 21;  // the last strip and the outer tiles are partial

struct Layout {
    int bits = 8, samples = 3, photometric = PHOTOMETRIC_RGB, compression = COMPRESSION_NONE;
    bool tiled = false, planar = false;
    const char *mode = "w";
    std::function<void(TIFF *)> more_tags = [](TIFF *) {};
};

struct Tiff : testing::Test {
    TempFolder folder;
    Pixels pixels = noise_pixels(W, H, 1);
    std::string path = folder.path("a.tif");

    // A 16-bit sample has the pixel's value in its high byte.
    std::vector<uint8_t> block(const Layout &l, int left, int top, int w, int h, int plane)
    {
        std::vector<uint8_t> bytes;
        for (int i = 0, per_pixel = l.planar ? 1 : l.samples; i < w * h * per_pixel; i++) {
            int x = left + i / per_pixel % w, y = top + i / per_pixel / w, c = plane + i % per_pixel;
            if (l.bits == 16) bytes.push_back(77);
            bytes.push_back(x < W && y < H ? pixels.at(x, y, c % 3) : 0);
        }
        return bytes;
    }

    void write(const Layout &l)
    {
        constexpr int TILE = 16, STRIP = 8;
        TIFF *t = TIFFOpen(path.c_str(), l.mode);
        const std::pair<int, int> tags[] = {
            {TIFFTAG_IMAGEWIDTH, W},
            {TIFFTAG_IMAGELENGTH, H},
            {TIFFTAG_BITSPERSAMPLE, l.bits},
            {TIFFTAG_SAMPLESPERPIXEL, l.samples},
            {TIFFTAG_PHOTOMETRIC, l.photometric},
            {TIFFTAG_COMPRESSION, l.compression},
            {TIFFTAG_PLANARCONFIG, l.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
            {l.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, l.tiled ? TILE : STRIP}};
        for (auto [tag, value] : tags) TIFFSetField(t, tag, value);
        if (l.tiled) TIFFSetField(t, TIFFTAG_TILEWIDTH, TILE);
        const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
        if (l.samples % 2 == 0) TIFFSetField(t, TIFFTAG_EXTRASAMPLES, 1, &alpha);
        l.more_tags(t);
        int w = l.tiled ? TILE : W, h = l.tiled ? TILE : STRIP, number = 0;
        for (int plane = 0; plane < (l.planar ? l.samples : 1); plane++)
            for (int top = 0; top < H; top += h)
                for (int left = 0; left < W; left += w) {
                    std::vector<uint8_t> bytes = block(l, left, top, w, l.tiled ? h : std::min(h, H - top), plane);
                    (l.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(t, number++, bytes.data(),
                                                                             (tmsize_t)bytes.size());
                }
        TIFFClose(t);
    }

    // The first channel of `pixels`, as the colours that it stands for.
    Pixels coloured(const std::function<int(int value, int channel)> &color)
    {
        Pixels result = pixels;
        for (size_t i = 0; i < result.bytes.size(); i++)
            result.bytes[i] = (uint8_t)color(pixels.bytes[i / 3 * 3], (int)(i % 3));
        return result;
    }
};

TEST_F(Tiff, IsReadInEveryLayoutWithoutItsAlpha)
{
    Pixels grey = coloured([](int value, int) { return value; });
    for (int form = 0; form < 128; form++) {
        SCOPED_TRACE(form);
        int samples = form % 4 + 1;
        write({form & 4 ? 16 : 8, samples, samples < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB,
               form & 8 ? COMPRESSION_LZW : COMPRESSION_NONE, (form & 16) != 0, (form & 32) != 0,
               form & 64 ? "wb8" : "wl"});
        ASSERT_EQ(load_pixels(path), samples < 3 ? grey : pixels);
    }
}

TEST_F(Tiff, FollowsAPaletteOrAnInvertedScale)
{
    uint16_t map[3][256];
    for (int i = 0; i < 3 * 256; i++) map[i / 256][i % 256] = (uint16_t)((i * 7 + i / 256 * 50) % 256 * 257);
    Layout layout = {8, 1, PHOTOMETRIC_PALETTE};
    layout.more_tags = [&](TIFF *t) { TIFFSetField(t, TIFFTAG_COLORMAP, map[0], map[1], map[2]); };
    write(layout);
    EXPECT_EQ(load_pixels(path), coloured([&](int value, int c) { return map[c][value] / 257; }));
    for (int bits : {8, 16}) {
        write({bits, 1, PHOTOMETRIC_MINISWHITE});
        EXPECT_EQ(load_pixels(path), coloured([](int value, int) { return 255 - value; }));
    }
}

TEST_F(Tiff, IsTurnedUpright)
{
    pixels = coloured([](int value, int) { return value; });
    uint16_t ramp[256];
    for (int i = 0; i < 256; i++) ramp[i] = (uint16_t)(i * 257);
    for (int orientation = 1; orientation <= 8; orientation++)
        for (int form = 0; form < 4; form++) {
            Layout layout = {8, 3, PHOTOMETRIC_RGB};
            if (form & 1) layout = {8, 1, PHOTOMETRIC_PALETTE};
            layout.tiled = form & 2;
            layout.more_tags = [&](TIFF *t) {
                TIFFSetField(t, TIFFTAG_ORIENTATION, orientation);
                if (form & 1) TIFFSetField(t, TIFFTAG_COLORMAP, ramp, ramp, ramp);
            };
            write(layout);
            ASSERT_EQ(stored_as(load_pixels(path), orientation), pixels) << orientation << " " << form;
        }
}

TEST_F(Tiff, OfAnotherKindIsRefusedByName)
{
    const std::tuple<int, int, const char *> cases[] = {{TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP, "floating-point"},
                                                        {TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT, "signed samples"},
                                                        {TIFFTAG_BITSPERSAMPLE, 32, "but not 16"},
                                                        {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK, "more bands"},
                                                        {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_CIELAB, "other than grey"},
                                                        {TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE, "raw file"}};
    for (const auto &one : cases) {
        Layout layout = {16};
        layout.more_tags = [&](TIFF *t) { TIFFSetField(t, std::get<0>(one), std::get<1>(one)); };
        write(layout);
        std::string printed = capture_stderr([&] { EXPECT_TRUE(contains(refusal(path), std::get<2>(one))); });
        EXPECT_EQ(printed, "");
    }
}

TEST_F(Tiff, CutShortOrDamagedIsRefusedWithoutAWordFromLibtiff)
{
    for (int bits : {8, 16}) {
        write({bits, 3, PHOTOMETRIC_RGB, COMPRESSION_ADOBE_DEFLATE});
        std::string whole = read_file(path),
                    printed = capture_stderr([&] {
                        for (size_t size = 4; size < whole.size(); size += size + 250 < whole.size() ? 199 : 7)
                            ASSERT_TRUE(contains(refusal(folder.write("cut", whole.substr(0, size))), "incomplete"))
                                << size;
                        EXPECT_TRUE(
                            contains(refusal(folder.write("bad", whole.replace(8, 40, 40, '\1'))), "cannot decode"));
                    });
        EXPECT_EQ(printed, "");
    }
}

}  // namespace
