#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/launch_ranks.h"
#include "cli/shell_quote.h"
#include "cli/signals.h"
#include "cli/train_log.h"
#include "cli/version.h"
#include "dist/allreduce.h"
#include "model/model.h"
#include "train/train.h"

static void require_file(const char *path, const char *role, Error *err)
{
    if (path && !file_exists(path))
        fail_as(err, ERROR_NOT_FOUND, "%s: there is no such %s file", text_show(path).text, role);
}

// The user's own, with the checkpoint for WEIGHTS and without -clear or a spare 1 after that.
static void print_resume_command(const Arguments *arguments, const char *checkpoint)
{
    fputs("To resume:", stderr);
    auto is_clear = [](const char *word) { return strcmp(word, "-clear") == 0 || strcmp(word, "--clear") == 0; };
    for (const char *const *word = arguments->words; *word; word++) {
        bool is_operand = *word == arguments->operands[0] || *word == arguments->operands[1];
        bool clears = is_clear(*word) ||
                      (word > arguments->words && is_clear(word[-1]) && strcmp(*word, "1") == 0 && !is_operand);
        if (!clears && *word != arguments->operands[2]) print_shell_word(*word);
        if (*word == arguments->operands[1]) print_shell_word(checkpoint);
    }
    fputc('\n', stderr);
}

static bool train(const TrainOptions *options, Device *device, StopFlag *stop, TrainResult *result, Error *err)
{
    TrainLog log = train_log_start(options->time_limit);
    Training *training = train_open(options, device, err);
    if (!training) return false;
    stop->heeded = true;
    TrainStep step = {};
    while (train_step(training, &step))
        if (ranks_is_main(options->ranks)) train_log_step(&log, &step);
    train_log_end(&log, &step);
    bool ok = train_close(training, result, err);
    if (result->cancel) stop->raised = result->cancel;  // the signal may have come to another rank
    return ok;
}

static bool train_as_rank(const Arguments *arguments, Ranks *ranks, StopFlag *stop, Error *err)
{
    TrainOptions options = {};
    options.classifier = arguments->command->bit == FOR_CLASS_TRAIN;
    options.data = arguments->operands[0];
    options.cfg = arguments->operands[1];
    options.weights = arguments->operands[2];
    options.clear = arguments->clear;
    options.seed_given = arguments->seed_given;
    options.seed = (uint64_t)arguments->seed;
    options.precision = (Precision)arguments->precision;
    options.skip_bad = arguments->skip_bad;
    options.cache_limited = arguments->cache_given;
    options.cache_limit = arguments->cache * MIB;
    options.map = arguments->map || arguments->patience > 0;
    options.patience = arguments->patience;
    options.time_limit = arguments->time_limit;
    options.map_epochs = arguments->map_epochs;
    options.iou_thresh = arguments->iou_thresh;
    options.thresh = arguments->thresh;
    options.show_images = arguments->show_images;
    options.benchmark_layers = arguments->benchmark_layers;
    options.cancel = &stop->raised;
    options.ranks = ranks;
    options.version = version_text();
    options.command = arguments->words;

    if (arguments->map_rule_given && !options.map)
        warn("-mAP_epochs, -thresh and -iou_thresh have no effect without -map");
    require_file(options.data, ".data", err);
    if (!model_is_by_name(options.cfg)) require_file(options.cfg, "cfg", err);
    require_file(options.weights, "weights", err);
    Device *device = failed(err) ? nullptr : launch_device(arguments, ranks, err);
    TrainResult result = {};
    bool ok = ranks_gather_errors(ranks, err) && train(&options, device, stop, &result, err);
    if (result.resume.iteration) print_resume_command(arguments, result.resume.weights);
    allreduce_disconnect(ranks);
    if (device) device->close(device);
    return ok;
}

// Rank 0 alone gives the job's status, since a launcher kills all ranks as soon as one fails.
bool run_train(const Arguments *arguments, Error *err)
{
    Ranks job = {};
    if (!launch_ranks(arguments, &job, err)) return false;
    Ranks *ranks = job.comm ? &job : nullptr;
    StopFlag *stop = signals_catch();
    bool leads = ranks_is_main(ranks), ok = train_as_rank(arguments, ranks, stop, err);
    ranks_close(ranks);
    if (!leads) stop->raised = 0;
    return ok || !leads;
}
