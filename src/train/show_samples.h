// `-show_imgs`: the first training samples as the network gets them, with their ground truths drawn in.
#pragma once

#include "train/trainer.h"

// Saves those of the micro-batch that is about to be submitted as aug_<number>.jpg, while `*shown`, which counts them,
// is below the limit. A failure is only a warning, and ends the saving.
void show_samples(Trainer *trainer, Size size, const char *const *names, int *shown);
