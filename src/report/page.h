// report.html: a run's curves, and what its latest score has found.
#pragma once

#include "detect/review.h"
#include "report/plot.h"

struct RunFacts {
    const char *cfg, *data;
    const char *const *names;
    const char *score_name;  // ASCII
    bool classifies;
    int training_images, max_batches;
};

// `review` may be null.
bool page_save(const char *path, const RunFacts *run, const RunHistory *history, const Review *review, Error *err);
