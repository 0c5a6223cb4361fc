#include "net/self_test.h"

#include <math.h>

#include "base/random.h"
#include "conv/conv.h"
#include "kernels/sum.h"
#include "net/executor.h"

// So many images that the input has as many values as the weights, which lets a sum take the same two operands.
constexpr int IMAGES = 9, SIDE = 8, CHANNELS = SIDE * SIDE, VALUES = IMAGES * SIDE * SIDE * CHANNELS;
constexpr Convolution CONVOLUTION = {CONV_FORWARD, TYPE_F32, IMAGES, SIDE, SIDE, CHANNELS, SIDE, SIDE, CHANNELS, 1,
                                     CHANNELS,     CHANNELS, 3,      1,    1,    1,        1};

// Results are around 8. Another order of summation, or Winograd's method, stays well within this.
constexpr float TOLERANCE = 1e-3f;

// The first two thirds of BLOCK_PARAMS are the operands, and the last is the result.
static Tensor third(Plan *plan, int number)
{
    Tensor t = plan_block(plan, BLOCK_PARAMS, (size_t)number * VALUES, VALUES, TYPE_F32);
    return tensor_as(t, IMAGES, {SIDE, SIDE, CHANNELS});
}

static bool make_plan(Plan *plan, Hardware hardware, SelfTest test, Error *err)
{
    plan_begin(plan, hardware, err);
    Tensor first = third(plan, 0), second = third(plan, 1), result = third(plan, 2);
    if (test == SELF_TEST_KERNEL)
        plan_sum(plan, {2, {{first, 0, false}, {second, 0, false}}}, result);
    else
        plan_convolution(plan, CONVOLUTION, first, second, result);
    return plan_end(plan);
}

// Leaves the result in the last third of `values`.
static bool compute(Device *device, SelfTest test, float *values, bool *through_cudnn, Error *err)
{
    Random random = {1};
    for (int i = 0; i < 3 * VALUES; i++) values[i] = i < 2 * VALUES ? random_float(&random, -1, 1) : NAN;

    Plan plan;
    if (!make_plan(&plan, device->hardware, test, err)) {
        plan_free(&plan);
        return false;
    }
    Executor executor;
    ExecutorSizes sizes = {{}, plan.arena_bytes};
    size_t bytes = sizes.blocks[BLOCK_PARAMS] = sizeof(float) * 3 * VALUES;
    bool ok = executor_open(&executor, device, nullptr, TYPE_F32, &sizes, nullptr, err) &&
              executor_load(&executor, &plan, err) && executor_write(&executor, BLOCK_PARAMS, values, bytes, err) &&
              device->run(device, &plan, err) && executor_read(&executor, BLOCK_PARAMS, values, bytes, err);
    *through_cudnn = ok && plan.steps[0].prepared;
    executor_unload(&executor, &plan);
    executor_close(&executor);
    return ok;
}

static bool compare(const float *found, const float *expected, const char *name, Error *err)
{
    for (int i = 0; i < 3 * VALUES; i++)
        if (!(fabsf(found[i] - expected[i]) <= TOLERANCE))
            return fail(err,
                        "%s computes %g where the CPU computes %g\n  fix: undo any overclocking and reinstall the "
                        "driver; if other CUDA programs are right, report this as a bug in darknet",
                        name, found[i], expected[i]);
    return true;
}

bool self_test(Device *device, SelfTest test, const char *name, bool *through_cudnn, Error *err)
{
    Arena arena = {};
    float *expected = ARENA_NEW(&arena, float, 3 * (size_t)VALUES, err);
    float *found = ARENA_NEW(&arena, float, 3 * (size_t)VALUES, err);
    Device *cpu = expected && found ? cpu_open(1, err) : nullptr;
    bool ok = cpu && compute(cpu, test, expected, through_cudnn, err) &&
              compute(device, test, found, through_cudnn, err) && compare(found, expected, name, err);
    if (cpu) cpu->close(cpu);
    arena_free(&arena);
    return ok;
}
