// A .weights file has no checksum, so only its values can tell that it is damaged.
//
// A download or copy that reserves its room first leaves zeros where it has not written: at the end, or anywhere if it
// fetches several parts at once. Training practically never gives a weight of exactly 0. Pruning and rounding do, but
// their zeros are scattered or fill whole filters. Biases and statistics start as zeros, and tell nothing.
#pragma once

#include "net/network.h"

constexpr char UNFINISHED_ADVICE[] = "as an unfinished download or copy does; get the file again";

// Of one array after another, in the file's order. Start from `ArraySurvey survey = {};`.
struct ArraySurvey {
    const Param *param;
    size_t count;       // values so far
    size_t zeros;       // in a row, at the end of those
    size_t short_runs;  // of zeros
    size_t hole;        // the longest of the other runs that does not consist of whole filters
    bool ends_in_zero, follows_zero;
    bool not_finite, negative;
};

void survey_begin(ArraySurvey *survey, const Param *p);
void survey_add(ArraySurvey *survey, const float *values, size_t count);

// Once the array is complete.
bool survey_check(const ArraySurvey *survey, const Network *net, const char *path, bool ends_file, Error *err);
