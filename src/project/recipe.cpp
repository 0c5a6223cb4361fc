// docs/recipe.md has what each ingredient adds.
#include "project/recipe.h"

#include <string.h>

#include <algorithm>
#include <initializer_list>

#include "heads/anchor/yolo.h"
#include "project/adapt_model.h"

constexpr int BATCH = 32;
constexpr int ANCHOR_FREE_MINI_BATCH = 16;  // as their published weights were trained
constexpr int TINY_SET = 50, FEW_IMAGES = 250, SMALL_SET = 500, LARGE_SET = 2000, MIN_EPOCHS = 100;
constexpr double MIN_DECAY = 0.01;

// For SMALL_SET images.
struct RecipeSchedule {
    int iterations, warmup;
    double learning_rate, decay;
    bool pretrained;
};

// The last three are for anchor-free models. A low rate and next to no decay keep what trained weights know.
constexpr RecipeSchedule WITH_ANCHORS = {6000, 200, 0.004, 0.2, false}, FROM_RANDOM = {3000, 200, 0.008, 0.4, false},
                         FROM_BACKBONE = {2400, 100, 0.006, 0.05, true},
                         FINE_TUNING = {1600, 100, 0.001, MIN_DECAY, true};

// The root mean square of the weights for which FROM_BACKBONE's rate is meant. timm's a1 ResNets have about that.
constexpr double BACKBONE_WEIGHT_SIZE = 0.2;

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
    {"data_echo", "2", "In a large data set, an image serves eight mosaics each time it is decoded."},
    {"mosaic", "1", "Each sample is made of four images."},
    {"mosaic_bound", "1"},
    {"mosaic_share", "1"},
    {"mixup", nullptr},   // the mosaics leave it no sample
    {"cutmix", nullptr},  // this and the next two are for classifiers
    {"angle", nullptr},
    {"label_smooth_eps", nullptr},
};

constexpr Setting ONLY_WITH_ANCHORS[] = {
    {"mosaic_until", "0.9", "The last tenth of max_batches has plain images."},
    {"interpolation", "area", "Images are scaled as by OpenCV: INTER_AREA to shrink, and INTER_LINEAR to enlarge."},
};

// These models keep the scaling that Ultralytics' deployment code has.
constexpr Setting ONLY_ANCHOR_FREE[] = {
    {"mosaic_mixup", "0.5", "Half the mosaics are blended with a second one."},
    {"mosaic_until", nullptr},
    {"muon", "1", "Muon takes AdamW's place in the hidden convolutions."},
    {"clip_grad_norm", "0.16", "The limit on the norm of the gradient, per image."},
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

// Random weights need many updates however small the set, and many passes however large. Trained ones take the same
// number of passes over sets of the usual sizes: more would only make them forget what they know.
static double iterations_for(const RecipeSchedule &schedule, int images)
{
    if (!schedule.pretrained)
        return fmax(schedule.iterations * sqrt((double)max_int(images, SMALL_SET) / SMALL_SET),
                    (double)MIN_EPOCHS * images / BATCH);
    double counted = max_int(images, TINY_SET);
    if (counted < FEW_IMAGES) counted = sqrt(counted * FEW_IMAGES);
    if (counted > LARGE_SET) counted = LARGE_SET * pow(counted / LARGE_SET, 0.75);
    return schedule.iterations * counted / SMALL_SET;
}

// The decay falls as the run grows, so that it forgets the same share of the weights in all.
static void set_schedule(CfgEditor *editor, const RecipeSchedule &schedule, int images)
{
    int iterations = 100 * (int)ceil(iterations_for(schedule, images) / 100);
    const char *length = arena_printf(
        &editor->arena, editor->err, "Updates: %lld passes over the %d training %s. The schedule follows any change.",
        (long long)iterations * BATCH / max_int(images, 1), images, editor->tile ? "tiles" : "images");
    cfg_editor_set(editor, editor->net, length, "max_batches", "%d", iterations);
    cfg_editor_set(editor, editor->net, "AdamW. The rate rises for burn_in updates, and then falls along one cosine.",
                   "adamw", "1");
    cfg_editor_set(editor, editor->net, nullptr, "learning_rate", "%g", schedule.learning_rate);
    cfg_editor_set(editor, editor->net, nullptr, "decay", "%.2g",
                   std::clamp(schedule.decay * schedule.iterations / iterations, MIN_DECAY, schedule.decay));
    cfg_editor_set(editor, editor->net, nullptr, "burn_in", "%d", schedule.warmup);
    cfg_editor_set(editor, editor->net, nullptr, "power", "1");
    cfg_editor_set(editor, editor->net, nullptr, "policy", "sgdr");
    for (const char *key : {"adam", "muon", "B1", "B2", "eps", "momentum", "steps", "scales", "step", "scale", "gamma",
                            "sgdr_cycle", "sgdr_mult", "learning_rate_min"})
        cfg_editor_remove(editor, editor->net, key);
}

// Whether the trained layers reach the network's largest stride.
static bool has_trained_backbone(const Network *model)
{
    const Layer *layers = model->layers;
    auto coarser = [](const Layer &a, const Layer &b) { return a.feeds && (!b.feeds || a.out.w < b.out.w); };
    int coarsest = std::min_element(layers, layers + model->layer_count, coarser)->out.w;
    return std::any_of(layers, layers + model->layers_loaded, [=](const Layer &l) { return l.out.w <= coarsest; });
}

static double trained_weight_size(const Network *model)
{
    double squares = 0, count = 0;
    for (const Param *p = model->layout.params; p < model->layout.params + model->layout.count; p++) {
        if (p->role != PARAM_WEIGHTS || p->layer >= model->layers_loaded) continue;
        param_walk(p, false, [&](size_t at) { squares += (double)model->params[at] * model->params[at]; });
        count += (double)param_values(p);
    }
    return sqrt(squares / fmax(count, 1));
}

// Adam's steps have one size whatever the weights' own, which batch norm leaves free. So the rate that adjusts large
// weights would overwrite small ones, such as torchvision's, which have a tenth of timm's size.
static void set_backbone_rate(CfgEditor *editor)
{
    const Network *model = editor->model;
    double rate = fmax(trained_weight_size(model) / BACKBONE_WEIGHT_SIZE, 0.01);
    const Section *last = nullptr;
    for (const Param *p = model->layout.params; rate < 0.9 && p < model->layout.params + model->layout.count; p++) {
        const Layer *l = &model->layers[p->layer];
        if (l->number >= network_sections_in(model, model->layers_loaded)) break;
        if (l->source != last && !section_option(l->source, "learning_rate"))
            cfg_editor_set(editor, l->source, "A factor on the rate, to suit the size of the trained weights.",
                           "learning_rate", "%.1g", rate);
        last = l->source;
    }
}

static void set_schedule_by_start(CfgEditor *editor, int images)
{
    if (!is_anchor_free(editor->model)) return set_schedule(editor, WITH_ANCHORS, images);
    if (editor->fine_tunes) return set_schedule(editor, FINE_TUNING, images);
    if (!has_trained_backbone(editor->model)) return set_schedule(editor, FROM_RANDOM, images);
    set_schedule(editor, FROM_BACKBONE, images);
    set_backbone_rate(editor);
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
    set_schedule_by_start(editor, images);
    set_all(editor, editor->net, EMA, COUNT_OF(EMA));
    set_all(editor, editor->net, AUGMENTATION, COUNT_OF(AUGMENTATION));
    if (is_anchor_free(editor->model))
        set_all(editor, editor->net, ONLY_ANCHOR_FREE, COUNT_OF(ONLY_ANCHOR_FREE));
    else
        set_all(editor, editor->net, ONLY_WITH_ANCHORS, COUNT_OF(ONLY_WITH_ANCHORS));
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
    settings->adam.on = settings->adam.decoupled = settings->adam.muon = true;
    settings->ema = {0.998f, 1, INT32_MAX, true};
}
