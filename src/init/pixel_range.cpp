#include "init/pixel_range.h"

#include <algorithm>

constexpr int OUTLIER_SHARE = 50;  // one image in so many may have values beyond each end
constexpr int MARGIN_SHARE = 16;   // of the range, added at each end for the images to come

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

bool adapt_pixel_range(Draft *d, const Dataset *train, Pool *pool)
{
    if (d->model->settings.pixel_range.high > 0) return true;
    ValueRange *ranges = ARENA_NEW(&d->arena, ValueRange, train->count, d->err);
    if (!ranges) return false;
    pool_for(pool, train->count, [&](int i, int) { ranges[i] = used_range(train->samples[i].path); });
    ValueRange *end = std::remove_if(ranges, ranges + train->count, [](ValueRange range) { return range.high == 0; });
    if (end == ranges) return true;
    ValueRange range = common_range(ranges, (int)(end - ranges));
    draft_set(d, d->net, "The values of a 16-bit image that become black and white, as the training images use them.",
              "pixel_range", "%d,%d", range.low, range.high);
    return true;
}
