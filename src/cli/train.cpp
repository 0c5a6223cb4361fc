#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/shell.h"
#include "cli/signals.h"

static void require_file(const char *path, const char *role, Error *err)
{
    if (path && !file_exists(path)) fail(err, "%s: there is no such %s file", text_show(path).text, role);
}

// The user's own, with the checkpoint for WEIGHTS and without -clear.
static void print_resume_command(const Arguments *arguments, const char *checkpoint)
{
    fputs("To resume:", stderr);
    for (const char *const *word = arguments->words; *word; word++) {
        bool clears = strcmp(*word, "-clear") == 0 || strcmp(*word, "--clear") == 0;
        if (!clears && *word != arguments->operands[2]) print_shell_word(*word);
        if (*word == arguments->operands[1]) print_shell_word(checkpoint);
    }
    fputc('\n', stderr);
}

bool run_train(const Arguments *arguments, Error *err)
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
    options.stop = signals_catch();

    require_file(options.data, ".data", err);
    require_file(options.cfg, "cfg", err);
    require_file(options.weights, "weights", err);
    Device *device = failed(err) ? nullptr : device_from_flags(arguments, err);
    if (!device) return false;
    ResumePoint resume;
    bool ok = train_network(&options, device, &resume, err);
    if (resume.iteration) print_resume_command(arguments, resume.weights);
    device->close(device);
    return ok;
}
