// Tiles: their geometry, the merging of what they find, and the windows that are trained on.
#include "image/tiles.h"

#include <set>

#include "base/oriented_box.h"
#include "data/loader.h"
#include "data/small_objects.h"
#include "data/tile_sampler.h"
#include "image/preprocess.h"
#include "infer/merge_tiles.h"
#include "mock_gpu.h"
#include "pixels.h"

namespace
{

Box range_box(PixelRange r)
{
    return edges_box({(float)r.left, (float)r.top, (float)r.right, (float)r.bottom});
}

TEST(Tiles, CoverTheImageAndShareAFifthWithTheirNeighbours)
{
    for (int length = 1; length < 700; length++) {
        Tiling tiling = tiling_of({50, 40}, length, 30);
        ASSERT_EQ(tiling.columns == 1, length <= 56);
        ASSERT_EQ(tiling_window_count(&tiling), tiling.columns + (tiling.columns > 1));
        for (int i = 1; i < tiling.columns; i++)
            ASSERT_GE(tiling_window(&tiling, i - 1).right - tiling_window(&tiling, i).left, 10) << length;
        ASSERT_EQ(tiling_window(&tiling, 0).left, 0);
        ASSERT_EQ(tiling_window(&tiling, tiling.columns - 1).right, length);
        ASSERT_EQ(tiling_window(&tiling, 0).bottom, 30);
    }
    EXPECT_EQ(tile_size(1280, 480, 640).w, 960);
    EXPECT_EQ(tile_cell_count({640, 480}, 5120, 3840), 64);
}

TEST(BoxTree, FindsWhatASearchOfAllBoxesDoes)
{
    Random random = {1};
    auto draw = [&] {
        float size = powf(10, random_float(&random, -3, 0));
        return Box{random_float(&random, 0, 1), random_float(&random, 0, 1), size, size * random_scale(&random, 4)};
    };
    for (int count : {0, 1, 2, 7, 500}) {
        std::vector<Box> boxes(count);
        std::generate(boxes.begin(), boxes.end(), draw);
        Arena arena = {};
        Error err = {};
        BoxTree tree = box_tree_build(
            count, [&](int i) { return boxes[i]; }, &arena, &err);
        for (int query = 0; query < 100; query++) {
            BoxEdges place = box_edges(draw());
            std::multiset<int> found, expected;
            box_tree_visit(tree, place, [&](int i) { found.insert(i); });
            for (int i = 0; i < count; i++)
                if (edges_touch(box_edges(boxes[i]), place)) expected.insert(i);
            ASSERT_EQ(found, expected);
        }
        arena_free(&arena);
    }
}

// ---------------------------------------------------------------- merging

// A detector that gives exactly what each tile shows of the objects, which are in pixels. It sees nothing in the whole
// image unless `in_whole` is set.
struct Scene {
    Tiling tiling = tiling_of({100, 100}, 500, 400);
    std::vector<TiltedBox> objects;
    bool in_tiles = true, in_whole = false;
    Overlap overlap = upright_iou;

    std::vector<Detection> seen_in(int number) const
    {
        std::vector<Detection> seen;
        Box window = range_box(tiling_window(&tiling, number));
        for (TiltedBox t : objects) {
            if (box_intersection(t.box, window) == 0 || tilted_clip(&t, window) == 0) continue;
            Box box = {(t.box.x - window.x) / window.w + 0.5f, (t.box.y - window.y) / window.h + 0.5f,
                       t.box.w / window.w, t.box.h / window.h};
            seen.push_back({box, 0, 0.5f + 0.01f * (float)(number * 7 % 31), (int)seen.size(), t.tilt});
        }
        return seen;
    }

    // In pixels.
    std::vector<Detection> merged() const
    {
        int count = tiling_window_count(&tiling);
        std::vector<std::vector<Detection>> seen(count);
        std::vector<Detections> found;
        for (int i = 0; i < count; i++) {
            if (i < count - 1 ? in_tiles : in_whole) seen[i] = seen_in(i);
            found.push_back({seen[i].data(), (int)seen[i].size(), overlap});
        }
        Arena arena = {};
        Error err = {};
        Detections all = {};
        EXPECT_TRUE(merge_tiles(&tiling, found.data(), &arena, &all, &err)) << err.message;
        std::vector<Detection> result(begin(all), end(all));
        for (Detection &d : result) d.box = {d.box.x * 500, d.box.y * 400, d.box.w * 500, d.box.h * 400};
        arena_free(&arena);
        return result;
    }

    void expect_each_once(float least_iou) const
    {
        std::vector<Detection> found = merged();
        ASSERT_EQ(found.size(), objects.size());
        for (TiltedBox t : objects) {
            auto matches = [&](const Detection &d) { return tilted_iou(shape_of(d), t) > least_iou; };
            ASSERT_EQ(std::count_if(found.begin(), found.end(), matches), 1) << t.box.x << ' ' << t.box.y;
        }
        for (size_t i = 1; i < found.size(); i++) ASSERT_GT(found[i].pred, found[i - 1].pred);
    }
};

TEST(MergeTiles, GivesAnObjectOfAnySizeOnceWhereverItLies)
{
    Random random = {2};
    for (int trial = 0; trial < 2000; trial++) {
        float w = 3 * powf(120, random_float(&random, 0, 1)), h = 3 * powf(120, random_float(&random, 0, 1));
        Box box = {random_float(&random, w / 2, 500 - w / 2), random_float(&random, h / 2, 400 - h / 2), w, h};
        Scene scene;
        scene.objects = {{box, {}}};
        scene.in_whole = trial % 2;
        ASSERT_NO_FATAL_FAILURE(scene.expect_each_once(0.999f)) << trial;
    }
}

TEST(MergeTiles, TheWholeImageAddsOnlyLargeObjectsThatNoTileShowsWhole)
{
    Scene scene;
    scene.in_whole = true;
    scene.in_tiles = false;
    scene.objects = {{{130, 125, 70, 70}, {}}, {{35, 365, 70, 70}, {}}, {{250, 125, 40, 40}, {}}};
    EXPECT_EQ(scene.merged().size(), 0u);
    scene.objects = {{{170, 125, 70, 70}, {}}, {{370, 240, 70, 70}, {}}, {{130, 300, 150, 20}, {}}};
    scene.expect_each_once(0.999f);
}

TEST(MergeTiles, KeepsTouchingAndNestedObjectsApart)
{
    Scene scene;
    for (int column = 0; column < 15; column++)
        for (int row = 0; row < 12; row++)
            scene.objects.push_back({{20 + 33 * (float)column, 18 + 33 * (float)row, 35, 35}, {}});
    scene.objects.push_back({{250, 200, 300, 300}, {}});
    scene.expect_each_once(0.999f);
}

TEST(MergeTiles, JoinsOrientedObjectsWithTheirAngle)
{
    for (int degrees = 5; degrees < 180; degrees += 10) {
        float angle = (float)degrees * PI / 180;
        Scene scene;
        scene.overlap = tilted_iou;
        for (float side : {-12.f, 0.f, 12.f})  // like ships at a quay, longer than a tile
            scene.objects.push_back(
                tilted_box({247 - side * sinf(angle), 203 + side * cosf(angle), 230, 10, angle}, 1, 1));
        scene.objects.push_back(tilted_box({90, 88, 14, 6, angle}, 1, 1));
        ASSERT_NO_FATAL_FAILURE(scene.expect_each_once(0.9f)) << degrees;
    }
}

// ---------------------------------------------------------------- training

// Black images with white squares, each of which has a label.
struct Squares : NoiseDataset {
    std::deque<std::vector<GroundTruth>> labels;

    Squares() : NoiseDataset(0)
    {
    }

    void add_squares(int w, int h, int spacing, int side)
    {
        add(w, h);
        Pixels pixels(w, h, 3);
        std::vector<GroundTruth> &own = labels.emplace_back();
        for (int top = spacing / 2; top + side < h; top += spacing)
            for (int left = spacing / 2; left + side < w; left += spacing) {
                for (int y = top; y < top + side; y++) std::fill_n(&pixels.at(left, y, 0), 3 * side, 255);
                own.push_back({edges_box(sample_fractions(&samples.back(), {left, top, left + side, top + side})), 0});
            }
        folder.write(std::to_string(samples.size() - 1) + ".ppm", as_ppm(pixels));
        samples.back().gt_boxes = own.data();
        samples.back().gt_count = (int)own.size();
    }
};

constexpr int SIDE = 32;

LoaderOptions tile_options()
{
    LoaderOptions options = {};
    Augmentation &a = options.augmentation;
    a.resize = a.saturation = a.exposure = 1;
    a.max_gt_boxes = 200;
    a.tile = options.w = options.h = options.largest_side = SIDE;
    options.batch_size = 4;
    options.format = {3};
    options.device_budget = 4 * MIB;
    return options;
}

struct Rendered {
    std::vector<float> red;
    std::vector<GroundTruth> gt_boxes;
};

std::vector<Rendered> render(Squares *data, const LoaderOptions &options, int batches)
{
    MockGpu gpu(2, MockGpu::PROMPT);
    Error err = {};
    Loader *loader = nullptr;
    capture_stderr([&] { loader = loader_open(&gpu, &data->dataset, &options, &err); });
    if (!loader) throw std::runtime_error(err.message);
    std::vector<Rendered> rendered;
    InputTransform transforms[4];
    int first[5];
    std::vector<GroundTruth> gt_boxes((size_t)4 * options.augmentation.max_gt_boxes);
    while (batches-- && loader_next(loader, SIDE, SIDE, transforms, first, gt_boxes.data(), &err)) {
        for (int i = 0; i < 4; i++) {
            std::vector<uint8_t> copies[MAX_PATCHES];
            for (int k = 0; k < transforms[i].patch_count; k++) {
                Source &s = transforms[i].patches[k].source;
                copies[k].resize(3 * ((size_t)(s.w + s.skip) * s.h - s.skip));
                gpu.copy(&gpu, QUEUE_COMPUTE, copies[k].data(), s.pixels, copies[k].size(), &err);
                gpu.synchronize(&gpu, QUEUE_COMPUTE, &err);
                s.pixels = copies[k].data();
            }
            Rendered &r = rendered.emplace_back();
            r.gt_boxes.assign(gt_boxes.begin() + first[i], gt_boxes.begin() + first[i + 1]);
            for (int at = 0; at < SIDE * SIDE; at++)
                r.red.push_back(transform_color(transforms[i], 3, at % SIDE, at / SIDE, SAMPLING_GENERAL).r);
        }
        loader_release(loader, &err);
    }
    EXPECT_FALSE(failed(&err)) << err.message;
    loader_close(loader);
    return rendered;
}

// The bright pixels are those within the labels, to a pixel.
void expect_labels_on_squares(const Rendered &r)
{
    for (int v = 0; v < SIDE; v++)
        for (int u = 0; u < SIDE; u++) {
            float depth = -INFINITY;
            for (const GroundTruth &gt : r.gt_boxes)
                depth = max_float(depth, min_float(gt.box.w * SIDE / 2 - fabsf((float)u + 0.5f - gt.box.x * SIDE),
                                                   gt.box.h * SIDE / 2 - fabsf((float)v + 0.5f - gt.box.y * SIDE)));
            ASSERT_TRUE(depth < 1 || r.red[v * SIDE + u] > 0.9f) << u << ' ' << v;
        }
    int bright = (int)std::count_if(r.red.begin(), r.red.end(), [](float red) { return red > 0.5f; });
    float labelled = 0;
    for (const GroundTruth &gt : r.gt_boxes) labelled += gt.box.w * gt.box.h * SIDE * SIDE;
    ASSERT_NEAR(bright, labelled, 0.3f * labelled + 25);
}

TEST(TiledLoader, ShowsWindowsAtFullResolutionWithTheirLabels)
{
    Squares data;
    data.add_squares(300, 200, 20, 8);
    int whole = 0;
    for (const Rendered &r : render(&data, tile_options(), 10)) {
        ASSERT_NO_FATAL_FAILURE(expect_labels_on_squares(r));
        for (const GroundTruth &gt : r.gt_boxes) {
            ASSERT_LT(gt.box.w * SIDE, 8.01f);
            whole += gt.box.w * SIDE > 7.99f;
        }
    }
    EXPECT_GT(whole, 40);
}

TEST(TiledLoader, MosaicsKeepTheirLabelsAndAreTheSameFromAnyCache)
{
    Squares data;
    data.add_squares(300, 200, 20, 8);
    data.add_squares(400, 24, 16, 8);
    data.add_squares(30, 30, 16, 8);
    LoaderOptions options = tile_options();
    Augmentation &a = options.augmentation;
    a.mosaic = a.mosaic_bound = a.flip = a.flip_vertical = a.letter_box = true;
    a.jitter = 0.1f;
    a.zoom = 2;
    for (const Rendered &r : render(&data, options, 30)) ASSERT_NO_FATAL_FAILURE(expect_labels_on_squares(r));

    a.rotate = 180;
    a.mixup = true;
    a.mosaic_mixup = 0.5f;
    a.resize = 1.5f;
    std::vector<Rendered> cached = render(&data, options, 20);
    options.device_budget = 0;
    for (size_t host_budget : {(size_t)0, 64 * MIB}) {
        options.host_budget = host_budget;
        std::vector<Rendered> fetched = render(&data, options, 20);
        ASSERT_EQ(fetched.size(), cached.size());
        for (size_t i = 0; i < cached.size(); i++) ASSERT_EQ(fetched[i].red, cached[i].red) << i;
    }
}

TEST(TiledLoader, CropsHoldAllThatARotatedPatchShows)
{
    Squares data;
    data.add_squares(300, 300, 20, 8);
    LoaderOptions options = tile_options();
    options.augmentation.rotate = 180;
    options.augmentation.flip = true;
    const float mean = (float)data.samples[0].gt_count * 64 / (300 * 300);  // which is rendered beyond a crop
    int filled = 0;
    for (const Rendered &r : render(&data, options, 25))
        filled += std::count_if(r.red.begin(), r.red.end(), [=](float red) { return fabsf(red - mean) < 1e-6f; }) > 1;
    EXPECT_GT(filled, 0);  // at the image's edges, near which less than half of the windows lie
    EXPECT_LT(filled, 45);
}

TEST(TileSampler, TakesEachCellAndFavoursSparseObjects)
{
    Squares data;
    data.add_squares(320, 160, 16, 4);
    data.add_squares(320, 320, 400, 4);
    Arena arena = {};
    Error err = {};
    TileSampler sampler;
    ASSERT_TRUE(tile_sampler_open(&sampler, &data.dataset, {32, 32}, &arena, &err));
    ASSERT_EQ(dataset_epoch_size(&data.dataset, sampler.size), 150);
    Random random = {3};
    int on_object = 0;
    for (int cell = 0; cell < 150; cell++) {
        auto [sample, center] = tile_draw(&sampler, cell, &random);
        ASSERT_EQ(sample, cell >= 50);
        ASSERT_TRUE(sample == 1 || (int)center.y / 32 * 10 + (int)center.x / 32 == cell);
        on_object += sample == 1 && fabsf(center.x - 202) <= 8 && fabsf(center.y - 202) <= 8;
    }
    EXPECT_NEAR(on_object, 50, 15);
    arena_free(&arena);
}

// For a 640 x 640 input, and one image with a square box of each of these sizes.
int chosen_tile(int w, int h, const std::vector<float> &sides)
{
    std::vector<GroundTruth> boxes(sides.size());
    for (size_t i = 0; i < sides.size(); i++) boxes[i].box = {0.5f, 0.5f, sides[i] / (float)w, sides[i] / (float)h};
    Sample sample = {"", 0, w, h, boxes.data(), (int)boxes.size(), 0};
    Dataset dataset = {"", &sample, 1, 1};
    Settings settings = {};
    settings.width = settings.height = 640;
    settings.augmentation.letter_box = true;
    return tile_for_dataset(&settings, &dataset);
}

TEST(TileChoice, IsForSmallObjectsInImagesThatAreShrunk)
{
    EXPECT_EQ(chosen_tile(5120, 3840, {40, 100, 110, 200}), 640);
    EXPECT_EQ(chosen_tile(4000, 3000, {30, 300, 300, 300}), 640);
    EXPECT_EQ(chosen_tile(4000, 3000, {60, 300, 900, 2000}), 0);
    EXPECT_EQ(chosen_tile(640, 512, {6, 8, 10}), 0);
    EXPECT_EQ(chosen_tile(1024, 768, {6, 8, 10}), 0);
    EXPECT_EQ(chosen_tile(5120, 3840, {}), 0);
    EXPECT_EQ(chosen_tile(16000, 12000, {200, 300, 500}), 1280);
}

TEST(TileChoice, LeavesHdVideoWholeUnlessItsBoxesAreTiny)
{
    EXPECT_EQ(chosen_tile(1280, 720, {20, 25, 30, 100}), 0);
    EXPECT_EQ(chosen_tile(1920, 1080, {30, 40, 45, 200}), 0);
    EXPECT_EQ(chosen_tile(1920, 1080, {12, 20, 45, 200}), 640);
    EXPECT_EQ(chosen_tile(3840, 2160, {60, 80, 90, 200}), 640);
}

TEST(TileChoice, DoesNotLoseMoreLargeBoxesThanItSavesSmallOnes)
{
    EXPECT_EQ(chosen_tile(4000, 3000, {25, 1500, 2000, 2500}), 0);
    EXPECT_EQ(chosen_tile(4000, 3000, {25, 25, 25, 2500}), 640);
}

}  // namespace
