// How a new detector is trained.
#pragma once

#include "init/draft.h"

// Sets the batch and the schedule for that many training images. The other keys stay the model's.
void recipe_apply(Draft *d, int images);
