// Tiny computations whose results on a device are held against the CPU's.
#pragma once

#include "plan/device.h"

enum SelfTest {
    SELF_TEST_KERNEL,       // one of our own
    SELF_TEST_CONVOLUTION,  // on a GPU, through cuDNN, or through cuBLAS if it was opened without
};

// `name` is for the error. `through_cudnn` tells whether that had an engine for it.
bool self_test(Device *device, SelfTest test, const char *name, bool *through_cudnn, Error *err);
