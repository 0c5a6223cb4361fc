#include "train/show.h"

#include <stdio.h>
#include <string.h>

#include "image/draw.h"
#include "image/effects.h"

constexpr int MOST_SHOWN = 100;

// Renders one sample at a time by the steps of training, in memory of its own.
struct SampleViewer {
    Arena arena;
    Executor executor;
    Plan plan;
    FeedLayout layout;
    Tensor canvas;
    char *feed;
    float *colours;
    Image image;
};

static bool viewer_open(SampleViewer *e, const Network *net, Device *device, Size size, Error *err)
{
    MicroBatchSpec spec = {TYPE_F32, true, 1, 1, size.w, size.h, false};
    e->layout = feed_layout(net, &spec);
    plan_begin(&e->plan, device->hardware, err);
    auto part = [&](size_t offset) { return plan_block_at(&e->plan, BLOCK_FEED, offset); };
    PreprocessOperands from = {part(e->layout.input), part(e->layout.first_truth), part(e->layout.truths)};
    e->canvas = plan_tensor(&e->plan, 1, {size.h, size.w, net->settings.channels}, TYPE_F32);
    plan_keep(&e->plan, e->canvas);
    plan_preprocess(&e->plan, preprocess_needs(&net->settings.augmentation), &from, e->canvas);
    if (!plan_end(&e->plan)) return false;
    ExecutorSizes sizes = {{}, e->plan.arena_bytes};
    sizes.blocks[BLOCK_FEED] = e->layout.bytes;
    e->feed = ARENA_NEW(&e->arena, char, e->layout.bytes, err);
    e->colours = (float *)arena_push(&e->arena, tensor_bytes(e->canvas), 1, err);
    return !failed(err) && image_allocate(size.w, size.h, 3, &e->image, err) &&
           executor_open(&e->executor, device, net, TYPE_F32, &sizes, nullptr, err) &&
           executor_load(&e->executor, &e->plan, err);
}

static void viewer_close(SampleViewer *e)
{
    executor_unload(&e->executor, &e->plan);
    executor_close(&e->executor);
    image_free(&e->image);
    arena_free(&e->arena);
}

static bool viewer_preprocess(SampleViewer *e, const InputTransform *transform, const Truth *truths, int truth_count,
                              Error *err)
{
    const int first_truth[] = {0, truth_count};
    memcpy(e->feed + e->layout.input, transform, sizeof *transform);
    memcpy(e->feed + e->layout.first_truth, first_truth, sizeof first_truth);
    memcpy(e->feed + e->layout.truths, truths, truth_count * sizeof *truths);
    Device *d = e->executor.device;
    if (!executor_write(&e->executor, BLOCK_FEED, e->feed, e->layout.bytes, err) || !d->run(d, &e->plan, err) ||
        !d->copy(d, QUEUE_COMPUTE, e->colours, plan_address(&e->plan, e->canvas), tensor_bytes(e->canvas), err) ||
        !d->synchronize(d, QUEUE_COMPUTE, err))
        return false;
    for (size_t i = 0; i < image_bytes(&e->image); i++)
        e->image.pixels[i] = (uint8_t)lroundf(255 * e->colours[element(e->canvas, i / 3, (int)(i % 3) % e->canvas.c)]);
    return true;
}

// A classifier's truths are shares, not places, and go into one label.
static void draw_truths(Image *image, bool classifies, const Truth *truths, int count, const char *const *names)
{
    char shares[256] = "";
    for (const Truth *t = truths; t < truths + count; t++) {
        size_t used = strlen(shares);
        if (classifies)
            snprintf(shares + used, sizeof shares - used, "%s%s %.2f", used ? ", " : "", names[t->class_id],
                     t->box.w * t->box.h);
        else
            draw_labelled_box(image, t->box, t->class_id, names[t->class_id]);
    }
    if (classifies) draw_labelled_box(image, {0.5f, 0.5f, 1, 1}, truths->class_id, shares);
}

void show_samples(Trainer *trainer, Size size, const char *const *names, int *shown)
{
    if (*shown == MOST_SHOWN) return;
    if (*shown == 0) note("Saving up to %d pictures as aug_000.jpg, aug_001.jpg and so on", MOST_SHOWN);
    Feed feed = trainer_feed(trainer);
    SampleViewer viewer = {};
    Error fault = {};
    bool ok = viewer_open(&viewer, trainer->net, trainer->device, size, &fault);
    for (int i = 0; ok && i < trainer->spec.images && *shown < MOST_SHOWN; i++) {
        const Truth *truths = feed.truths + feed.first_truth[i];
        int count = feed.first_truth[i + 1] - feed.first_truth[i];
        char path[32];
        snprintf(path, sizeof path, "aug_%03d.jpg", (*shown)++);
        if (!viewer_preprocess(&viewer, (const InputTransform *)feed.input + i, truths, count, &fault)) break;
        draw_truths(&viewer.image, trainer->net->classifies, truths, count, names);
        ok = image_save(path, &viewer.image, &fault);
    }
    viewer_close(&viewer);
    if (!failed(&fault)) return;
    warn("%s\n  training goes on without -show_imgs", fault.message);
    *shown = MOST_SHOWN;
}
