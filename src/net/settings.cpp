#include "net/settings.h"

#include <float.h>
#include <limits.h>
#include <math.h>

#include <algorithm>

#include "base/text.h"

constexpr int MAX_BATCH = 1 << 15;
constexpr int MAX_BLUR = 1000;
constexpr int MAX_ECHO = 16;
constexpr float MAX_NOISE = 127;

// 0 after an error.
static int required_int(Section *s, const char *key, int example, int high)
{
    if (!section_has(s, key)) section_fail(s, nullptr, "needs `%s`, such as %s=%d", key, key, example);
    return section_int(s, key, 0, 1, high);
}

// Only training uses the batch, so other commands take any.
static int batch_key(Section *s, const char *key, bool training)
{
    return clamp_int(section_int(s, key, 1, training ? 1 : INT_MIN, training ? MAX_BATCH : INT_MAX), 1, MAX_BATCH);
}

static void read_batch(Settings *settings, Section *s, bool training)
{
    int batch = batch_key(s, "batch", training), subdivisions = batch_key(s, "subdivisions", training);
    settings->subdivisions = min_int(subdivisions, batch);
    settings->mini_batch = batch / settings->subdivisions;
    if (!training || section_invalid(s, "batch")) return;
    if (!section_has(s, "batch"))
        section_fail(s, nullptr, "needs `batch` to train, such as batch=64");
    else if (batch == 1)
        section_fail(s, "batch", "these are the test settings; use e.g. batch=64 to train");
    else if (batch % subdivisions)
        section_warn(s, "subdivisions", "%s batch=%d (%s); an update takes %d images, in mini-batches of %d",
                     subdivisions > batch ? "is larger than" : "does not divide", batch, section_place(s, "batch").text,
                     settings_batch(settings), settings->mini_batch);
}

static void check_steps(const Schedule *schedule, Section *s)
{
    const int *steps = schedule->steps, *end = steps + schedule->step_count;
    const int *late = std::find_if(steps, end, [=](int step) { return step > schedule->max_batches; });
    const int *early = std::is_sorted_until(steps, end);
    if (late < end && schedule->max_batches > 0)
        section_warn(s, "steps", "the steps from %d on lie beyond max_batches=%d (%s) and never happen", *late,
                     schedule->max_batches, section_place(s, "max_batches").text);
    else if (early < end)
        section_warn(s, "steps", "%d stands after %d and so takes effect only then; put the steps in rising order",
                     *early, early[-1]);
    if (std::any_of(schedule->scales, schedule->scales + schedule->step_count, [](float scale) { return scale < 0; }))
        section_fail(s, "scales", "a scale multiplies the learning rate, and cannot be negative");
}

static void read_steps(Schedule *schedule, Section *s, bool training)
{
    int steps = section_ints(s, "steps", &schedule->steps), scales = section_floats(s, "scales", &schedule->scales);
    schedule->step_count = min_int(steps, scales);
    if (!training || section_invalid(s, "steps") || section_invalid(s, "scales")) return;
    if (steps && schedule->policy != POLICY_STEPS && !section_invalid(s, "policy"))
        section_warn(s, "steps", "has no effect without policy=steps");
    if (schedule->policy != POLICY_STEPS) return;
    // "0,1,0,1" for "0.1,0.1" is a valid list, and would bring the rate to 0 at the first step.
    bool commas = scales > steps && schedule->scales[0] == 0;
    if (steps == 0)
        section_fail(s, "policy", "needs `steps` and `scales`, such as steps=4800,5400 and scales=.1,.1");
    else if (scales != steps)
        section_report(s, "scales", scales < steps || commas, "%d scale%s for %d step%s (%s); %s", scales,
                       scales == 1 ? "" : "s", steps, steps == 1 ? "" : "s", section_place(s, "steps").text,
                       scales < steps ? "give one for each"
                       : commas       ? "write decimals with a point, as in scales=.1,.1"
                                      : "the rest are not used");
    check_steps(schedule, s);
}

static void read_schedule(Schedule *schedule, Section *s, bool training)
{
    static const char *const POLICIES[] = {"constant", "steps", "step", "exp", "poly", "sigmoid", "random", "sgdr"};
    schedule->policy = (Policy)section_choice(s, "policy", POLICIES, COUNT_OF(POLICIES), POLICY_CONSTANT);
    schedule->learning_rate = section_float(s, "learning_rate", 0.001f, 0, FLT_MAX);
    schedule->learning_rate_min = section_float(s, "learning_rate_min", 1e-5f, 0, FLT_MAX);
    schedule->max_batches = section_int(s, "max_batches", 0, 0, INT_MAX - 1);
    schedule->warmup_iterations = section_int(s, "burn_in", 0, 0, INT_MAX);
    schedule->power = section_float(s, "power", 4, 0, FLT_MAX);
    schedule->scale = section_float(s, "scale", 1, 0, FLT_MAX);
    schedule->gamma = section_float(s, "gamma", 1, -FLT_MAX, FLT_MAX);
    schedule->step = section_int(s, "step", 1, 1, INT_MAX);
    schedule->sgdr_cycle = section_int(s, "sgdr_cycle", max_int(schedule->max_batches, 1), 1, INT_MAX);
    schedule->sgdr_mult = section_int(s, "sgdr_mult", 2, 1, 1000);
    if (training && schedule->max_batches == 0 && !section_invalid(s, "max_batches"))
        section_fail(s, "max_batches", "give the number of iterations to train for, such as max_batches=6000");
    if (training && schedule->learning_rate == 0)
        section_warn(s, "learning_rate", "no weight will change; use e.g. 0.001");
    if (training && schedule->max_batches > 0 && schedule->warmup_iterations > schedule->max_batches)
        section_warn(s, "burn_in", "lies beyond max_batches=%d (%s), so the rate never reaches learning_rate",
                     schedule->max_batches, section_place(s, "max_batches").text);
    if (training && schedule->policy == POLICY_SGDR && schedule->learning_rate > 0 &&
        schedule->learning_rate < schedule->learning_rate_min)
        section_warn(s, "learning_rate", "lies below learning_rate_min=%g, so policy=sgdr raises it; lower that too",
                     schedule->learning_rate_min);
    read_steps(schedule, s, training);
}

static Adam read_adam(Section *s)
{
    constexpr float MAX_KEPT = 0.9999999f;
    bool adam = section_flag(s, "adam", false), muon = section_flag(s, "muon", false);
    bool adamw = section_flag(s, "adamw", false) || muon;
    return {adam || adamw,
            section_float(s, "B1", 0.9f, 0, MAX_KEPT),
            section_float(s, "B2", 0.999f, 0, MAX_KEPT),
            section_float(s, "eps", 1e-6f, FLT_MIN, FLT_MAX),
            adamw,
            muon};
}

// For those who change the optimizer of a cfg and leave the other's keys.
static void check_optimizer(const Settings *settings, Section *s)
{
    constexpr float MAX_COUPLED_DECAY = 0.05f;
    if (settings->adam.decoupled && section_option(s, "momentum"))
        section_warn(s, "momentum", "has no effect with %s=1, where B1 takes its place",
                     settings->adam.muon ? "muon" : "adamw");
    if (!settings->adam.decoupled && settings->decay > MAX_COUPLED_DECAY && !section_invalid(s, "adamw"))
        section_fail(s, "decay", "without adamw=1 so much decay wipes out the weights; use e.g. 0.0005");
}

static Ema read_ema(Section *s, int max_batches, bool training)
{
    constexpr int ITERATIONS_AFTER = 1000;  // in which batch norm's statistics settle on the averaged weights
    Ema a = {section_float(s, "ema_alpha", 0, 0, 1), max_batches / 2, max_batches - ITERATIONS_AFTER, false};
    if (section_flag(s, "ema_final", false)) {
        if (a.decay > 0) return {a.decay, 0, INT_MAX, true};
        if (training && !section_invalid(s, "ema_alpha"))
            section_fail(s, "ema_final", "needs `ema_alpha`, such as ema_alpha=0.998");
    }
    if (a.decay > 0 && a.last > a.first) return a;
    if (a.decay > 0 && training && max_batches > 0)
        section_warn(s, "ema_alpha",
                     "has no effect with max_batches=%d (%s): weights are averaged from half of that "
                     "until %d iterations before the end",
                     max_batches, section_place(s, "max_batches").text, ITERATIONS_AFTER);
    return {};
}

static void read_mosaic(Augmentation *a, Section *net, bool training)
{
    a->mosaic = section_flag(net, "mosaic", false);
    a->mosaic_bound = section_flag(net, "mosaic_bound", false);
    a->mosaic_share = section_float(net, "mosaic_share", 0, 0.01f, 1);
    a->mosaic_until = section_float(net, "mosaic_until", 0, 0.01f, 1);
    if (training && !a->mosaic && a->mosaic_share > 0 && !section_invalid(net, "mosaic"))
        section_warn(net, "mosaic_share", "has no effect without mosaic=1");
}

static void read_augmentation(Augmentation *a, Section *net, bool training)
{
    a->hue = section_float(net, "hue", 0, 0, 1);
    a->saturation = section_float(net, "saturation", 1, 0.01f, 100);
    a->exposure = section_float(net, "exposure", 1, 0.01f, 100);
    a->flip = section_flag(net, "flip", true);
    a->flip_vertical = section_flag(net, "flip_vertical", false);
    read_mosaic(a, net, training);
    a->mixup = section_flag(net, "mixup", false);
    if (training && a->mixup && a->mosaic && a->mosaic_share == 1)
        section_warn(net, "mixup", "has no effect while mosaic_share=1 (%s) makes every sample a mosaic; lower that",
                     section_place(net, "mosaic_share").text);
    a->echo = section_int(net, "data_echo", 0, 0, MAX_ECHO);
    a->blur = section_int(net, "blur", 0, 0, MAX_BLUR);
    a->noise = min_float(section_float(net, "gaussian_noise", 0, 0, FLT_MAX), MAX_NOISE);
    a->letter_box = section_flag(net, "letter_box", false);
    a->interpolation = (Interpolation)section_choice(net, "interpolation", INTERPOLATION_NAMES,
                                                     COUNT_OF(INTERPOLATION_NAMES), INTERPOLATION_DARKNET);
    a->resize_step = section_int(net, "resize_step", 32, 1, MAX_SIDE);
    a->jitter = 0.2f;
    a->resize = 1;
    a->max_gt_boxes = 200;
}

void settings_read_head(Settings *settings, Section *head)
{
    Augmentation *a = &settings->augmentation;
    a->jitter = section_float(head, "jitter", 0.2f, 0, 1);
    a->resize = section_float(head, "resize", 1, 0.01f, 100);
    a->max_gt_boxes = section_int(head, "max", 200, 1, MAX_GT_BOXES);
    float random = section_float(head, "random", 0, 0, 4);
    a->random = random == 1 ? 1.4f : random > 0 && random < 1 ? 1 / random : random;
}

static void read_detector_task(Augmentation *a, Section *net)
{
    float zoom = section_float(net, "zoom", 1, 1, 16);
    a->zoom = zoom > 1 ? zoom : 0;
    a->rotate = section_float(net, "rotate", 0, 0, 180);
    a->min_visible = section_float(net, "min_visible", 0, 0, 0.99f);
    a->mosaic_mixup = section_float(net, "mosaic_mixup", 0, 0, 1);
    if (net->strict && !a->mosaic && a->mosaic_mixup > 0 && !section_invalid(net, "mosaic"))
        section_warn(net, "mosaic_mixup", "has no effect without mosaic=1");
    a->tile = section_int(net, "tile", 0, 0, IMAGE_MAX_SIDE);
    if (a->tile > 0 && a->tile < MIN_TILE)
        section_fail(net, "tile", "give a tile's side in pixels, from %d on, such as tile=640; 0 is for none",
                     MIN_TILE);
    layer_disregard(net, "cutmix label_smooth_eps");
    float angle = 0;
    if (net->strict && text_float(section_text(net, "angle", "0"), &angle) && angle != 0)
        section_warn(net, "angle", "has no effect on a detector, as in Darknet; rotate=%g rotates its samples",
                     fabsf(angle));
}

void settings_read_task(Settings *settings, Section *net, Task task)
{
    Augmentation *a = &settings->augmentation;
    a->oriented = task == TASK_OBB;
    if (a->oriented && !(a->letter_box = section_flag(net, "letter_box", true)))
        section_fail(net, "letter_box", "stretching an image would shear its oriented boxes; remove this line");
    if (task != TASK_CLASSIFY) return read_detector_task(a, net);
    layer_disregard(net, "zoom rotate min_visible mosaic_mixup tile");
    int short_side = min_int(settings->width, settings->height);
    int minimum = section_int(net, "min_crop", short_side, 1, 2 * MAX_SIDE);
    int maximum = section_int(net, "max_crop", 2 * short_side, 1, 2 * MAX_SIDE);
    a->crops = true;
    a->cropping = {min_int(minimum, maximum), max_int(minimum, maximum), section_float(net, "aspect", 1, 0.01f, 100),
                   fabsf(section_float(net, "angle", 0, -360, 360))};
    a->cutmix = section_flag(net, "cutmix", false);
    a->max_gt_boxes = MOSAIC_IMAGES;
    settings->label_smoothing = section_float(net, "label_smooth_eps", 0, 0, 1);
}

static ValueRange read_pixel_range(Section *net)
{
    int *values;
    int count = section_ints(net, "pixel_range", &values);
    if (count == 2 && values[0] >= 0 && values[0] < values[1] && values[1] <= UINT16_MAX) return {values[0], values[1]};
    if (count > 0)
        section_fail(net, "pixel_range",
                     "give the values of black and of white in 16-bit images, rising within 0 to 65535, such as "
                     "pixel_range=7000,9000");
    return {};
}

static BatchnormSettings read_batchnorm(Section *net)
{
    BatchnormSettings b = DARKNET_BATCHNORM;
    b.epsilon = section_float(net, "bn_epsilon", b.epsilon, 1e-12f, 1);
    if (!section_has(net, "bn_momentum")) return b;
    b.momentum = section_float(net, "bn_momentum", (float)b.momentum, 1e-6f, 1);
    b.first_variance = 1;  // from 0, each layer would amplify its input until the statistics had settled
    return b;
}

void settings_read(Settings *settings, Section *net, bool training)
{
    settings->width = required_int(net, "width", 416, MAX_SIDE);
    settings->height = required_int(net, "height", 416, MAX_SIDE);
    settings->channels = required_int(net, "channels", 3, MAX_CHANNELS);
    settings->pixel_range = read_pixel_range(net);
    settings->license = section_text(net, "license", nullptr);
    settings->nms_threshold = section_float(net, "nms_threshold", 0, 0.01f, 1);
    settings->scale = scale_read(net);
    settings->batchnorm = read_batchnorm(net);
    read_batch(settings, net, training);
    settings->momentum = section_float(net, "momentum", 0.9f, 0, 1);
    settings->decay = section_float(net, "decay", 0.0001f, 0, FLT_MAX);
    settings->clip_grad_norm = section_float(net, "clip_grad_norm", 0, 0, FLT_MAX);
    read_schedule(&settings->schedule, net, training);
    settings->adam = read_adam(net);
    if (training) check_optimizer(settings, net);
    settings->ema = read_ema(net, settings->schedule.max_batches, training);
    read_augmentation(&settings->augmentation, net, training);

    // Until settings_read_task.
    section_ignore(net,
                   "min_crop max_crop aspect angle cutmix label_smooth_eps zoom rotate min_visible mosaic_mixup tile");

    // Keys for tracking, and Darknet's own tuning knobs.
    section_ignore(net, "max_epochs seen time_steps augment_speed contrastive_jit_flip "
                        "contrastive_color optimized_memory workspace_size_limit_MB use_cuda_graph loss_scale "
                        "max_chart_loss show_receptive_field");
    layer_refuse_in_training(net, "track contrastive adversarial_lr "
                                  "dynamic_minibatch equidistant_point badlabels_rejection_percentage");
}
