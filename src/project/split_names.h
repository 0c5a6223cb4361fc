// The names by which folders, lists and keys state a split.
#pragma once

#include <string_view>

enum Split { SPLIT_UNSAID, SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_LEFT_OUT, SPLIT_COUNT };

// Of several that are stated for one image, the higher counts: what is held out must stay so.
inline int split_precedence(Split split)
{
    return split == SPLIT_VALID ? 3 : split == SPLIT_TEST ? 2 : split == SPLIT_TRAIN;
}

inline bool split_is_held_out(Split split)
{
    return split == SPLIT_VALID || split == SPLIT_TEST;
}

struct SplitName {
    Split split;
    bool plain;  // it says nothing else, as val2017 and TrainImages do, and train_old does not
};

SplitName split_of_name(std::string_view name);
