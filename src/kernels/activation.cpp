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
    "silu",      // and for swish
};

Activation activation_read(Section *s, Activation fallback, const char *key)
{
    constexpr int FIRST_ALIAS = ACT_NORMALIZE_SOFTMAX_MAX + 1;
    constexpr Activation ALIASED[] = {ACT_LEAKY, ACT_SWISH};
    int choice = section_choice(s, key, NAMES, COUNT_OF(NAMES), fallback);
    return choice < FIRST_ALIAS ? (Activation)choice : ALIASED[choice - FIRST_ALIAS];
}

const char *activation_name(Activation activation)
{
    return NAMES[activation];
}
