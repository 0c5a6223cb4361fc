#include "kernels/activation.h"

static const char *const NAMES[] = {
    "linear",
    "leaky",
    "relie",
    "relu",
    "logistic",
    "swish",
    "mish",
    "hard_mish",
    "tanh",
    "loggy",
    "elu",
    "selu",
    "gelu",
    "ramp",
    "relu6",
    "plse",
    "hardtan",
    "lhtan",
    "stair",
    "normalize_channels",
    "normalize_channels_softmax",
    "normalize_channels_softmax_maxval",
    "revleaky",  // another name for leaky
};

Activation activation_read(Section *s, Activation fallback)
{
    int choice = section_choice(s, "activation", NAMES, COUNT_OF(NAMES), fallback);
    return choice > ACT_NORMALIZE_SOFTMAX_MAX ? ACT_LEAKY : (Activation)choice;
}

const char *activation_name(Activation activation)
{
    return NAMES[activation];
}
