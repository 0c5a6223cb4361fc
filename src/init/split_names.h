// The names by which folders, lists and keys state a split.
#pragma once

#include <string_view>

enum Split { SPLIT_UNSAID, SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_LEFT_OUT, SPLIT_COUNT };

struct SplitName {
    Split split;
    bool plain;  // it says nothing else, as val2017 and TrainImages do, and train_old does not
};

SplitName split_of_name(std::string_view name);
