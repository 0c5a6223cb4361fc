#include "train/fingerprint.h"

#include <string.h>

#include "base/checksum.h"
#include "base/file.h"

// Keys that Darknet lacks count only when they are on, so that a new one leaves old states valid.
static uint32_t schedule_checksum(const Network *net)
{
    const Settings *settings = &net->settings;
    const Adam &adam = settings->adam;
    const Schedule &s = settings->schedule;
    uint32_t sum =
        checksum_of(0, settings->momentum, settings->decay, s.policy, s.learning_rate, s.learning_rate_min,
                    s.max_batches, s.warmup_iterations, s.power, s.scale, s.gamma, s.step, s.sgdr_cycle, s.sgdr_mult);
    for (int i = 0; i < s.step_count; i++) sum = checksum_of(sum, s.steps[i], s.scales[i]);
    sum =
        checksum_of(sum, adam.on, adam.beta1, adam.beta2, adam.epsilon, settings->ema.decay, settings->label_smoothing);
    if (adam.decoupled || settings->ema.is_result) sum = checksum_of(sum, adam.decoupled, settings->ema.is_result);
    if (adam.muon) sum = checksum_of(sum, adam.muon);
    const BatchnormSettings &batchnorm = settings->batchnorm;
    if (batchnorm.epsilon != DARKNET_BATCHNORM.epsilon || batchnorm.momentum != DARKNET_BATCHNORM.momentum)
        sum = checksum_of(sum, batchnorm.epsilon, batchnorm.momentum);
    if (settings->clip_grad_norm > 0) sum = checksum_of(sum, settings->clip_grad_norm);
    for (const Layer *l = net->layers; l < net->layers + net->layer_count; l++) {
        const Learning &own = l->learning;
        sum = checksum_of(sum, l->stop_backward, l->only_forward, own.rate, own.clip, own.dont_update,
                          own.burnin_update, own.only_statistics);
    }
    return sum;
}

static uint32_t augmentation_checksum(const Settings *settings)
{
    const Augmentation &a = settings->augmentation;
    uint32_t sum =
        checksum_of(0, settings->width, settings->height, a.jitter, a.resize, a.hue, a.saturation, a.exposure, a.flip,
                    a.mosaic, a.mosaic_bound, a.letter_box, a.max_gt_boxes, a.random, a.resize_step, a.mixup, a.cutmix,
                    a.blur, a.noise, a.cropping.minimum, a.cropping.maximum, a.cropping.aspect, a.cropping.angle);
    const float extras[] = {(float)a.flip_vertical, a.rotate,       a.zoom,        a.min_visible,
                            a.mosaic_share,         a.mosaic_until, (float)a.echo, a.mosaic_mixup};
    for (int i = 0; i < COUNT_OF(extras); i++)
        if (extras[i] != 0) sum = checksum_of(sum, i, extras[i]);
    if (a.interpolation != INTERPOLATION_DARKNET) sum = checksum_of(sum, a.interpolation);
    if (a.tile > 0) sum = checksum_of(sum, a.tile);
    if (settings->pixel_range.high > 0) sum = checksum_of(sum, settings->pixel_range.low, settings->pixel_range.high);
    return sum;
}

KeyChecksums key_checksums(const Network *net)
{
    KeyChecksums sums = {};
    for (const Layer *l = net->layers; l < net->layers + net->layer_count; l++) {
        uint32_t *sum = l->head ? &sums.heads : &sums.layers;
        *sum = checksum_add(checksum_of(*sum, l->checksum), l->kind->section, strlen(l->kind->section));
    }
    return sums;
}

uint32_t list_checksum(const Dataset *dataset)
{
    uint32_t sum = 0;
    for (const Sample *s = dataset->samples; s != dataset->samples + dataset->count; s++) {
        const char *name = path_name(s->path);
        sum = checksum_of(checksum_add(sum, name, strlen(name)), s->w, s->h, s->gt_count);
        for (const GroundTruth *t = s->gt_boxes; t != s->gt_boxes + s->gt_count; t++) {
            sum = checksum_of(sum, t->class_id, t->box.x, t->box.y, t->box.w, t->box.h);
            if (is_tilted(t->tilt)) sum = checksum_of(sum, t->tilt.top, t->tilt.right);
        }
    }
    return sum;
}

Fingerprint fingerprint_of(const Network *net, const Dataset *train)
{
    const Settings *s = &net->settings;
    return {s->mini_batch, s->subdivisions, schedule_checksum(net), augmentation_checksum(s), list_checksum(train)};
}
