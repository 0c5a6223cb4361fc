#include "train/train.h"

#include <algorithm>

#include "base/system.h"
#include "data/loader.h"
#include "dist/allreduce.h"
#include "train/checkpoint.h"
#include "train/data_leaks.h"
#include "train/fingerprint.h"
#include "train/log.h"
#include "train/profile.h"
#include "train/rank_check.h"
#include "train/resume.h"
#include "train/show_samples.h"
#include "train/validation.h"

struct Run {
    const TrainOptions *options;
    Device *device;
    Ranks *ranks;
    bool leads;  // it alone writes files
    Inputs in;
    Leaks leaks;
    Resume start;
    RunState state;  // after the last iteration that has been collected
    Backup backup;
    Trainer trainer;
    Loader *loader;
    Validation validation;
    Checkpoints checkpoints;
    TrainLog log;
    Report *report;
    int shown;        // images
    double deadline;  // seconds_now
    bool begun, over;
    bool together;  // all ranks know of the error that ends the run, so none is left waiting
};

// ---------------------------------------------------------------- before the first iteration

// All ranks.
static bool all_ranks_ok(Run *r, Error *err)
{
    r->together = !ranks_gather_errors(r->ranks, err);
    return !r->together;
}

static bool read_inputs(Run *r, Error *err)
{
    const TrainOptions *o = r->options;
    InputOptions options = {o->data, o->cfg, o->map ? VALID_NEEDED : VALID_UNUSED, o->skip_bad, o->classifier};
    options.saves = r->leads;
    Error weights = {};
    if (inputs_read(&r->in, &options, r->device->pool, err))
        leaks_check(&r->in, o->skip_bad, r->device->pool, &r->leaks, err);
    if (r->in.lists_invalid)  // otherwise the image caches will decode them
        for (const Dataset *dataset : {&r->in.train, &r->in.valid})
            inputs_decode(&r->in.net, dataset, o->skip_bad, r->device->pool, err);
    if (r->in.has_net && !resume_read(&r->start, o, &r->in, &weights)) fail_with(err, &weights);
    r->together = !rank_check(o, &r->in, &r->start, r->device->hardware, err);
    return !r->together;
}

// A share of what is free now, on the device and on the host, within the user's limit.
static ImageCacheOptions image_cache_budgets(const Run *r, double share_of_free, double share_of_limit)
{
    size_t limit = r->options->cache_limited ? (size_t)((double)r->options->cache_limit * share_of_limit) : SIZE_MAX;
    bool gpu = r->device->hardware.backend == BACKEND_GPU;
    ImageCacheOptions budgets = {};
    budgets.device_budget =
        gpu ? std::min(limit, (size_t)((double)device_memory_budget(r->device) * share_of_free)) : 0;
    size_t host = host_memory_budget(r->device) / (r->ranks ? r->ranks->locals : 1);
    budgets.host_budget = std::min(limit - budgets.device_budget, (size_t)((double)host * share_of_free));
    return budgets;
}

static bool open_images(Run *r, Error *err)
{
    const Settings *settings = &r->in.net.settings;
    const MicroBatchSpec *spec = &r->trainer.spec;
    double valid_share = r->options->map ? 0.125 : 0;
    if (r->options->map && !validation_open(&r->validation, &r->in, r->options, &r->trainer.executor,
                                            image_cache_budgets(r, valid_share, valid_share), err))
        return false;
    ImageCacheOptions budgets = image_cache_budgets(r, 0.5, 1 - valid_share);
    int64_t seen = (int64_t)r->state.progress.seen, first = seen + (int64_t)ranks_index(r->ranks) * spec->images;
    LoaderOptions options = {settings->augmentation,
                             r->state.progress.seed,
                             first,
                             spec->images,
                             settings_pixel_format(settings),
                             max_int(spec->w, spec->h),
                             budgets.device_budget,
                             budgets.host_budget,
                             r->options->skip_bad};
    if (double share = settings->augmentation.mosaic_until; share > 0) {
        int64_t last = llround(share * settings->schedule.max_batches);
        options.mixed_until = seen + (last - r->state.progress.iteration) * settings_batch(settings);
    }
    options.gap = (ranks_count(r->ranks) - 1) * spec->images;
    r->loader = loader_open(r->device, &r->in.train, &options, err);
    return r->loader != nullptr;
}

static bool open_checkpoints(Run *r, ResumePoint *newest, Error *err)
{
    Inputs *in = &r->in;
    Backup *backup = r->leads ? &r->backup : nullptr;
    if (backup && !backup_open(backup, &in->data, in->net.cfg, &in->arena, err)) return false;
    return checkpoints_open(&r->checkpoints, &in->net, &in->data, backup, r->device, newest, &in->arena, err);
}

static bool open_run(Run *r, ResumePoint *newest, Error *err)
{
    Inputs *in = &r->in;
    network_print(&in->net);
    if (!r->options->benchmark_layers && !open_checkpoints(r, newest, err)) return false;
    if (!allreduce_connect(r->ranks, r->device, err)) return false;
    size_t reserve = r->options->map ? validation_reserve(&in->net) : 0;
    if (!resume_open_trainer(&r->start, r->options, in, r->device, reserve, &r->trainer, err)) return false;
    r->state = r->start.state;
    if (open_images(r, err)) r->state.tuning = r->device->tuning(r->device, &in->arena, err);
    if (!all_ranks_ok(r, err)) return false;
    // Under -skip_bad, a copy that is damaged on one machine would shift that rank's order of images.
    const RankValue usable = {"the training images that decode", list_checksum(&in->train)};
    r->together = !ranks_check_equal(r->ranks, &usable, 1, err);
    return !r->together;
}

static bool open_report(Run *r, Error *err)
{
    const Network *net = &r->in.net;
    const char *score_name =
        net->classifies ? "Top-1 accuracy" : arena_printf(&r->in.arena, err, "mAP@%.2f", r->options->iou_thresh);
    RunFacts facts = {net->cfg,
                      r->options->data,
                      r->in.names,
                      {score_name, r->leaks.intended},
                      net->classifies,
                      r->in.train.count,
                      net->settings.schedule.max_batches,
                      settings_drawing_format(&net->settings)};
    if (score_name) r->report = report_open(&r->backup.reports, &facts, r->state.progress.iteration, err);
    if (r->leaks.intended) note("The `valid` images are trained on, so the score says nothing about new images");
    return (r->validation.report = r->checkpoints.report = r->report) != nullptr;
}

// Only now that nothing else can keep the run from starting are the files of earlier ones touched.
static bool begin(Run *r, ResumePoint *newest, Error *err)
{
    const TrainOptions *options = r->options;
    Progress *progress = &r->state.progress;
    const char *best = nullptr;
    if (r->leads) {
        best = arena_printf(&r->in.arena, err, "%s/%s_best.weights", r->backup.folder, r->backup.stem);
        if (!best || !backup_make_way(&r->backup, options->weights, progress->iteration,
                                      r->in.net.settings.schedule.max_batches, err))
            return false;
        checkpoints_expect(&r->checkpoints, &r->state, options->map);
    }
    if (!r->leads) log_set_filter(LOG_WARNING, r->ranks->prefix);  // from here on its warnings are its own
    if (progress->iteration > 0) {
        r->together = options->map && !validation_recall(&r->validation, best, progress, err);
        if (r->together) return false;
        newest->iteration = progress->iteration;
        snprintf(newest->weights, sizeof newest->weights, "%s", options->weights);
    }
    if (r->leads && !open_report(r, err)) return false;
    r->log = log_start(&r->trainer, r->report, r->deadline);
    r->begun = options->stop->heeded = true;
    return true;
}

// ---------------------------------------------------------------- the loop

// Collects micro-batches until at most `keep` are in flight.
static bool collect(Run *r, int keep, Error *err)
{
    while (trainer_in_flight(&r->trainer) > keep) {
        const Outcome *outcome;
        if (!trainer_collect(&r->trainer, &outcome, err)) return false;
        if (outcome && !log_iteration(&r->log, outcome, &r->state.progress, err)) return false;
    }
    return true;
}

// Saves the last whole iteration of a run that ends early. Micro-batches of the next one have changed nothing yet.
static bool save_last(Run *r, Error *err)
{
    const Progress *progress = &r->state.progress;
    if (!collect(r, 0, err)) return false;
    log_end(&r->log, progress);
    if (!r->leads || progress->iteration == r->start.state.progress.iteration || log_is_alarmed(&r->log, progress))
        return true;
    return checkpoints_snapshot(&r->checkpoints, &r->trainer, err) &&
           checkpoints_save_now(&r->checkpoints, &r->state, TAG_LAST, err);
}

static bool submit_micro_batch(Run *r, int iteration, Error *err)
{
    const Settings *settings = &r->in.net.settings;
    const Progress *first = &r->start.state.progress;
    uint64_t seen = first->seen + (uint64_t)(iteration - 1 - first->iteration) * settings_batch(settings);
    Size size = schedule_size(settings, first->seed, iteration);
    Feed feed = trainer_feed(&r->trainer);
    double start = seconds_now();
    loader_next(r->loader, size.w, size.h, (InputTransform *)feed.input, feed.first_gt, feed.gt_boxes, err);
    if (!all_ranks_ok(r, err)) {
        Error rescue = {};
        save_last(r, &rescue);
        return fail_with(err, &rescue);
    }
    r->log.load_seconds += seconds_now() - start;
    if (r->options->show_images && r->leads) show_samples(&r->trainer, size, r->in.names, &r->shown);
    return trainer_submit(&r->trainer, iteration, seen, size, err) && loader_release(r->loader, err);
}

// While there is more to train, a save goes on in the background and may fail. The save that ends a run is `final`.
static bool save(Run *r, int tags, Error *err)
{
    if (!r->leads) return true;
    if (r->over) return checkpoints_save_now(&r->checkpoints, &r->state, tags | TAG_FINAL | TAG_LAST, err);
    if (tags) checkpoints_save(&r->checkpoints, &r->state, tags);
    return true;
}

static bool out_of_time(const Run *r, int iteration)
{
    if (r->options->time_limit == 0 || iteration == r->start.state.progress.iteration) return false;
    if (!allreduce_max(r->ranks, seconds_now() >= r->deadline)) return false;
    note("The time limit of %g seconds has passed", r->options->time_limit);
    return true;
}

static bool should_stop_early(const Run *r, int iteration)
{
    int best_at = r->validation.best_at, patience = r->options->patience;
    if (!patience || !best_at || iteration - best_at < patience) return false;
    note("No score since iteration %d has been as good, and -patience is %d", best_at, patience);
    return true;
}

// Saving comes first, so that scoring cannot cost the checkpoint. The final one is then saved again, with its score.
static bool save_and_score(Run *r, int iteration, int tags, Error *err)
{
    Progress *progress = &r->state.progress;
    bool complete = iteration == r->in.net.settings.schedule.max_batches;
    r->over = complete || out_of_time(r, iteration);
    bool score = validation_due(&r->validation, iteration, progress->scored_at, r->over);
    if (!tags && !score && !r->over) return true;
    if (!collect(r, 0, err)) return false;
    if (!complete && log_is_alarmed(&r->log, progress))
        return !r->over || !r->leads ||
               fail(err, "the time limit came while the loss or the gradient was NaN or infinite");
    if (r->over) log_end(&r->log, progress);
    if (r->over && !score) report_start_drawing(r->report);
    if (!checkpoints_snapshot(&r->checkpoints, &r->trainer, err)) return false;
    if (!score) return save(r, tags, err);
    Error tried_again = {};
    save(r, tags | TAG_LAST, &tried_again);
    int scored_before = progress->scored_at;
    bool best = validation_run(&r->validation, r->checkpoints.params, r->leads && !r->log.live, progress);
    log_score(&r->log, r->validation.latest, progress);
    bool scored = !isnan(r->validation.latest);
    r->over = r->over || (scored && should_stop_early(r, iteration));
    if (r->over) log_end(&r->log, progress), report_start_drawing(r->report);
    if (scored || !r->over) return save(r, best ? TAG_BEST : 0, err);
    progress->scored_at = scored_before;  // so that a resume makes up for it
    save(r, 0, err);
    return !r->leads || fail(err, "the final weights could not be scored, so `best` may not be the best; remove the "
                                  "cause that the warning above names, and resume to score them");
}

// A signal to any rank stops all.
static bool stop_requested(Run *r)
{
    int signal = allreduce_max(r->ranks, r->options->stop->raised);
    if (signal) r->options->stop->raised = signal;
    return signal != 0;
}

static bool train(Run *r, Error *err)
{
    // The CPU has finished a micro-batch when it has been submitted, so its line need not wait.
    int ahead = r->device->hardware.backend == BACKEND_GPU ? MICRO_BATCHES_IN_FLIGHT - 1 : 0;
    int first = r->state.progress.iteration + 1;
    if (!save_and_score(r, first - 1, 0, err)) return false;  // the run that is resumed may have owed a score
    for (int iteration = first; !r->over; iteration++) {
        for (int micro_batch = 0; micro_batch < trainer_micro_batches(&r->trainer); micro_batch++)
            if (!submit_micro_batch(r, iteration, err) || !collect(r, iteration == first ? 0 : ahead, err))
                return false;
        if (!save_and_score(r, iteration, r->leads ? checkpoints_due(&r->checkpoints, iteration) : 0, err))
            return false;
        if (stop_requested(r) && !r->over) return save_last(r, err);
    }
    return true;
}

static bool benchmark(Run *r, Error *err)
{
    return submit_micro_batch(r, r->in.net.settings.schedule.max_batches, err) &&
           profile_print(&r->in.net, r->device, &r->trainer.plans[0], err);
}

static bool run(Run *r, ResumePoint *newest, Error *err)
{
    if (!read_inputs(r, err)) return false;
    if (r->start.finished) {
        note("%s is the end of this run, which has finished its max_batches=%d iterations; to train on, raise that",
             r->options->weights, r->start.state.progress.iteration);
        return true;
    }
    if (!open_run(r, newest, err)) return false;
    if (r->options->benchmark_layers) return benchmark(r, err);
    return begin(r, newest, err) && train(r, err);
}

// ---------------------------------------------------------------- after it

static void print_final_status(const Run *r, ResumePoint *newest, Error *err)
{
    int done = r->state.progress.iteration;
    if (!failed(err) && done == r->in.net.settings.schedule.max_batches) {
        *newest = {};
        return;
    }
    char text[PATH_MAX + 128];
    int used = snprintf(text, sizeof text, "training stopped after iteration %d; ", done);
    if (newest->iteration)
        snprintf(text + used, sizeof text - used, "the last good checkpoint is %s, of iteration %d", newest->weights,
                 newest->iteration);
    else
        snprintf(text + used, sizeof text - used, "there is no checkpoint to resume from");
    if (failed(err))
        fail(err, "%s", text);
    else
        note("As asked, %s", text);
}

bool train_network(const TrainOptions *options, Device *device, ResumePoint *resume, Error *err)
{
    Run r = {};
    r.options = options;
    r.device = device;
    r.deadline = options->time_limit > 0 ? seconds_now() + options->time_limit : INFINITY;
    r.ranks = options->ranks;
    r.leads = ranks_is_main(r.ranks);
    *resume = {};
    bool ok = run(&r, resume, err);

    log_end(&r.log, &r.state.progress);
    checkpoints_close(&r.checkpoints);
    report_close(r.report);
    if (!r.leads) *resume = {};
    if (r.begun && r.leads) print_final_status(&r, resume, err);
    if (r.begun && !r.leads && failed(err))
        fail(err, "training stopped after iteration %d; rank 0's checkpoints are whole", r.state.progress.iteration);
    backup_close(&r.backup);
    if (!ok && !r.together) ranks_abort(r.ranks, err);
    loader_close(r.loader);
    validation_close(&r.validation);
    trainer_close(&r.trainer);
    inputs_free(&r.in);
    return ok;
}
