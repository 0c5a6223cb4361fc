// Whether a device trains correctly: one step of a real network, against the same step on the CPU.
#pragma once

#include "net/network.h"
#include "plan/device.h"

struct StepCheck {
    Type type;              // that the device computed in
    double gradient_error;  // relative, of the layer whose weights' gradient differs most
};

// `cfg` is a detector's. It gets random weights, and a few small images of noise.
bool step_check(const char *cfg, Device *device, Precision precision, StepCheck *check, Error *err);
