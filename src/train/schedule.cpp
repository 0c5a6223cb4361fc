#include "train/schedule.h"

#include <algorithm>

#include "base/box.h"
#include "base/random.h"

constexpr int SIZE_PERIOD = 10;          // iterations between changes of size
constexpr int LARGEST_AT_THE_END = 100;  // iterations

// The cfg calls the warm-up `burn_in`.
static double warmup_rate(const Schedule *s, int iteration)
{
    return s->learning_rate * pow((double)iteration / s->warmup_iterations, s->power);
}

static double stepped_rate(const Schedule *s, int iteration)
{
    double rate = s->learning_rate;
    for (int i = 0; i < s->step_count; i++)
        if (s->steps[i] <= iteration) rate *= s->scales[i];
    return rate;
}

static double restarted_rate(const Schedule *s, int iteration)
{
    int64_t cycle = s->sgdr_cycle, into = s->sgdr_mult == 1 ? (iteration - 1) % cycle + 1 : iteration;
    for (; into > cycle; cycle *= s->sgdr_mult) into -= cycle;
    return s->learning_rate_min +
           (s->learning_rate - s->learning_rate_min) * (1 + cos(M_PI * (double)into / (double)cycle)) / 2;
}

static double policy_factor(const Schedule *s, uint64_t seed, int iteration)
{
    Random random = random_start(seed, RANDOM_RATE, iteration);
    int whole_steps = iteration / s->step;
    switch (s->policy) {
    case POLICY_STEP: return pow(s->scale, whole_steps);
    case POLICY_EXP: return pow(s->gamma, iteration);
    case POLICY_POLY: return pow(1 - (double)iteration / s->max_batches, s->power);
    case POLICY_SIGMOID: return 1 / (1 + exp((double)s->gamma * (iteration - s->step)));
    case POLICY_RANDOM: return powf(random_float(&random, 0, 1), s->power);
    default: return 1;
    }
}

float schedule_learning_rate(const Schedule *s, uint64_t seed, int iteration)
{
    if (iteration < s->warmup_iterations) return (float)warmup_rate(s, iteration);
    if (s->policy == POLICY_STEPS) return (float)stepped_rate(s, iteration);
    if (s->policy == POLICY_SGDR) return (float)restarted_rate(s, iteration);
    return (float)(s->learning_rate * policy_factor(s, seed, iteration));
}

static int scaled_side(int side, float factor, int step)
{
    return (int)lroundf(factor * (float)side / (float)step + 1) * step;
}

static Size scaled_size(const Settings *s, float factor)
{
    int step = s->augmentation.resize_step;
    Size size = {scaled_side(s->width, factor, step), scaled_side(s->height, factor, step)};
    return factor < 1 && (size.w > s->width || size.h > s->height) ? Size{s->width, s->height} : size;
}

Size schedule_size(const Settings *s, uint64_t seed, int iteration)
{
    float limit = s->augmentation.random;
    if (limit == 0) return {s->width, s->height};
    int period = (iteration - 1) / SIZE_PERIOD;
    if (period == 0 || iteration > s->schedule.max_batches - LARGEST_AT_THE_END) return scaled_size(s, limit);
    Random random = random_start(seed, RANDOM_SIZE, period);
    return scaled_size(s, random_scale(&random, limit));
}

Size schedule_largest_size(const Settings *s)
{
    return schedule_size(s, 0, s->schedule.max_batches);
}

bool schedule_fail_size(const Settings *s, const char *cfg, Size size, Error *err)
{
    return fail(err,
                "%s: the `random` key makes the input %d x %d, which does not suit this network; raise resize_step in "
                "[net], now %d",
                cfg, size.w, size.h, s->augmentation.resize_step);
}

int schedule_sizes(const Settings *s, uint64_t seed, int first, Arena *arena, Size **sizes, Error *err)
{
    int count = 0;
    *sizes = nullptr;
    auto add = [&](int iteration) {
        Size size = schedule_size(s, seed, iteration);
        if (std::any_of(*sizes, *sizes + count, [&](Size known) { return same_size(known, size); })) return true;
        return arena_append(arena, sizes, &count, size, err);
    };
    if (!add(s->schedule.max_batches)) return 0;
    for (int64_t i = first; s->augmentation.random > 0 && i < s->schedule.max_batches;
         i += SIZE_PERIOD - (i - 1) % SIZE_PERIOD)
        if (!add((int)i)) return 0;
    return count;
}
