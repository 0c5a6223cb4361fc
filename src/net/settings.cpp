#include "net/settings.h"

#include <float.h>
#include <limits.h>

#include "layers/layer.h"

constexpr int MAX_BATCH = 1 << 15;
constexpr int MAX_TRUTHS = 100000;

static int required_int(Section *s, const char *key, int high)
{
    if (!section_has(s, key)) section_fail(s, nullptr, "needs `%s`, such as width=416, height=416 and channels=3", key);
    return section_int(s, key, 1, 1, high);
}

static void read_batch(Settings *settings, Section *s, bool training)
{
    int batch = section_int(s, "batch", 1, 1, MAX_BATCH),
        subdivisions = section_int(s, "subdivisions", 1, 1, MAX_BATCH);
    settings->subdivisions = min_int(subdivisions, batch);
    settings->mini_batch = batch / settings->subdivisions;
    if (!training || failed(s->err)) return;
    if (batch == 1)
        section_fail(s, "batch", "these are the test settings; use e.g. batch=64 to train");
    else if (subdivisions != settings->subdivisions || settings_batch(settings) != batch)
        section_warn(s, "subdivisions",
                     "does not divide batch=%d on line %d; an update takes %d images, in mini-batches of %d", batch,
                     section_line(s, "batch"), settings_batch(settings), settings->mini_batch);
}

static void read_steps(Schedule *schedule, Section *s, bool training)
{
    int steps = section_ints(s, "steps", &schedule->steps), scales = section_floats(s, "scales", &schedule->scales);
    schedule->step_count = min_int(steps, scales);
    if (!training || schedule->policy != POLICY_STEPS || failed(s->err)) return;
    if (steps == 0)
        section_fail(s, "policy", "needs `steps` and `scales`, such as steps=4800,5400 and scales=.1,.1");
    else if (scales < steps)
        section_fail(s, "scales", "%d scales for the %d steps on line %d; give one for each", scales, steps,
                     section_line(s, "steps"));
    else if (scales > steps)
        section_warn(s, "scales", "%d scales for the %d steps on line %d; the rest are not used", scales, steps,
                     section_line(s, "steps"));
    for (int i = 0; i < steps; i++) {
        if (schedule->steps[i] <= schedule->max_batches) continue;
        section_warn(s, "steps", "step %d lies beyond max_batches=%d on line %d and never happens", schedule->steps[i],
                     schedule->max_batches, section_line(s, "max_batches"));
        break;
    }
}

static void read_schedule(Schedule *schedule, Section *s, bool training)
{
    static const char *const POLICIES[] = {"constant", "steps", "step", "exp", "poly", "sigmoid", "random", "sgdr"};
    schedule->policy =
        (Policy)section_choice(s, "policy", POLICIES, COUNT_OF(POLICIES), POLICY_CONSTANT, POLICY_CONSTANT);
    schedule->learning_rate = section_float(s, "learning_rate", 0.001f, 0, FLT_MAX);
    schedule->learning_rate_min = section_float(s, "learning_rate_min", 1e-5f, 0, FLT_MAX);
    schedule->max_batches = section_int(s, "max_batches", 0, 0, INT_MAX - 1);
    schedule->burn_in = section_int(s, "burn_in", 0, 0, INT_MAX);
    schedule->power = section_float(s, "power", 4, 0, FLT_MAX);
    schedule->scale = section_float(s, "scale", 1, 0, FLT_MAX);
    schedule->gamma = section_float(s, "gamma", 1, -FLT_MAX, FLT_MAX);
    schedule->step = section_int(s, "step", 1, 1, INT_MAX);
    schedule->sgdr_cycle = section_int(s, "sgdr_cycle", max_int(schedule->max_batches, 1), 1, INT_MAX);
    schedule->sgdr_mult = section_int(s, "sgdr_mult", 2, 1, 1000);
    if (training && schedule->max_batches == 0 && !failed(s->err))
        section_fail(s, "max_batches", "give the number of iterations to train for, such as max_batches=6000");
    read_steps(schedule, s, training);
}

static void read_augmentation(Augmentation *a, Section *net)
{
    a->hue = section_float(net, "hue", 0, 0, 1);
    a->saturation = section_float(net, "saturation", 1, 0.01f, 100);
    a->exposure = section_float(net, "exposure", 1, 0.01f, 100);
    a->flip = section_flag(net, "flip", true);
    a->mosaic = section_flag(net, "mosaic", false);
    a->mosaic_bound = section_flag(net, "mosaic_bound", false);
    a->letter_box = section_flag(net, "letter_box", false);
    a->resize_step = section_int(net, "resize_step", 32, 1, MAX_SIDE);
    a->jitter = 0.2f;
    a->resize = 1;
    a->max_truths = 200;
}

void settings_read_head(Settings *settings, Section *head)
{
    Augmentation *a = &settings->augmentation;
    a->jitter = section_float(head, "jitter", 0.2f, 0, 1);
    a->resize = section_float(head, "resize", 1, 0.01f, 100);
    a->max_truths = section_int(head, "max", 200, 1, MAX_TRUTHS);
    float random = section_float(head, "random", 0, 0, 4);
    a->random = random == 1 ? 1.4f : random > 0 && random < 1 ? 1 / random : random;
}

bool settings_read(Settings *settings, Section *net, bool training)
{
    settings->width = required_int(net, "width", MAX_SIDE);
    settings->height = required_int(net, "height", MAX_SIDE);
    settings->channels = required_int(net, "channels", MAX_CHANNELS);
    read_batch(settings, net, training);
    settings->momentum = section_float(net, "momentum", 0.9f, 0, 1);
    settings->decay = section_float(net, "decay", 0.0001f, 0, FLT_MAX);
    read_schedule(&settings->schedule, net, training);
    read_augmentation(&settings->augmentation, net);

    // Keys for classifiers and tracking, and Darknet's own tuning knobs.
    section_ignore(net,
                   "angle aspect min_crop max_crop max_epochs seen time_steps augment_speed B1 B2 eps optimized_memory "
                   "workspace_size_limit_MB use_cuda_graph loss_scale max_chart_loss show_receptive_field");
    layer_disregard(net,
                    "adam ema_alpha mixup cutmix blur gaussian_noise label_smooth_eps track contrastive adversarial_lr "
                    "dynamic_minibatch equidistant_point badlabels_rejection_percentage");
    return !failed(net->err);
}
