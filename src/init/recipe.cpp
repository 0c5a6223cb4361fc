#include "init/recipe.h"

constexpr int USUAL_BATCH = 64;
constexpr int EPOCHS = 300, LEAST_ITERATIONS = 2000, MOST_BURN_IN = 1000;

// Many published cfgs come with batch=1, for inference.
static int set_batch(Draft *d)
{
    const Settings *model = &d->model->settings;
    bool trains = settings_batch(model) > 1;
    int batch = trains ? settings_batch(model) : USUAL_BATCH;
    draft_set(d, d->net, "Images per update, and the number of groups they form for batch normalisation.", "batch",
              "%d", batch);
    draft_set(d, d->net, nullptr, "subdivisions", "%d", trains ? model->subdivisions : 1);
    return batch;
}

void recipe_apply(Draft *d, int images)
{
    int batch = set_batch(d);
    int iterations =
        clamp_int(round_up(ceil_div((int64_t)EPOCHS * images, batch), 100), LEAST_ITERATIONS, INT32_MAX / 2);
    const char *length = arena_printf(&d->arena, d->err, "Updates: %lld passes over the %d training images.",
                                      (long long)iterations * batch / max_int(images, 1), images);
    draft_set(d, d->net, length, "max_batches", "%d", iterations);
    draft_set(d, d->net, "The rate rises for burn_in updates, and falls to a tenth at 80% and at 90% of max_batches.",
              "learning_rate", "%g", d->model->settings.schedule.learning_rate);
    draft_set(d, d->net, nullptr, "burn_in", "%d", min_int(iterations / 10, MOST_BURN_IN));
    draft_set(d, d->net, nullptr, "policy", "steps");
    draft_set(d, d->net, nullptr, "steps", "%d,%d", iterations / 10 * 8, iterations / 10 * 9);
    draft_set(d, d->net, nullptr, "scales", "0.1,0.1");
}
