// A plan is a flat list of steps: a kernel, the tensors it reads and writes, and its stream. Making one is a pure
// function of shapes and Hardware. Lifetimes, offsets in one arena, graph capture, timing and the context of an error
// all derive from the list.
#pragma once

#include "base/arena.h"
#include "plan/device.h"
#include "plan/tensor.h"

// Stands for channels [first, first + tensor.c) of a wider tensor that need not exist in one piece.
struct Slice {
    Tensor tensor;
    int first;
    bool pooled;  // at half the height and width: the maximum of each 2x2 block, or that maximum's gradient
};

constexpr int MAX_SLICES = 4;

struct Slices {
    int count;
    Slice item[MAX_SLICES];
};

// What a step reads and writes. GPU kernels get it by value.
struct Operands {
    int n, h, w, c;  // the shape of the step's result
    Tensor in[8];
    Tensor out[4];
    Slices terms;    // read: their sum is one more input
    Slices results;  // written: the result goes to each, so that a route needs no copy
};

struct Step;
struct Gpu;

// Declares a function of a .cu file. In a build without CUDA it is null, and never called. Being hidden, it is
// settled by the linker, and libdarknet.so does not look for it in the program that loads it.
#define GPU_FUNCTION __attribute__((weak, visibility("hidden")))

struct Kernel {
    const char *name;
    void (*cpu)(const Step *, Pool *);
    void (*gpu)(const Step *, Gpu *);
    void (*gpu_prepare)(Step *, Gpu *);  // of a kernel that may call a library; runs once, when the plan is loaded
};

enum Phase : uint8_t { PHASE_INPUT, PHASE_FORWARD, PHASE_BACKWARD, PHASE_UPDATE };

// A GPU runs independent chains of steps, such as the branches of a head, side by side: one fills the gaps between the
// other's kernels. Each has a stream, and a second one for its steps aside.
constexpr int MAX_BRANCHES = 6, ALLREDUCE_STREAM = 2 * MAX_BRANCHES, STREAM_COUNT = ALLREDUCE_STREAM + 1;

inline bool stream_is_aside(int stream)
{
    return stream >= MAX_BRANCHES && stream != ALLREDUCE_STREAM;
}

// For each stream, the index of the last step that is done, plus one.
struct Frontier {
    int steps[STREAM_COUNT];
};

inline bool frontier_includes(const Frontier &whole, const Frontier &part)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (whole.steps[stream] < part.steps[stream]) return false;
    return true;
}

struct Step {
    const Kernel *kernel;
    const void *args;  // the kernel's own struct
    Operands operands;
    int layer;               // -1 outside the layers
    const char *layer_name;  // for messages
    Phase phase;
    bool pools;      // the kernel can write pooled results
    bool adds;       // the kernel can add a term to its result
    bool keeps_sum;  // the kernel can write the sum of its terms as a result
    bool in_place;   // the kernel can write out[0] over in[overwritten]
    uint8_t overwritten;
    bool is_sum;         // the result is the sum of the terms
    bool aside;          // off the critical path: only other such steps, an allreduce and the update need its result
    bool branches;       // a step of the update that need not wait for all before it, but only for its operands
    bool fresh_weights;  // a step before it writes its weights, so it must not start early to fetch them
    bool is_allreduce;   // talks to other ranks, once all steps before it are done
    double flops;        // of matrix products, for the floor of its time

    int stream;
    Frontier after;  // what is done when it starts

    // What gpu_prepare has chosen, of a kernel that has several implementations.
    void (*chosen)(const Step *, Gpu *);
    void *prepared;
};

struct Buffer {
    size_t bytes;
    int channels;  // of the tensor that it was made for
    int block;     // 0: in the plan's arena. Otherwise the number of a block of memory that outlives a run.
    bool kept;     // the host reads it after the run
    bool used;
    Frontier born, dead;  // what is done before its first step starts, and once its last ones have ended
    size_t offset;        // in the arena
    void *data;
};

inline bool buffer_in_arena(const Buffer *buffer)
{
    return !buffer->block && buffer->used;
}

struct Plan {
    Hardware hardware;
    Arena memory;  // of the plan itself
    Error *err;    // while it is being made; after an error the functions below do nothing harmful
    Step *steps;
    int step_count;
    Buffer *buffers;
    int buffer_count;
    int layer;  // given to new steps
    Phase phase;
    bool one_branch;  // slower, but then fewer buffers are alive together
    size_t arena_bytes;
    size_t packed_bytes;  // of weights that it keeps in a block; the same for any number of images
    bool oversized;       // a tensor has more elements than 32-bit indices reach; plan for fewer images at once

    // DARKNET_DEBUG=1: each buffer gets an allocation of its own, so that a memory checker sees overruns, and a GPU
    // finishes each step before the next, so that an error names its true kernel.
    bool debug;

    void *loaded;  // the device's
    Step spare;    // stands in for a step that could not be added
};

void plan_begin(Plan *plan, Hardware hardware, Error *err);

// A new tensor in the arena, with its channels padded.
Tensor plan_tensor(Plan *plan, int n, Shape shape, Type type);

// The same with exactly `stride` elements per pixel.
Tensor plan_tensor_strided(Plan *plan, int n, Shape shape, int stride, Type type);

// Not just some channels of its buffer, whose neighbours might then lie where its padding should be.
bool plan_is_whole(const Plan *plan, const Tensor &t);

// Plain bytes in the arena.
Tensor plan_bytes(Plan *plan, size_t bytes);

// `count` elements, starting at element `first` of a block.
Tensor plan_block(Plan *plan, int block, size_t first, size_t count, Type type);

// The place of a struct, or of an array of them, `offset` bytes into a block.
Tensor plan_block_at(Plan *plan, int block, size_t offset);

// Appends a step with a copy of `args`. The pointer is valid until the next step is added.
Step *plan_step(Plan *plan, const Kernel *kernel, const void *args, size_t args_bytes);

// Appends a step that fills `t` with zeros.
void plan_clear(Plan *plan, Tensor t);
void clear_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;

// Makes `result` the step's result.
void step_yield(Step *step, Tensor result);

// Drops what nobody reads, puts the steps into streams and gives each buffer its offset.
bool plan_end(Plan *plan);

// Gives every tensor its address. `blocks` is indexed by Buffer::block. A buffer that has an address keeps it.
void plan_bind(Plan *plan, void *arena, void *const *blocks);

// Lets the host read the tensor after a run.
void plan_keep(Plan *plan, const Tensor &t);

// The address of a kept tensor of a bound plan.
void *plan_address(const Plan *plan, const Tensor &t);

// The least traffic that the step causes: each operand once, scratch memory not at all.
size_t step_bytes(const Step *step);

const char *phase_name(Phase phase);

void plan_free(Plan *plan);

// A step's tensors as one list, for the passes that treat them all alike.
struct OperandList {
    int count, first_written;  // those that are read come first
    Tensor *tensors[sizeof(Operands) / sizeof(Tensor)];
};

inline OperandList operand_list(Operands *o)
{
    OperandList list = {};
    for (Tensor &t : o->in)
        if (t.buffer) list.tensors[list.count++] = &t;
    for (int i = 0; i < o->terms.count; i++) list.tensors[list.count++] = &o->terms.item[i].tensor;
    list.first_written = list.count;
    for (Tensor &t : o->out)
        if (t.buffer) list.tensors[list.count++] = &t;
    for (int i = 0; i < o->results.count; i++) list.tensors[list.count++] = &o->results.item[i].tensor;
    return list;
}
