#include "base/file.h"
#include "cli/commands.h"
#include "data/anchors.h"

constexpr char ANCHORS_FILE[] = "anchors.txt", COUNTERS_FILE[] = "counters_per_class.txt";

// A width up to this is taken for a count of cells, as a [region] layer measures its anchors.
constexpr int MAX_CELLS = 32;

// A cfg refuses a size that has been rounded to 0.
static void write_anchors(FILE *stream, const AnchorFit *fit, const AnchorOptions *options)
{
    int decimals = options->w <= MAX_CELLS ? 4 : 0;
    float minimum = decimals ? 1e-4f : 1;
    for (int a = 0; a < options->count; a++)
        fprintf(stream, "%s%3.*f,%3.*f", a ? ", " : "", decimals, max_float(fit->anchors[a].w, minimum), decimals,
                max_float(fit->anchors[a].h, minimum));
    fputc('\n', stream);
}

static void write_counters(FILE *stream, const long long *counters, int classes)
{
    for (int c = 0; c < classes; c++) fprintf(stream, "%s%lld", c ? ", " : "counters_per_class = ", counters[c]);
    fputc('\n', stream);
}

static bool report_counters(const Dataset *dataset, int classes, Arena *arena, Error *err)
{
    AtomicFile file;
    long long *counters = ARENA_NEW(arena, long long, classes, err);
    if (!counters || !atomic_open(&file, COUNTERS_FILE, err)) return false;
    for (const Sample *s = dataset->samples; s != dataset->samples + dataset->count; s++)
        for (int i = 0; i < s->gt_count; i++) counters[s->gt_boxes[i].class_id]++;
    write_counters(stdout, counters, classes);
    write_counters(file.stream, counters, classes);
    return atomic_commit(&file, err);
}

static bool report_anchors(const AnchorFit *fit, const AnchorOptions *options, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, ANCHORS_FILE, err)) return false;
    printf("avg IoU = %.2f %%\nanchors = ", 100 * fit->mean_iou);
    write_anchors(stdout, fit, options);
    write_anchors(file.stream, fit, options);
    return atomic_commit(&file, err);
}

static bool calc_anchors(const Arguments *arguments, Pool *pool, Arena *arena, Error *err)
{
    DataFile data;
    const char **names;
    DatasetRules rules = {};
    if (!datafile_read(arguments->operands[0], arena, &data, err) ||
        !names_read_alone(&data, arena, &rules.classes, &names, err))
        return false;
    rules.names = names;
    rules.labelled = true;
    rules.skip_bad = arguments->skip_bad;
    AnchorOptions options = {arguments->clusters, arguments->width, arguments->height, arguments->letter_box,
                             (uint64_t)arguments->seed};
    Dataset train;
    AnchorFit fit;
    if (!dataset_read(&data, "train", data.train, &rules, pool, arena, &train, err) ||
        !anchors_fit(&train, &options, pool, &fit, err) || !report_counters(&train, rules.classes.count, arena, err) ||
        !report_anchors(&fit, &options, err))
        return false;
    note("Wrote %s and %s", ANCHORS_FILE, COUNTERS_FILE);
    return true;
}

bool run_detector_calc_anchors(const Arguments *arguments, Error *err)
{
    Arena arena = {};
    Pool *pool = pool_open(arguments->threads, err);
    bool ok = pool && calc_anchors(arguments, pool, &arena, err);
    pool_close(pool);
    arena_free(&arena);
    return ok;
}
