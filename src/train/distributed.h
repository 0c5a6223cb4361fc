// What the ranks of a run settle among themselves. Every rank calls each of these, and so may a process that trains
// alone. Beside them, ranks share only gradients (gradient_allreduce.h) and scores (distributed_eval.h).
#pragma once

#include "train/training.h"

// Whether no rank has an error. Errors go to rank 0.
bool distributed_all_ok(Training *t, Error *err);

// The same, and whether all have the same build, flags and files; later, whether the same images have decoded.
bool distributed_check_inputs(Training *t, Error *err);
bool distributed_check_images(Training *t, Error *err);

// Whether that holds on any rank.
bool distributed_out_of_time(const Training *t);
bool distributed_cancelled(Training *t);

// After a failure. If other ranks would wait for ever, it ends the job.
void distributed_give_up(const Training *t, const Error *err);
