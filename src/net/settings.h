// The [net] section, and the data keys that Darknet reads from the last head.
#pragma once

#include "base/cfg_section.h"
#include "image/image.h"
#include "image/input_transform.h"
#include "image/tiles.h"
#include "layers/layer.h"

constexpr float NMS_THRESHOLD = 0.45f;  // of `detector test`, which an export records

enum Policy {
    POLICY_CONSTANT,
    POLICY_STEPS,
    POLICY_STEP,
    POLICY_EXP,
    POLICY_POLY,
    POLICY_SIGMOID,
    POLICY_RANDOM,
    POLICY_SGDR
};

struct Schedule {
    Policy policy;
    float learning_rate, learning_rate_min;
    int max_batches, warmup_iterations;
    float power, scale, gamma;
    int step, sgdr_cycle, sgdr_mult;
    int step_count;
    int *steps;
    float *scales;
};

struct Adam {
    bool on;
    float beta1, beta2, epsilon;  // B1, B2 and eps
    bool decoupled;               // AdamW
    bool muon;                    // which then leaves the hidden convolutions to Muon
};

// The exponential moving average (EMA) of the parameters.
struct Ema {
    float decay;      // what it keeps of itself each iteration; 0 for no average
    int first, last;  // the iterations at which it starts as a copy of the parameters, and at which it replaces them
    bool is_result;   // it is what is saved and scored, from the first iteration on, and never replaces them
};

// How a classifier's samples are cut out of its images.
struct Cropping {
    int minimum, maximum;  // the image is scaled to just cover an input whose short side is between these
    float aspect;
    float angle;  // degrees
};

constexpr int MIXUP_IMAGES = 2, MOSAIC_IMAGES = 4;     // in one sample; cutmix is as mixup
constexpr int MOSAIC_PAIR_IMAGES = 2 * MOSAIC_IMAGES;  // two mosaics, blended
constexpr int MAX_GT_BOXES = 100000;                   // in one sample

struct Augmentation {
    float jitter, resize;
    float hue, saturation, exposure;
    bool flip, mosaic, mosaic_bound;
    bool letter_box;   // in inference too
    int max_gt_boxes;  // per training sample
    float random;      // the largest factor on the network's size; 0 keeps the size
    int resize_step;
    bool mixup, cutmix;
    int blur;     // pixels
    float noise;  // the deviation, in grey levels
    bool crops;   // as for a classifier, in place of `jitter` and `resize`
    Cropping cropping;

    // Darknet has none of these, and 0 switches each off.
    bool flip_vertical;
    float rotate;                 // degrees
    float zoom;                   // the largest factor on an image's size
    float min_visible;            // the share of a box's area that must show
    float mosaic_share;           // of the samples
    float mosaic_mixup;           // the share of the mosaics that are blended with a second one
    float mosaic_until;           // the share of max_batches that has mixed samples
    int echo;                     // how often an image fills each patch of a sample before it is decoded anew
    Interpolation interpolation;  // in inference too
    int tile;                     // likewise: the longer side of the windows of a large image, in its pixels
    bool oriented;                // the boxes are; this follows from the head
};

struct Settings {
    int width, height, channels;
    ValueRange pixel_range;  // of 16-bit images; zeros if the cfg has none
    int mini_batch;          // images that share batch-norm statistics
    int subdivisions;        // mini-batches per update
    ModelScale scale;
    BatchnormSettings batchnorm;
    float momentum, decay;
    float clip_grad_norm;  // the limit on the norm of the mean gradient per image; 0 for none
    Adam adam;
    Ema ema;
    float label_smoothing;  // of a classifier
    const char *license;    // of the weights, or null
    float nms_threshold;    // 0 if the cfg has none
    Schedule schedule;
    Augmentation augmentation;
};

// Images per update.
inline int settings_batch(const Settings *s)
{
    return s->mini_batch * s->subdivisions;
}

// Darknet has another in each command.
inline float settings_nms_threshold(const Settings *s, float darknets)
{
    return s->nms_threshold > 0 ? s->nms_threshold : darknets;
}

inline TileSize settings_tile_size(const Settings *s)
{
    return tile_size(s->augmentation.tile, s->width, s->height);
}

inline PixelFormat settings_pixel_format(const Settings *s)
{
    return {s->channels, s->pixel_range};
}

// For an image that boxes are drawn in.
inline PixelFormat settings_drawing_format(const Settings *s)
{
    return {3, s->pixel_range};
}

// Errors go to the section's Error. An invalid width, height or channels is left 0.
void settings_read(Settings *settings, Section *net, bool training);

// Call it for each head of a detector in turn: the last one counts.
void settings_read_head(Settings *settings, Section *head);

// Reads the keys of [net] that only a classifier or only a detector has, once the layers have told which it is.
void settings_read_task(Settings *settings, Section *net, Task task);
