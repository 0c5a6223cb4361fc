// Generated images and data sets for unit tests.
#pragma once

#include <deque>
#include <vector>

#include "base/random.h"
#include "data/dataset.h"
#include "files.h"
#include "image/image.h"

// An Image that owns its memory.
struct Pixels {
    int w = 0, h = 0, c = 0;
    std::vector<uint8_t> bytes;

    Pixels() = default;
    Pixels(int width, int height, int channels, uint8_t value = 0)
        : w(width), h(height), c(channels), bytes((size_t)w * h * c, value)
    {
    }
    uint8_t &at(int x, int y, int channel)
    {
        return bytes.at(((size_t)y * w + x) * c + channel);
    }
    Image image()
    {
        return {w, h, c, bytes.data()};
    }
    bool operator==(const Pixels &other) const
    {
        return w == other.w && h == other.h && bytes == other.bytes;
    }
};

inline Pixels noise_pixels(int w, int h, uint64_t seed)
{
    Pixels pixels(w, h, 3);
    Random random = {seed};
    for (uint8_t &byte : pixels.bytes) byte = (uint8_t)random_bits(&random);
    return pixels;
}

// As EXIF defines it: the sides of the upright image at which the stored first row and first column lie.
inline Pixels stored_as(Pixels upright, int orientation)
{
    const char *sides[] = {"", "TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    char row = sides[orientation][0], column = sides[orientation][1];
    bool swap = row == 'L' || row == 'R';
    Pixels stored(swap ? upright.h : upright.w, swap ? upright.w : upright.h, 3);
    for (int y = 0; y < upright.h; y++) {
        for (int x = 0; x < upright.w; x++) {
            auto from = [&](char side) {
                return side == 'T' ? y : side == 'B' ? upright.h - 1 - y : side == 'L' ? x : upright.w - 1 - x;
            };
            for (int c = 0; c < 3; c++) stored.at(from(column), from(row), c) = upright.at(x, y, c);
        }
    }
    return stored;
}

inline std::string as_ppm(const Pixels &pixels)
{
    return "P6 " + std::to_string(pixels.w) + " " + std::to_string(pixels.h) + " 255\n" +
           std::string(pixels.bytes.begin(), pixels.bytes.end());
}

inline Pixels load_pixels(const std::string &path, int channels = 3, int max_side = 0, ValueRange range = {})
{
    Error err = {};
    Image image;
    EXPECT_TRUE(image_load(path.c_str(), {channels, range}, max_side, &image, &err)) << err.message;
    Pixels pixels(image.w, image.h, image.c);
    pixels.bytes.assign(image.pixels, image.pixels + image_bytes(&image));
    image_free(&image);
    return pixels;
}

// Why the image is not read, which loading and verifying must agree on.
inline std::string refusal(const std::string &path, ValueRange range = {})
{
    Error err = {};
    Image image;
    EXPECT_FALSE(image_load(path.c_str(), {3, range}, 0, &image, &err));
    EXPECT_EQ(image.pixels, nullptr);
    image_free(&image);
    EXPECT_EQ(err.count, 1);
    EXPECT_TRUE(contains(err.message, path));
    Error verified = {};
    EXPECT_FALSE(image_verify(path.c_str(), {3, range}, &verified));
    EXPECT_STREQ(verified.message, err.message);
    return err.message;
}

// Images of noise in files. Sample i is on line i + 1 of "list.txt" and has one box, of class i, over all of it.
struct NoiseDataset {
    TempFolder folder;
    std::deque<std::string> paths;
    std::deque<GroundTruth> gt_boxes;
    std::vector<Sample> samples;
    Dataset dataset = {};

    explicit NoiseDataset(int count)
    {
        for (int i = 0; i < count; i++) add(20 + i * 7 % 23, 15 + i * 5 % 17);
    }

    void add(int w, int h)
    {
        int index = (int)samples.size();
        paths.push_back(folder.write(std::to_string(index) + ".ppm", as_ppm(noise_pixels(w, h, index))));
        gt_boxes.push_back({{0.5f, 0.5f, 1, 1}, index});
        Sample &sample = samples.emplace_back();
        sample.path = paths.back().c_str();
        sample.line = index + 1;
        sample.w = w;
        sample.h = h;
        sample.gt_boxes = &gt_boxes.back();
        sample.gt_count = 1;
        dataset.list = "list.txt";
        dataset.samples = samples.data();
        dataset.count = index + 1;
    }

    void cut_short(int index) const
    {
        std::filesystem::resize_file(paths[index], 100);
    }
};
