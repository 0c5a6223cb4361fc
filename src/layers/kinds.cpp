// The table of layer kinds.
#include <string.h>

#include "base/text.h"
#include "layers/layer.h"

extern const LayerKind CONVOLUTIONAL, DROPOUT, MAXPOOL, REGION, REORG, REORG3D, ROUTE, SHORTCUT, UPSAMPLE, YOLO;

static const LayerKind *const KINDS[] = {
    &CONVOLUTIONAL, &DROPOUT, &MAXPOOL, &REGION, &REORG, &REORG3D, &ROUTE, &SHORTCUT, &UPSAMPLE, &YOLO,
};

// Sections of Darknet's that have no kind here, so that they are not taken for misspellings.
static const char *const UNSUPPORTED[] = {
    "Gaussian_yolo", "avg",   "avgpool",        "batchnorm",     "conn",      "connected", "contrastive",
    "conv_lstm",     "cost",  "crnn",           "crop",          "detection", "empty",     "gru",
    "implicit",      "local", "local_avg",      "local_avgpool", "lrn",       "lstm",      "normalization",
    "rnn",           "sam",   "scale_channels", "silence",       "soft",      "softmax",
};

const LayerKind *layer_kind(const Section *s)
{
    const char *names[COUNT_OF(KINDS)];
    for (int i = 0; i < COUNT_OF(KINDS); i++) {
        const LayerKind *kind = KINDS[i];
        if (strcmp(s->name, kind->section) == 0 || (kind->alias && strcmp(s->name, kind->alias) == 0)) return kind;
        names[i] = kind->section;
    }
    for (const char *name : UNSUPPORTED) {
        if (strcmp(s->name, name) != 0) continue;
        section_fail(s, nullptr, "this kind of layer is not supported");
        return nullptr;
    }
    if (const char *nearest = text_nearest(s->name, names, COUNT_OF(names)))
        section_fail(s, nullptr, "no such kind of layer; did you mean [%s]?", nearest);
    else
        section_fail(s, nullptr, "no such kind of layer");
    return nullptr;
}
