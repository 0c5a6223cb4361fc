// The checks of what a program passes to the darknet_* interface. Each records its error and returns false.
#pragma once

#include <algorithm>
#include <iterator>

#include "api/darknet.h"
#include "gpu/gpu.h"
#include "net/network.h"

bool check_path(const char *name, const char *path, Error *err);
bool check_model(const char *cfg, const char *weights, Error *err);
bool check_range(const char *field, double value, double low, double high, Error *err);
#define CHECK_RANGE(options, field, low, high, err) check_range(#field, (double)(options).field, low, high, err)

// A program that sets a field of a later version is refused, rather than served without it.
template <typename Struct>
bool reserved_is_zero(const Struct &given)
{
    return std::all_of(std::begin(given.reserved), std::end(given.reserved), [](int value) { return value == 0; });
}

// A copy of the options, or zeros for null.
template <typename Options>
Options options_copy(const Options *given, Error *err)
{
    if (given && !reserved_is_zero(*given))
        fail(err, "options.reserved is not zero; fill the options with zeros first, or use a newer libdarknet.so");
    return given ? *given : Options{};
}

// Replaces PRECISION_DEFAULT by that of the environment, so that a program written for Darknet can choose too.
bool precision_from_environment(Precision *precision, Error *err);

// From the fields that several structs share.
template <typename Options>
bool options_device(const Options &o, DeviceChoice *choice, Precision *precision, Error *err)
{
    if (o.device != DARKNET_ANY && o.device != DARKNET_CPU && o.device != DARKNET_GPU)
        fail(err, "options.device is %d; use DARKNET_ANY, DARKNET_CPU or DARKNET_GPU", o.device);
    if (o.gpu < 0 || (o.gpu > 0 && o.device != DARKNET_GPU))
        fail(err, "options.gpu is %d; use 0, or a GPU's number with DARKNET_GPU", o.gpu);
    CHECK_RANGE(o, threads, 0, INT32_MAX, err);
    CHECK_RANGE(o, gpu_memory, 0, INT32_MAX, err);
    if (!CHECK_RANGE(o, precision, 0, DARKNET_BF16, err) || failed(err)) return false;
    *choice = {o.device == DARKNET_CPU, o.device == DARKNET_GPU ? o.gpu : -1, o.threads, o.gpu_memory * MIB, false};
    *precision = (Precision)o.precision;
    return precision_from_environment(precision, err);
}

template <typename Options>
bool options_size(const Options &o, Error *err)
{
    return CHECK_RANGE(o, width, 0, MAX_SIDE, err) && CHECK_RANGE(o, height, 0, MAX_SIDE, err);
}

// Checks the thresholds of mAP, and replaces their zeros.
template <typename Options>
void options_thresholds(Options *o, Error *err)
{
    if (CHECK_RANGE(*o, iou_thresh, 0, 1, err) && o->iou_thresh == 0) o->iou_thresh = 0.5f;
    if (CHECK_RANGE(*o, thresh, 0, 1, err) && o->thresh == 0) o->thresh = 0.25f;
}
