// docs/recipe.md has what each ingredient adds.
#include "project/recipe.h"

#include <string.h>

#include <initializer_list>

#include "heads/anchor/yolo.h"
#include "project/adapt_model.h"

constexpr int BATCH = 32;
constexpr int ANCHOR_FREE_MINI_BATCH = 16;  // as their published weights were trained
constexpr int SMALL_SET = 500, MIN_EPOCHS = 100;
constexpr double MIN_DECAY = 0.01;

// For a small set.
struct RecipeSchedule {
    int iterations, warmup;
    double learning_rate, decay;
};

// The last two are for anchor-free models. A low rate and next to no decay keep what trained weights know.
constexpr RecipeSchedule WITH_ANCHORS = {6000, 200, 0.004, 0.2}, FROM_RANDOM = {4000, 200, 0.003, 0.2},
                         FINE_TUNING = {2000, 100, 0.0007, MIN_DECAY};

struct Setting {
    const char *key;
    const char *value;  // null removes the model's
    const char *comment = nullptr;
};

constexpr Setting EMA[] = {
    {"ema_final", "1", "The checkpoints hold a running average of the weights."},
    {"ema_alpha", "0.998"},
};

constexpr Setting AUGMENTATION[] = {
    {"zoom", "2", "Each image is scaled and recoloured. Add flip=0 where left and right differ, as in text."},
    {"min_visible", "0.2"},
    {"hue", "0.02"},
    {"saturation", "1.5"},
    {"exposure", "1.5"},
    {"mosaic", "1", "Each sample is made of four images, until the last tenth of max_batches."},
    {"mosaic_bound", "1"},
    {"mosaic_share", "1"},
    {"mosaic_until", "0.9"},
    {"mixup", nullptr},   // the mosaics leave it no sample
    {"cutmix", nullptr},  // this and the next two are for classifiers
    {"angle", nullptr},
    {"label_smooth_eps", nullptr},
};

constexpr Setting ANY_HEAD[] = {
    {"jitter", "0.1", "Augmentation, beside that of [net]."},
    {"resize", nullptr},
    {"random", nullptr},
    {"nms_kind", nullptr},  // which leaves plain IoU, as other software has it
    {"beta_nms", nullptr},
};

constexpr Setting YOLO_HEAD[] = {
    {"exact_loss", "1", "The loss: CIoU for the box, and cross-entropy for the classes and for the IoU as objectness."},
    {"iou_loss", "ciou"},
    {"iou_normalizer", "7.5"},
    {"objectness_smooth", "1"},
    {"objectness_prior", "0.01"},
    {"ignore_thresh", "1"},
    {"anchor_ratio", "4", "A box is learnt by every anchor of a like size."},
    {"obj_normalizer", nullptr},
    {"cls_normalizer", nullptr},
    {"delta_normalizer", nullptr},
    {"max_delta", nullptr},
    {"iou_thresh", nullptr},
    {"iou_thresh_kind", nullptr},
    {"truth_thresh", nullptr},
    {"focal_loss", nullptr},
};

static void set_all(CfgEditor *editor, const Section *s, const Setting *settings, int count)
{
    for (const Setting *setting = settings; setting < settings + count; setting++)
        if (setting->value)
            cfg_editor_set(editor, s, setting->comment, setting->key, "%s", setting->value);
        else
            cfg_editor_remove(editor, s, setting->key);
}

// A large model keeps its small mini-batches, and so fits the same GPUs. Many cfgs come with batch=1, for inference.
static void set_batch(CfgEditor *editor)
{
    const Settings *model = &editor->model->settings;
    int subdivisions = 1;
    int limit = is_anchor_free(editor->model) ? ANCHOR_FREE_MINI_BATCH : BATCH;
    if (settings_batch(model) > 1) limit = max_int(model->mini_batch, 2);
    while (BATCH / subdivisions > limit) subdivisions *= 2;
    cfg_editor_set(editor, editor->net,
                   "Images per update, and the number of groups they form for batch normalisation.", "batch", "%d",
                   BATCH);
    cfg_editor_set(editor, editor->net, nullptr, "subdivisions", "%d", subdivisions);
}

// More images need more updates, but fewer passes.
static int iterations_for(const RecipeSchedule &schedule, int images)
{
    double growing = schedule.iterations * sqrt((double)max_int(images, SMALL_SET) / SMALL_SET);
    return 100 * (int)ceil(fmax(growing, (double)MIN_EPOCHS * images / BATCH) / 100);
}

// The decay falls as the run grows, so that it forgets the same share of the weights in all.
static void set_schedule(CfgEditor *editor, const RecipeSchedule &schedule, int images)
{
    int iterations = iterations_for(schedule, images);
    const char *length =
        arena_printf(&editor->arena, editor->err,
                     "Updates: %lld passes over the %d training images. The schedule follows any change.",
                     (long long)iterations * BATCH / max_int(images, 1), images);
    cfg_editor_set(editor, editor->net, length, "max_batches", "%d", iterations);
    cfg_editor_set(editor, editor->net, "AdamW. The rate rises for burn_in updates, and then falls along one cosine.",
                   "adamw", "1");
    cfg_editor_set(editor, editor->net, nullptr, "learning_rate", "%g", schedule.learning_rate);
    cfg_editor_set(editor, editor->net, nullptr, "decay", "%.2g",
                   fmax(schedule.decay * schedule.iterations / iterations, MIN_DECAY));
    cfg_editor_set(editor, editor->net, nullptr, "burn_in", "%d", schedule.warmup);
    cfg_editor_set(editor, editor->net, nullptr, "power", "1");
    cfg_editor_set(editor, editor->net, nullptr, "policy", "sgdr");
    for (const char *key : {"adam", "B1", "B2", "eps", "momentum", "steps", "scales", "step", "scale", "gamma",
                            "sgdr_cycle", "sgdr_mult", "learning_rate_min"})
        cfg_editor_remove(editor, editor->net, key);
}

// Trained weights place their boxes by the model's own scale_x_y.
static void set_cells(CfgEditor *editor, const Layer *l)
{
    if (editor->keeps_heads && yolo_of(l)->scale_x_y < 2)
        return cfg_editor_remove(editor, l->section, "adjacent_cells");
    cfg_editor_set(editor, l->section, "It is learnt in three cells.", "adjacent_cells", "1");
    if (!editor->keeps_heads) cfg_editor_set(editor, l->section, nullptr, "scale_x_y", "2");
}

void recipe_apply(CfgEditor *editor, int images)
{
    set_batch(editor);
    bool anchor_free = is_anchor_free(editor->model);
    set_schedule(editor, !anchor_free ? WITH_ANCHORS : editor->fine_tunes ? FINE_TUNING : FROM_RANDOM, images);
    if (anchor_free)
        cfg_editor_set(editor, editor->net, "The limit on the norm of the gradient, per image.", "clip_grad_norm",
                       "0.16");
    set_all(editor, editor->net, EMA, COUNT_OF(EMA));
    if (!anchor_free)  // those keep the scaling that Ultralytics' deployment code has
        cfg_editor_set(editor, editor->net,
                       "Images are scaled as by OpenCV: INTER_AREA to shrink, and INTER_LINEAR to enlarge.",
                       "interpolation", "area");
    set_all(editor, editor->net, AUGMENTATION, COUNT_OF(AUGMENTATION));
    for (const Layer *l = editor->model->layers; l < editor->model->layers + editor->model->layer_count; l++) {
        if (l->head && strcmp(l->kind->section, "yolo") == 0) {
            set_all(editor, l->section, YOLO_HEAD, COUNT_OF(YOLO_HEAD));
            set_cells(editor, l);
        }
        if (l->head) set_all(editor, l->section, ANY_HEAD, COUNT_OF(ANY_HEAD));
    }
}

void recipe_assume(Settings *settings)
{
    settings->mini_batch = ANCHOR_FREE_MINI_BATCH;
    settings->subdivisions = BATCH / ANCHOR_FREE_MINI_BATCH;
    settings->adam.on = settings->adam.decoupled = true;
    settings->ema = {0.998f, 1, INT32_MAX, true};
}
