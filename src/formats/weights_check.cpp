#include "formats/weights_check.h"

#include <math.h>

#include <algorithm>

// A hole takes at least a disk block of 1024 values, which several arrays may share. A file may break off anywhere.
constexpr size_t MIN_HOLE_VALUES = 256, MIN_TAIL_VALUES = 16;

// Holes reach into an array at its two ends at most.
constexpr size_t MAX_RUNS_IF_DENSE = 2;

// A variance that was computed as a difference may round to just below 0.
constexpr float MIN_VARIANCE = -1e-6f;

static size_t filter_values(const Param *p)
{
    return (size_t)p->channels * p->taps;
}

void survey_begin(ArraySurvey *s, const Param *p)
{
    *s = {p, 0, 0, 0, 0, false, s->ends_in_zero, false, false};
}

static void count_run(ArraySurvey *s)
{
    size_t filter = filter_values(s->param);
    if (s->zeros < MIN_HOLE_VALUES)
        s->short_runs++;
    else if (s->zeros % filter || s->count % filter)
        s->hole = std::max(s->hole, s->zeros);
}

void survey_add(ArraySurvey *s, const float *values, size_t count)
{
    for (const float *value = values; value < values + count; value++, s->count++) {
        s->not_finite |= !isfinite(*value);
        s->negative |= *value < MIN_VARIANCE;
        if (*value != 0 && s->zeros) count_run(s);
        s->zeros = *value == 0 ? s->zeros + 1 : 0;
    }
    s->ends_in_zero = s->zeros > 0;
    if (s->zeros && s->count == param_values(s->param)) count_run(s);
}

// How many zeros in a row nothing but a missing part explains, or 0.
static size_t blank_values(const ArraySurvey *s, bool feeds_head, bool ends_file)
{
    // Some models start a layer's weights as zeros, but not the values before them too.
    if (s->zeros == s->count) return s->follows_zero && s->count >= MIN_TAIL_VALUES ? s->count : 0;
    size_t filter = filter_values(s->param);
    bool dense = s->short_runs - (s->zeros && s->zeros < MIN_HOLE_VALUES) <= MAX_RUNS_IF_DENSE;
    bool may_be_pruned = feeds_head ? !dense && s->zeros < filter : !dense || s->zeros % filter == 0;
    if (ends_file && s->zeros >= MIN_TAIL_VALUES && !may_be_pruned) return s->zeros;
    return dense ? s->hole : 0;
}

bool survey_check(const ArraySurvey *s, const Network *net, const char *path, bool ends_file, Error *err)
{
    const Param *p = s->param;
    const Layer *l = &net->layers[p->layer];
    if (s->not_finite)
        return fail(err,
                    "%s: layer %s holds NaN or infinite values; the run that wrote it had diverged, so use an earlier "
                    "checkpoint",
                    path, l->name);
    if (p->role == PARAM_VARIANCES && s->negative)
        return fail(err,
                    "%s: layer %s holds negative variances; the file is damaged, or was made for another cfg than %s",
                    path, l->name, net->cfg);
    size_t blank = p->role == PARAM_WEIGHTS ? blank_values(s, l->feeds != nullptr, ends_file) : 0;
    return !blank || fail(err, "%s has %zu zeros in a row among the weights of layer %s, %s", path, blank, l->name,
                          UNFINISHED_ADVICE);
}
