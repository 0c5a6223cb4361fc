#include "project/pixel_range.h"

#include <algorithm>

constexpr int OUTLIER_SHARE = 50;  // one image in so many may have values beyond each end
constexpr int MARGIN_SHARE = 16;   // of the range, added at each end for the images to come
constexpr int MIN_TYPICAL_LEVELS = 8;

// Zeros for an image that has 8 bits, is blank or cannot be read.
static ValueRange used_range(const char *path)
{
    Error ignored = {};
    ImageInfo info;
    ValueRange used;
    bool known = image_probe(path, &info, &ignored) && info.is_16_bit && image_used_range(path, &used, &ignored);
    return known && used.low < used.high ? used : ValueRange{};
}

// A few images with a fire or the sun in them must not flatten all others, but none may fall outside altogether.
static ValueRange common_range(ValueRange *ranges, int count)
{
    int outliers = count / OUTLIER_SHARE;
    std::sort(ranges, ranges + count, [](ValueRange a, ValueRange b) { return a.low < b.low; });
    int low = ranges[outliers].low, highest_low = ranges[count - 1].low;
    std::sort(ranges, ranges + count, [](ValueRange a, ValueRange b) { return a.high > b.high; });
    int high = max_int(ranges[outliers].high, highest_low);
    low = min_int(low, ranges[count - 1].high);
    if (high - low > UINT16_MAX / 2) return {0, UINT16_MAX};  // photos, which are to look like their 8-bit copies
    int margin = (int)ceil_div(high - low, MARGIN_SHARE);
    return {max_int(low - margin, 0), min_int(high + margin, UINT16_MAX)};
}

// The values of a camera without calibration can drift further than any one image reaches.
static bool check_typical_contrast(ValueRange *ranges, int count, ValueRange common, const char *folder, Error *err)
{
    ValueRange *typical = ranges + count / 2;
    std::nth_element(ranges, typical, ranges + count,
                     [](ValueRange a, ValueRange b) { return a.high - a.low < b.high - b.low; });
    return (typical->high - typical->low) * 256 >= MIN_TYPICAL_LEVELS * (common.high - common.low) ||
           fail(err,
                "%s: its 16-bit images use the values %d to %d, but a typical one only %d to %d, so most would be "
                "nearly flat; scale each to 8 bits by itself, or give -model a cfg with the pixel_range that you want",
                text_show(folder).text, common.low, common.high, typical->low, typical->high);
}

bool adapt_pixel_range(CfgEditor *editor, const Collection *c, Pool *pool)
{
    if (editor->model->settings.pixel_range.high > 0) return true;
    ValueRange *ranges = ARENA_NEW(&editor->arena, ValueRange, c->count, editor->err);
    if (!ranges) return false;
    pool_for(pool, c->count, [&](int i, int) { ranges[i] = used_range(c->items[i].image); });
    ValueRange *end = std::remove_if(ranges, ranges + c->count, [](ValueRange range) { return range.high == 0; });
    if (end == ranges) return true;
    int count = (int)(end - ranges);
    ValueRange range = common_range(ranges, count);
    if (!check_typical_contrast(ranges, count, range, c->tree.root, editor->err)) return false;
    cfg_editor_set(editor, editor->net,
                   "The values of a 16-bit image that become black and white, as the data set uses them.",
                   "pixel_range", "%d,%d", range.low, range.high);
    return true;
}
