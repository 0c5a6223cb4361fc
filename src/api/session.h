// What both interfaces share: a network on its device, and the way to tell of a failure.
#pragma once

#include "detect/detector.h"
#include "gpu/gpu.h"

// Start from zeros and end with session_close, whatever failed in between.
struct Session {
    Arena arena;
    Network net;
    Device *device;
    Detector *detectors[2];
    int detector_count;
};

// Reads the files; without `weights` they are random.
bool session_read(Session *session, const char *cfg, const char *weights, Error *err);

// Opens one more detector, and before the first the device. The precision is that of DARKNET_PRECISION.
Detector *session_start(Session *session, const DeviceChoice *choice, DetectorOptions options, Error *err);

// Frees the arena too, in which the session itself may live.
void session_close(Session *session);

// Keeps a fault, if there is one, for darknet_last_error. The other prints it as well, after the function's name.
void error_keep(const Error *err);
void error_tell(const char *function, const Error *err);
