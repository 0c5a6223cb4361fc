// A network's memory on a device: the blocks that last, and one arena that all its plans share.
#pragma once

#include "kernels/pass.h"
#include "net/network.h"
#include "plan/plan.h"

struct EngineSizes {
    size_t blocks[BLOCK_COUNT];
    size_t arena;
};

struct Engine {
    Device *device;
    EngineSizes sizes;
    void *blocks[BLOCK_COUNT];
    void *arena;
    bool owns_arena;
    Plan cast;  // from BLOCK_PARAMS to BLOCK_WEIGHTS
};

// The blocks that any use of the network needs: its parameters, and their copy in `type`.
EngineSizes engine_param_sizes(const Network *net, Type type);

size_t engine_bytes(const EngineSizes *sizes);

// What an engine may take of the device's memory, leaving some for the libraries' own needs.
size_t engine_room(Device *device);

// The host memory that a cache may count on. For an integrated GPU there is none, since engine_room has counted it.
size_t engine_host_room(const Device *device);

// All memory starts as zeros. If `lender` is not null, its arena is used; the two must then take turns.
bool engine_open(Engine *engine, Device *device, const Network *net, Type type, const EngineSizes *sizes,
                 const Engine *lender, Error *err);
void engine_close(Engine *engine);

// Binds an ended plan to the engine's memory and loads it; the other frees the plan too.
bool engine_load(Engine *engine, Plan *plan, Error *err);
void engine_unload(Engine *engine, Plan *plan);

// Binds a plan and tunes it, ahead of engine_load.
bool engine_tune(Engine *engine, Plan *plan, Error *err);

// These wait until the copy is done.
bool engine_set_params(Engine *engine, const float *params, Error *err);
bool engine_write(Engine *engine, Block block, const void *from, size_t bytes, Error *err);
bool engine_read(Engine *engine, Block block, void *to, size_t bytes, Error *err);

// A block that is laid out as ParamLayout, as a tensor with a line to a pixel.
Tensor param_lines(Plan *plan, const ParamLayout *layout, Block block, Type type);
