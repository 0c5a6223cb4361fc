#include "train/state.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "base/checksum.h"
#include "plan/tensor.h"

// Far beyond any run, and far from where counts overflow.
constexpr uint64_t MAX_SEEN = (uint64_t)1 << 56;
constexpr int MAX_BAD_IN_A_ROW = 1 << 20;

static bool progress_is_possible(const Progress &p)
{
    const GradScaler &scaler = p.scaler;
    return p.seen <= MAX_SEEN && p.best_map >= 0 && isfinite(p.best_map) && p.iteration > 0 &&
           p.iteration < INT32_MAX && p.scored_at >= 0 && p.scored_at <= p.iteration && isfinite(p.average_loss) &&
           p.bad_in_a_row >= 0 && p.bad_in_a_row <= MAX_BAD_IN_A_ROW && scaler.loss_scale > 0 &&
           isfinite(scaler.loss_scale) && scaler.clean_updates >= 0 && scaler.clean_updates < INT32_MAX &&
           scaler.overflow == 0 && scaler.skipped >= 0;
}

static bool plan_is_possible(const PlanRecord &plan, const Fingerprint &asked)
{
    int64_t batch = (int64_t)asked.mini_batch * asked.subdivisions;
    return asked.mini_batch > 0 && batch > 0 && batch <= INT32_MAX && plan.type >= TYPE_F32 && plan.type <= TYPE_BF16 &&
           plan.mini_batch > 0 && plan.images >= plan.mini_batch && plan.images <= batch && plan.other_ranks >= 0 &&
           memchr(plan.device, 0, sizeof plan.device);
}

static bool arrays_are_possible(const RunState *state)
{
    bool possible = state->adam_since >= 0 && state->adam_since <= state->progress.iteration;
    for (int array = 0; array < ARRAY_COUNT; array++)
        for (size_t i = 0; state->arrays[array] && i < state->value_count; i++) {
            float value;
            memcpy(&value, (const char *)state->arrays[array] + i * sizeof value, sizeof value);
            possible &= isfinite(value) && (array != ARRAY_SQUARES || value >= 0);
        }
    return possible;
}

static uint32_t array_bits(const RunState *state)
{
    uint32_t bits = 0;
    for (int array = 0; array < ARRAY_COUNT; array++) bits |= (state->arrays[array] != nullptr) << array;
    return bits;
}

static size_t header_bytes(uint32_t version)
{
    return version == 1 ? offsetof(StateHeader, keys) : sizeof(StateHeader);
}

static size_t array_bytes(uint32_t bits, size_t value_count)
{
    return __builtin_popcount(bits) * value_count * sizeof(float);
}

bool state_decode(const void *bytes, size_t size, const char *name, RunState *state, Error *err)
{
    StateHeader h = {};
    uint32_t checksum;
    if (size > 0) memcpy(&h, bytes, size < sizeof h ? size : sizeof h);
    if (size >= sizeof h.magic && memcmp(h.magic, STATE_MAGIC, sizeof h.magic) != 0)
        return fail(err, "%s is damaged, or is not a .state file: it does not start like one", name);
    size_t header = header_bytes(h.version);
    if (size < header + sizeof checksum) return fail(err, "%s is damaged: it is cut short at %zu bytes", name, size);
    size_t checked = size - sizeof checksum, rest = checked - header;
    memcpy(&checksum, (const char *)bytes + checked, sizeof checksum);
    if (checksum != checksum_add(0, bytes, checked))
        return fail(err, "%s is damaged or cut short: its %zu bytes do not match their checksum", name, size);
    if (h.version < 1 || h.version > STATE_VERSION)
        return fail(err, "%s has format version %u, and this darknet reads 1 to %u", name, h.version, STATE_VERSION);

    const char *tuning = (const char *)bytes + header;
    if (h.tuning_bytes == 0 || h.tuning_bytes > rest || h.value_count > rest / sizeof(float) ||
        !(h.arrays & 1 << ARRAY_MOMENTUM) || h.arrays >> ARRAY_COUNT ||
        array_bytes(h.arrays, h.value_count) != rest - h.tuning_bytes || tuning[h.tuning_bytes - 1] != 0)
        return fail(err, "%s is damaged: its parts do not add up to its %zu bytes", name, size);
    RunState read = {h.progress, h.asked, h.plan, h.weights_checksum, tuning, h.adam_since, h.value_count, {}};
    read.version = h.version;
    if (h.version > 1) read.keys = h.keys;
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (h.arrays & 1 << array)
            read.arrays[array] = tuning + h.tuning_bytes + array_bytes(array_bits(&read), h.value_count);
    if (!progress_is_possible(h.progress) || !plan_is_possible(h.plan, h.asked) || !arrays_are_possible(&read))
        return fail(err, "%s is damaged: it holds values that no run can reach", name);
    *state = read;
    return true;
}

void state_write(const RunState *s, FILE *stream)
{
    uint32_t checksum = 0, tuning_bytes = (uint32_t)strlen(s->tuning) + 1;
    StateHeader h = {{},      s->version,   s->weights_checksum, s->value_count, s->progress, s->asked,
                     s->plan, tuning_bytes, array_bits(s),       s->adam_since,  s->keys};
    memcpy(h.magic, STATE_MAGIC, sizeof h.magic);
    auto put = [&](const void *data, size_t size) {
        checksum = checksum_add(checksum, data, size);
        if (size > 0) fwrite(data, 1, size, stream);
    };
    put(&h, header_bytes(s->version));
    put(s->tuning, tuning_bytes);
    for (const void *array : s->arrays)
        if (array) put(array, s->value_count * sizeof(float));
    fwrite(&checksum, sizeof checksum, 1, stream);
}

size_t state_bytes(const RunState *s)
{
    return header_bytes(s->version) + strlen(s->tuning) + 1 + array_bytes(array_bits(s), s->value_count) +
           sizeof(uint32_t);
}
