// Which engine each convolution got, kept in the user's cache folder per model of GPU and version of cuDNN.
#pragma once

#include "plan/convolution.h"

constexpr int RIVAL_WON = -1;

struct Choice {
    Convolution convolution;
    int rank;  // among cuDNN's proposals, or RIVAL_WON
    bool in_use;
};

struct Choices {
    Arena arena;
    char name[320];             // of the format's version, the GPU and cuDNN's version
    const char *folder, *path;  // null without a home folder
    Choice *items;
    int count;
    bool changed;
};

// A cache that is missing or damaged only costs time, so it is passed over in silence.
void choices_load(Choices *choices, const char *gpu_name, size_t version);
void choices_save(Choices *choices);

Choice *choices_find(const Choices *choices, const Convolution &v);
void choices_set(Choices *choices, Choice choice);

// As text, and back. Adopting fails for a text with another name.
const char *choices_in_use(const Choices *choices, Arena *arena, Error *err);
bool choices_adopt(Choices *choices, const char *text);
