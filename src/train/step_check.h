// Whether a device trains correctly: one step of a real network, against the same step on the CPU.
#pragma once

#include "net/network.h"
#include "plan/device.h"

// `cfg` is a detector's. It gets random weights, and a few small images of noise. `type` is what the device computed
// in.
bool step_check(const char *cfg, Device *device, Precision precision, Type *type, Error *err);
