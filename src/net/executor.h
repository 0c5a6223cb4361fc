// A network's memory on a device: the blocks that last, and one arena that all its plans share.
#pragma once

#include "kernels/micro_batch.h"
#include "net/network.h"
#include "plan/plan.h"

struct ExecutorSizes {
    size_t blocks[BLOCK_COUNT];
    size_t arena;
};

struct Executor {
    Device *device;
    ExecutorSizes sizes;
    void *blocks[BLOCK_COUNT];
    void *arena;
    bool owns_arena;
    Plan cast;  // from BLOCK_PARAMS to BLOCK_WEIGHTS
};

// The blocks that any use of the network needs: its parameters, and their copy in `type`.
ExecutorSizes executor_param_sizes(const Network *net, Type type);

size_t executor_bytes(const ExecutorSizes *sizes);

// What an executor may take of the device's memory, leaving some for the libraries' own needs.
size_t device_memory_budget(Device *device);

// The host memory that a cache may count on. For an integrated GPU there is none, since device_memory_budget has
// counted it.
size_t host_memory_budget(const Device *device);

// All memory starts as zeros. If `lender` is not null, its arena is used; the two must then take turns.
bool executor_open(Executor *executor, Device *device, const Network *net, Type type, const ExecutorSizes *sizes,
                   const Executor *lender, Error *err);
void executor_close(Executor *executor);

// Binds an ended plan to the executor's memory and loads it; the other frees the plan too.
bool executor_load(Executor *executor, Plan *plan, Error *err);
void executor_unload(Executor *executor, Plan *plan);

// Binds a plan and tunes it, ahead of executor_load.
bool executor_tune(Executor *executor, Plan *plan, Error *err);

// These wait until the copy is done.
bool executor_set_params(Executor *executor, const float *params, Error *err);
bool executor_write(Executor *executor, Block block, const void *from, size_t bytes, Error *err);
bool executor_read(Executor *executor, Block block, void *to, size_t bytes, Error *err);

// A block that is laid out as ParamLayout, as a tensor with a line to a pixel.
Tensor param_lines(Plan *plan, const ParamLayout *layout, Block block, Type type);
