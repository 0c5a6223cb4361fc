#include "data/augment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "data/label_map.h"

namespace
{

constexpr int W = 96, H = 64;
constexpr float CLOSE = 1e-3f;  // of a pixel

Augmentation plain()
{
    Augmentation a = {};
    a.resize = a.saturation = a.exposure = 1;
    a.max_gt_boxes = 200;
    return a;
}

LabelledSource labelled(int w, int h, const std::vector<GroundTruth> &gt_boxes = {})
{
    return {{nullptr, w, h, {}}, gt_boxes.data(), (int)gt_boxes.size()};
}

struct Augmented {
    InputTransform transform;
    std::vector<GroundTruth> gt_boxes;
};

Augmented augmented(const Augmentation &a, int seed, const std::vector<LabelledSource> &images)
{
    Augmented out = {{}, std::vector<GroundTruth>(a.max_gt_boxes)};
    out.gt_boxes.resize(augment(&a, random_start(1, RANDOM_AUGMENT, seed), images.data(), (int)images.size(), W, H,
                                &out.transform, out.gt_boxes.data()));
    return out;
}

struct Span {
    float low, high;
};

// One axis of a MosaicPatch, by the rule in input_transform.h alone. Positions count from the edge of the first pixel.
struct Mapping {
    int from, to, side, length;
    float first, step;

    float on_canvas(float fraction) const
    {
        return (float)from + 0.5f + (fraction * (float)length - 0.5f - first) / step;
    }
    Span on_canvas(float center, float size) const
    {
        float a = on_canvas(center - size / 2), b = on_canvas(center + size / 2);
        return {std::min(a, b), std::max(a, b)};
    }
    // The part of the image that the patch shows, in its pixels.
    Span window() const
    {
        float a = first + 0.5f - step / 2, b = a + step * (float)(to - from);
        return {std::min(a, b), std::max(a, b)};
    }
};

Mapping mapping(const MosaicPatch &t, int axis)
{
    return axis == 0 ? Mapping{t.left, t.right, W, t.source.w, t.x0, t.dx}
                     : Mapping{t.top, t.bottom, H, t.source.h, t.y0, t.dy};
}

std::pair<float, float> along(Box box, int axis)
{
    return axis == 0 ? std::pair(box.x, box.w) : std::pair(box.y, box.h);
}

// Inside the image, with classes counting from `first_class`.
std::vector<GroundTruth> random_gt_boxes(Random *random, int count, int first_class)
{
    std::vector<GroundTruth> gt_boxes(count);
    for (int i = 0; i < count; i++) {
        float w = random_float(random, 0.002f, 0.5f), h = random_float(random, 0.002f, 0.5f);
        gt_boxes[i] = {{random_float(random, w / 2, 1 - w / 2), random_float(random, h / 2, 1 - h / 2), w, h},
                       first_class + i};
    }
    return gt_boxes;
}

// Within its patch, a placed ground truth must cover just the pixels that show the original. One that is missing may
// show on at most one pixel; one that is placed must show on more, or on any at all if it may reach into another patch.
void expect_on_its_pixels(const MosaicPatch &patch, GroundTruth original, const std::vector<GroundTruth> &gt_boxes,
                          bool may_reach)
{
    auto placed =
        std::find_if(gt_boxes.begin(), gt_boxes.end(), [&](GroundTruth t) { return t.class_id == original.class_id; });
    float narrowest = INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        Mapping m = mapping(patch, axis);
        auto in_patch = [&](float position) { return clamp_float(position, (float)m.from, (float)m.to); };
        auto [center, size] = along(original.box, axis);
        Span shown = m.on_canvas(center, size);
        narrowest = std::min(narrowest, in_patch(shown.high) - in_patch(shown.low));
        if (placed == gt_boxes.end()) continue;
        std::tie(center, size) = along(placed->box, axis);
        EXPECT_NEAR(in_patch((center - size / 2) * (float)m.side), in_patch(shown.low), CLOSE);
        EXPECT_NEAR(in_patch((center + size / 2) * (float)m.side), in_patch(shown.high), CLOSE);
    }
    if (placed == gt_boxes.end())
        EXPECT_LE(narrowest, 1);
    else
        EXPECT_GT(narrowest, may_reach ? 0 : 1);
}

struct Range {
    float low = INFINITY, high = -INFINITY;

    void add(float value)
    {
        low = std::min(low, value);
        high = std::max(high, value);
    }
    // The values stay within the ends, and come within `gap` of both.
    void expect_fills(float from, float to, float gap) const
    {
        EXPECT_NEAR(low, from + gap / 2, gap / 2 + CLOSE);
        EXPECT_NEAR(high, to - gap / 2, gap / 2 + CLOSE);
    }
};

}  // namespace

TEST(Augment, WithoutOptionsStretchesAsOpenCvDoes)
{
    std::vector<GroundTruth> gt_boxes = {{{0.25f, 0.5f, 0.25f, 0.125f}, 3}};
    Augmented out = augmented(plain(), 0, {labelled(2 * W, H / 2, gt_boxes)});
    ASSERT_EQ(out.transform.patch_count, 1);
    const MosaicPatch &t = out.transform.patches[0];
    EXPECT_EQ(std::tuple(t.left, t.top, t.right, t.bottom), std::tuple(0, 0, W, H));
    EXPECT_EQ(std::tuple(t.x0, t.dx, t.y0, t.dy), std::tuple(0.5f, 2.f, -0.25f, 0.5f));
    EXPECT_EQ(std::tuple(t.hue, t.saturation, t.exposure), std::tuple(0.f, 1.f, 1.f));
    ASSERT_EQ(out.gt_boxes.size(), 1u);
    Box box = out.gt_boxes[0].box;
    EXPECT_EQ(std::tuple(box.x, box.y, box.w, box.h), std::tuple(0.25f, 0.5f, 0.25f, 0.125f));
}

TEST(Augment, BoxesLandOnThePixelsTheyLabel)
{
    constexpr int EACH = 10;
    Random random = {1};
    for (int seed = 0; seed < 800 && !HasFailure(); seed++) {
        Augmentation a = plain();
        a.jitter = 0.3f;
        a.flip = true;
        a.letter_box = seed & 1;
        a.mosaic_bound = seed & 2;
        a.resize = seed & 4 ? 1.5f : 1;
        a.flip_vertical = seed & 16;
        a.zoom = seed & 32 ? 2 : 0;
        std::vector<GroundTruth> gt_boxes[MOSAIC_PAIR_IMAGES];
        std::vector<LabelledSource> images(!(seed & 8) ? 1 : seed & 64 ? MOSAIC_PAIR_IMAGES : MOSAIC_IMAGES);
        for (size_t i = 0; i < images.size(); i++) {
            gt_boxes[i] = random_gt_boxes(&random, EACH, (int)i * EACH);
            int w = random_int(&random, 50, 400), h = random_int(&random, 50, 400);
            images[i] = labelled(w, h, gt_boxes[i]);
        }
        Augmented out = augmented(a, seed, images);
        for (size_t i = 0; i < images.size(); i++)
            for (GroundTruth gt : gt_boxes[i])
                expect_on_its_pixels(out.transform.patches[i], gt, out.gt_boxes, images.size() > 1 && !a.mosaic_bound);
    }
}

TEST(Augment, ZoomsBothAxesAlikeEvenlyInTheLogarithmAndFlipsHalf)
{
    Augmentation a = plain();
    a.zoom = 2;
    a.flip_vertical = true;
    Range octaves;
    int larger = 0, upended = 0;
    for (int seed = 0; seed < 1000; seed++) {
        MosaicPatch t = augmented(a, seed, {labelled(W, H)}).transform.patches[0];
        ASSERT_NEAR(t.dx, std::abs(t.dy), 1e-6);
        octaves.add(std::log2(t.dx));
        larger += t.dx < 1;
        upended += t.dy < 0;
        Span window = mapping(t, 0).window();
        ASSERT_TRUE(t.dx < 1 ? window.low > -CLOSE && window.high < W + CLOSE
                             : window.low < CLOSE && window.high > W - CLOSE);
    }
    octaves.expect_fills(-1, 1, 0.02f);
    EXPECT_NEAR(larger, 500, 64);  // four standard deviations
    EXPECT_NEAR(upended, 500, 64);
}

// The canvas pixels that sample the ellipse within a box must just fill the placed box.
// A quarter turn about the middle of a 200 x 100 image, which is then mirrored and halved.
TEST(Augment, PointsAndBoxesMoveByTheSameMap)
{
    WindowAxis x = {200, 0, 200, true, 100, 0, 0, 100}, y = {100, 0, 100, false, 50, 0, 0, 50};
    LabelMap map = {{0, 1, {100, 50}}, label_axis_map(&x, false), label_axis_map(&y, false), false, 0};
    Point first = label_map_point(&map, {0.5f, 0.6f}), last = label_map_point(&map, {0.6f, 0.9f});
    Box box = {0.55f, 0.75f, 0.1f, 0.3f};
    ASSERT_TRUE(label_map_box(&map, {}, &box));
    const float pairs[][2] = {{first.x, 45},       {first.y, 25},    {last.x, 30},      {last.y, 15},
                              {box.x * 100, 37.5}, {box.y * 50, 20}, {box.w * 100, 15}, {box.h * 50, 10}};
    for (auto [got, expected] : pairs) EXPECT_NEAR(got, expected, CLOSE);
}

// Each point is found on the canvas by inverting the patch's own sampling.
TEST(Augment, ARotatedPolygonGetsTheBoxAroundItsPoints)
{
    Augmentation a = plain();
    a.flip = a.flip_vertical = true;
    a.rotate = 40;
    const Point points[] = {{0.4f, 0.4f}, {0.6f, 0.55f}, {0.45f, 0.6f}};
    const Polygon triangle = {points, COUNT_OF(points)};
    const GroundTruth gt = {{0.5f, 0.5f, 0.2f, 0.2f}, 0};
    for (int seed = 0; seed < 20; seed++) {
        Augmented out = augmented(a, seed, {{{nullptr, 150, 200, {}}, &gt, 1, &triangle}});
        const MosaicPatch &t = out.transform.patches[0];
        Range columns, rows;
        for (Point p : points) {
            float x = p.x * 150 - 0.5f - t.x0, y = p.y * 200 - 0.5f - t.y0, det = t.dx * t.dy - t.x_down * t.y_across;
            columns.add((x * t.dy - y * t.x_down) / det + 0.5f);
            rows.add((y * t.dx - x * t.y_across) / det + 0.5f);
        }
        Box b = out.gt_boxes.at(0).box;
        columns.expect_fills((b.x - b.w / 2) * W, (b.x + b.w / 2) * W, CLOSE);
        rows.expect_fills((b.y - b.h / 2) * H, (b.y + b.h / 2) * H, CLOSE);
    }
}

TEST(Augment, ATurnedBoxHugsItsEllipse)
{
    Augmentation a = plain();
    a.flip = a.flip_vertical = a.mosaic_bound = true;
    a.rotate = 40;
    a.min_visible = 0.999f;
    const std::vector<GroundTruth> gt_boxes = {{{0.7f, 0.75f, 0.25f, 0.2f}, 0}};
    Range degrees;
    int placed = 0;
    for (int seed = 0; seed < 200; seed++) {
        std::vector<LabelledSource> images(seed % 2 ? MOSAIC_IMAGES : 1, labelled(150, 200));
        images[0] = labelled(150, 200, gt_boxes);
        Augmented out = augmented(a, seed, images);
        const MosaicPatch &t = out.transform.patches[0];
        ASSERT_NEAR(t.dx * t.x_down + t.y_across * t.dy, 0, 1e-5) << "the image is sheared";
        degrees.add(std::atan(t.y_across / t.dx) * 180 / PI);
        if (out.gt_boxes.empty()) continue;
        placed++;
        Range columns, rows;
        for (int row = -8; row < 4 * (t.bottom + 2); row++)
            for (int column = -8; column < 4 * (t.right + 2); column++) {
                float u = (float)column / 4, v = (float)row / 4;
                float x = (t.x0 + u * t.dx + v * t.x_down + 0.5f) / 150,
                      y = (t.y0 + u * t.y_across + v * t.dy + 0.5f) / 200;
                if (std::hypot((x - 0.7f) / 0.125f, (y - 0.75f) / 0.1f) < 1) columns.add(u + 0.5f), rows.add(v + 0.5f);
            }
        Box b = out.gt_boxes[0].box;
        columns.expect_fills((b.x - b.w / 2) * W, (b.x + b.w / 2) * W, 0.3f);
        rows.expect_fills((b.y - b.h / 2) * H, (b.y + b.h / 2) * H, 0.3f);
    }
    degrees.expect_fills(-40, 40, 2);
    EXPECT_GT(placed, 80);
}

TEST(Augment, DropsBoxesOfWhichTooLittleShows)
{
    Augmentation a = plain();
    a.min_visible = 0.3f;
    const std::vector<GroundTruth> gt_boxes = {{{0, 0.5f, 0.5f, 0.5f}, 0},
                                               {{0, 1, 0.5f, 0.5f}, 1}};  // a half, and a quarter
    Augmented out = augmented(a, 0, {labelled(W, H, gt_boxes)});
    ASSERT_EQ(out.gt_boxes.size(), 1u);
    EXPECT_EQ(out.gt_boxes[0].class_id, 0);
}

TEST(Augment, MovesEachSideByWholePixelsWithinItsRange)
{
    const struct {
        float jitter, resize, minimum, maximum, gap;
    } cases[] = {{0.25f, 1, -50, 50, 0}, {0, 1.5f, -50, 33, 1}, {0, 0.5f, -100, 0, 1}};
    for (const auto &c : cases) {
        Augmentation a = plain();
        a.jitter = c.jitter;
        a.resize = c.resize;
        Range insets[4];
        for (int seed = 0; seed < 2000; seed++) {
            MosaicPatch patch = augmented(a, seed, {labelled(200, 200)}).transform.patches[0];
            Span x = mapping(patch, 0).window(), y = mapping(patch, 1).window();
            const float sides[] = {x.low, y.low, 200 - x.high, 200 - y.high};
            for (int i = 0; i < 4; i++) {
                ASSERT_NEAR(sides[i], roundf(sides[i]), CLOSE);
                ASSERT_TRUE(c.jitter > 0 || fabsf(sides[i] - sides[i ^ 1]) < CLOSE) << "the axes share resize's draws";
                insets[i].add(sides[i]);
            }
        }
        for (const Range &range : insets) range.expect_fills(c.minimum, c.maximum, c.gap);
    }
}

TEST(Augment, LetterboxKeepsTheShapeAndCentresIt)
{
    Augmentation a = plain();
    a.letter_box = true;
    MosaicPatch wide = augmented(a, 0, {labelled(300, 100)}).transform.patches[0];
    MosaicPatch tall = augmented(a, 0, {labelled(100, 200)}).transform.patches[0];
    for (const MosaicPatch &patch : {wide, tall}) {
        EXPECT_EQ(patch.dx, 300.f / W);
        EXPECT_EQ(patch.dy, 300.f / W);
        EXPECT_NEAR(mapping(patch, 0).on_canvas(0.5f), W / 2.0, CLOSE);
        EXPECT_NEAR(mapping(patch, 1).on_canvas(0.5f), H / 2.0, CLOSE);
    }
}

TEST(Augment, DrawsColourAndFlipOverTheirRanges)
{
    Augmentation a = plain();
    a.hue = 0.1f;
    a.saturation = 1.5f;
    a.exposure = 2;
    a.flip = true;
    Range hue, saturation, exposure;
    int mirrored = 0, darker = 0;
    for (int seed = 0; seed < 4000; seed++) {
        MosaicPatch patch = augmented(a, seed, {labelled(50, 50)}).transform.patches[0];
        hue.add(patch.hue);
        saturation.add(patch.saturation);
        exposure.add(patch.exposure);
        mirrored += patch.dx < 0;
        darker += patch.exposure < 1;
    }
    hue.expect_fills(-0.1f, 0.1f, 0.01f);
    saturation.expect_fills(1 / 1.5f, 1.5f, 0.01f);
    exposure.expect_fills(0.5f, 2, 0.01f);
    EXPECT_NEAR(mirrored, 2000, 130);  // four standard deviations
    EXPECT_NEAR(darker, 2000, 130);
}

TEST(Augment, OnlyPlainJitterRepeatsTheEdges)
{
    Augmentation boxed = plain(), resized = plain();
    boxed.letter_box = true;
    resized.resize = 1.5f;
    auto extends = [](const Augmentation &a) {
        return augmented(a, 1, {labelled(50, 50)}).transform.patches[0].extends;
    };
    EXPECT_TRUE(extends(plain()));
    EXPECT_FALSE(extends(boxed));
    EXPECT_FALSE(extends(resized));
}

TEST(Augment, MosaicFillsEachQuadrantFromTheOppositeCorner)
{
    Range cut_x, cut_y;
    for (int seed = 0; seed < 500; seed++) {
        InputTransform p = augmented(plain(), seed, std::vector(MOSAIC_IMAGES, labelled(2 * W, 2 * H))).transform;
        ASSERT_EQ(p.patch_count, 4);
        int x = p.patches[0].right, y = p.patches[0].bottom;
        cut_x.add((float)x);
        cut_y.add((float)y);
        for (int i = 0; i < 4; i++) {
            const MosaicPatch &t = p.patches[i];
            ASSERT_EQ(std::pair(t.left, t.right), i % 2 ? std::pair(x, W) : std::pair(0, x));
            ASSERT_EQ(std::pair(t.top, t.bottom), i / 2 ? std::pair(y, H) : std::pair(0, y));
            ASSERT_EQ(std::pair(t.dx, t.dy), std::pair(2.f, 2.f));
            ASSERT_EQ(mapping(t, 0).on_canvas(i % 2 ? 0 : 1), x);
            ASSERT_EQ(mapping(t, 1).on_canvas(i / 2 ? 0 : 1), y);
        }
    }
    cut_x.expect_fills(19, 76, 0);
    cut_y.expect_fills(12, 51, 0);
}

// The image's corner meets the cut if it was aligned, or if there was fill to slide past: along one axis, half the time
// plus half the rest. Fill stays only where the quadrant is too large to slide.
TEST(Augment, MosaicSlidesPastFill)
{
    Augmentation a = plain();
    a.jitter = 0.2f;
    a.flip = true;
    int at_corner = 0;
    for (int seed = 0; seed < 1000; seed++) {
        InputTransform p = augmented(a, seed, std::vector(MOSAIC_IMAGES, labelled(1000, 1000))).transform;
        for (int i = 0; i < 4; i++) {
            Mapping m = mapping(p.patches[i], 0);
            Span image = m.on_canvas(0.5f, 1);
            float fill = i % 2 ? image.low - (float)m.from : (float)m.to - image.high;
            ASSERT_LE(fill, CLOSE) << "the quadrant leaves a fifth to slide by, and no fill is as wide";
            at_corner += fill > -1;
        }
    }
    EXPECT_NEAR(at_corner, 3000, 150);
}

TEST(Augment, MosaicBoundKeepsBoxesInTheirQuadrant)
{
    std::vector<GroundTruth> overhanging = {{{0.9f, 0.9f, 0.6f, 0.6f}, 0}};
    std::vector<LabelledSource> images = {labelled(200, 200, overhanging), labelled(9, 9), labelled(9, 9),
                                          labelled(9, 9)};
    for (bool bound : {false, true}) {
        Augmentation a = plain();
        a.jitter = 0.3f;
        a.mosaic_bound = bound;
        int reaching_over = 0;
        for (int seed = 0; seed < 100; seed++) {
            Augmented out = augmented(a, seed, images);
            for (GroundTruth t : out.gt_boxes)
                reaching_over += (t.box.x + t.box.w / 2) * W > (float)out.transform.patches[0].right + CLOSE;
        }
        EXPECT_EQ(reaching_over == 0, bound);
    }
}

TEST(Augment, KeepsARandomChoiceOfBoxesInRandomOrder)
{
    std::vector<GroundTruth> gt_boxes(6, {{0.5f, 0.5f, 0.9f, 0.9f}, 0});
    for (int i = 0; i < 6; i++) gt_boxes[i].class_id = i;
    Augmentation a = plain();
    a.max_gt_boxes = 3;
    std::set<std::tuple<int, int, int>> choices;
    for (int seed = 0; seed < 2000; seed++) {
        std::vector<GroundTruth> kept = augmented(a, seed, {labelled(50, 50, gt_boxes)}).gt_boxes;
        ASSERT_EQ(kept.size(), 3u);
        choices.insert({kept[0].class_id, kept[1].class_id, kept[2].class_id});
    }
    EXPECT_EQ(choices.size(), 6u * 5 * 4);
    a.max_gt_boxes = 8;
    EXPECT_EQ(augmented(a, 0, std::vector(MOSAIC_IMAGES, labelled(50, 50, gt_boxes))).gt_boxes.size(), 8u);
}

TEST(Augment, StaysSoundWithDegenerateWindows)
{
    const int sides[] = {1, 2, 3, 65500};
    Random random = {2};
    std::vector<GroundTruth> gt_boxes = random_gt_boxes(&random, 20, 0);
    gt_boxes.insert(gt_boxes.end(), {{{0, 0, 1, 1}, 0}, {{1, 1, 1, 1}, 0}, {{0.5f, 0.5f, 3, 3}, 0}, {{1, 1, 0, 0}, 0}});
    for (int seed = 0; seed < 4000; seed++) {
        Augmentation a = plain();
        a.jitter = random_float(&random, 0, 2);
        a.resize = random_scale(&random, 10);
        a.flip = true;
        a.letter_box = seed & 16;
        LabelledSource image = labelled(sides[seed % 4], sides[seed / 4 % 4], gt_boxes);
        Augmented out = augmented(a, seed, std::vector(seed & 32 ? MOSAIC_IMAGES : 1, image));
        for (int i = 0; i < out.transform.patch_count; i++) {
            const MosaicPatch &t = out.transform.patches[i];
            ASSERT_TRUE(std::isfinite(t.x0) && std::isfinite(t.y0) && std::isnormal(t.dx) && t.dy > 0);
        }
        for (GroundTruth t : out.gt_boxes) {
            ASSERT_TRUE(t.box.x > 0 && t.box.x < 1 && t.box.y > 0 && t.box.y < 1);
            ASSERT_TRUE(t.box.w >= 1.f / W && t.box.w <= 1 && t.box.h >= 1.f / H && t.box.h <= 1);
        }
    }
}

TEST(Augment, MixupBlendsTwoWholePicturesAndKeepsBothSetsOfBoxes)
{
    std::vector<GroundTruth> first = {{{0.3f, 0.4f, 0.2f, 0.2f}, 0}}, second = {{{0.6f, 0.5f, 0.3f, 0.4f}, 1}};
    Augmented out = augmented(plain(), 1, {labelled(200, 100, first), labelled(50, 70, second)});
    EXPECT_TRUE(out.transform.effects.blended);
    ASSERT_EQ(out.gt_boxes.size(), 2u);
    for (int i = 0; i < 2; i++) {
        const MosaicPatch &t = out.transform.patches[i];
        EXPECT_EQ(std::vector({t.left, t.top, t.right, t.bottom}), std::vector({0, 0, W, H}));
        EXPECT_NEAR(box_iou(out.gt_boxes[i].box, (i ? second : first)[0].box), 1, CLOSE);
    }
    EXPECT_FALSE(augmented(plain(), 1, {labelled(200, 100)}).transform.effects.blended);
}

TEST(Augment, HalfThePicturesAreMixedInTheWaysThatAreOn)
{
    Augmentation a = plain();
    a.mosaic = a.mixup = a.cutmix = true;
    int counts[MOSAIC_IMAGES + 1] = {};
    Random random = {1};
    for (int i = 0; i < 6000; i++) counts[augment_draw_images(&a, &random)]++;
    EXPECT_NEAR(counts[1], 3000, 160);  // four standard deviations, as below
    EXPECT_NEAR(counts[MOSAIC_IMAGES], 1000, 120);
    EXPECT_EQ(counts[1] + counts[MIXUP_IMAGES] + counts[MOSAIC_IMAGES], 6000);
}

TEST(Augment, BlurComesInThirdsWithinWhatTheSmallestBoxBearsAndNoiseInHalves)
{
    Augmentation a = plain();
    a.blur = 9, a.noise = 51;
    std::vector<GroundTruth> gt_boxes = {{{0.5f, 0.5f, 1, 1}, 0},
                                         {{0.5f, 0.5f, 0.4f, 1}, 0}};  // 38 pixels allow a blur of 4
    int sharp = 0, background = 0, whole = 0, noisy = 0;
    std::set<uint32_t> seeds;
    for (int seed = 0; seed < 900; seed++) {
        Effects e = augmented(a, seed, {labelled(W, H, gt_boxes)}).transform.effects;
        sharp += e.blur == 0;
        background += e.blur == 8 && e.spares_boxes;
        whole += e.blur == 2 && !e.spares_boxes;
        noisy += e.noise == 0.2f;
        seeds.insert(e.seed);
    }
    for (int count : {sharp, background, whole}) EXPECT_NEAR(count, 300, 57);  // four standard deviations
    EXPECT_NEAR(noisy, 450, 60);
    EXPECT_EQ(seeds.size(), 900u);
}
