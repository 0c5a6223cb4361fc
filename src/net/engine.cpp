#include "net/engine.h"

#include <algorithm>

#include "base/system.h"
#include "gpu/gpu.h"
#include "kernels/sum.h"

EngineSizes engine_param_sizes(const Network *net, Type type)
{
    EngineSizes sizes = {};
    sizes.blocks[BLOCK_PARAMS] = net->layout.size * sizeof(float);
    sizes.blocks[BLOCK_WEIGHTS] = type == TYPE_F32 ? 0 : net->layout.size * type_bytes(type);
    return sizes;
}

size_t engine_bytes(const EngineSizes *sizes)
{
    size_t bytes = sizes->arena;
    for (size_t block : sizes->blocks) bytes += block;
    return bytes;
}

size_t engine_room(Device *device)
{
    size_t available = device->available(device);
    bool gpu = device->hardware.backend == BACKEND_GPU;
    size_t for_libraries = gpu ? GPU_LIBRARY_RESERVE : 0,
           for_system = !gpu || device->hardware.integrated ? available / 8 : 0;
    return available - std::min(available, for_libraries + for_system);
}

size_t engine_host_room(const Device *device)
{
    return device->hardware.integrated ? 0 : host_memory_available();
}

Tensor param_lines(Plan *plan, const ParamLayout *layout, Block block, Type type)
{
    Shape lines = {(int)(layout->size / PARAM_LINE), 1, PARAM_LINE};
    return tensor_as(plan_block(plan, block, 0, layout->size, type), 1, lines);
}

static bool take(Device *device, size_t bytes, const char *purpose, void **memory, Error *err)
{
    *memory = device->allocate(device, MEMORY_DEVICE, bytes, purpose, err);
    return *memory && device->clear(device, QUEUE_COMPUTE, *memory, bytes, err);
}

static bool load_cast(Engine *engine, const ParamLayout *layout, Type type, Error *err)
{
    Plan *plan = &engine->cast;
    plan_begin(plan, engine->device->hardware, err);
    plan_sum(plan, {1, {{param_lines(plan, layout, BLOCK_PARAMS, TYPE_F32), 0, false}}},
             param_lines(plan, layout, BLOCK_WEIGHTS, type));
    return plan_end(plan) && engine_load(engine, plan, err);
}

bool engine_open(Engine *engine, Device *device, const Network *net, Type type, const EngineSizes *sizes,
                 const Engine *lender, Error *err)
{
    *engine = {device, *sizes, {}, lender ? lender->arena : nullptr, !lender, {}};
    for (int block = 0; block < BLOCK_COUNT; block++)
        if (sizes->blocks[block] &&
            !take(device, sizes->blocks[block], "the network's parameters", &engine->blocks[block], err))
            return false;
    if (!lender && !take(device, sizes->arena, "the network's activations", &engine->arena, err)) return false;
    if (sizes->blocks[BLOCK_WEIGHTS]) return load_cast(engine, &net->layout, type, err);
    engine->blocks[BLOCK_WEIGHTS] = engine->blocks[BLOCK_PARAMS];
    return true;
}

void engine_close(Engine *engine)
{
    Device *device = engine->device;
    if (!device) return;
    engine_unload(engine, &engine->cast);
    for (int block = 0; block < BLOCK_COUNT; block++)
        if (engine->sizes.blocks[block]) device->release(device, MEMORY_DEVICE, engine->blocks[block]);
    if (engine->owns_arena) device->release(device, MEMORY_DEVICE, engine->arena);
    *engine = {};
}

static bool bind(Engine *engine, Plan *plan, Error *err)
{
    Device *d = engine->device;
    for (Buffer *b = plan->buffers; plan->debug && b < plan->buffers + plan->buffer_count; b++)
        if (buffer_in_arena(b) && !b->data &&
            !(b->data = d->allocate(d, MEMORY_DEVICE, b->bytes, "a tensor of its own", err)))
            return false;
    plan_bind(plan, engine->arena, engine->blocks);
    return true;
}

bool engine_tune(Engine *engine, Plan *plan, Error *err)
{
    return bind(engine, plan, err) && engine->device->tune(engine->device, plan, err);
}

bool engine_load(Engine *engine, Plan *plan, Error *err)
{
    return bind(engine, plan, err) && engine->device->load(engine->device, plan, err);
}

void engine_unload(Engine *engine, Plan *plan)
{
    Device *d = engine->device;
    if (plan->loaded) d->unload(d, plan);
    for (Buffer *b = plan->buffers; plan->debug && b < plan->buffers + plan->buffer_count; b++)
        if (buffer_in_arena(b) && b->data) d->release(d, MEMORY_DEVICE, b->data);
    plan_free(plan);
}

bool engine_write(Engine *engine, Block block, const void *from, size_t bytes, Error *err)
{
    Device *d = engine->device;
    return d->copy(d, QUEUE_COMPUTE, engine->blocks[block], from, bytes, err) && d->finish(d, QUEUE_COMPUTE, err);
}

bool engine_read(Engine *engine, Block block, void *to, size_t bytes, Error *err)
{
    Device *d = engine->device;
    return d->copy(d, QUEUE_COMPUTE, to, engine->blocks[block], bytes, err) && d->finish(d, QUEUE_COMPUTE, err);
}

bool engine_set_params(Engine *engine, const float *params, Error *err)
{
    if (!engine_write(engine, BLOCK_PARAMS, params, engine->sizes.blocks[BLOCK_PARAMS], err)) return false;
    return !engine->cast.step_count || engine->device->run(engine->device, &engine->cast, err);
}
