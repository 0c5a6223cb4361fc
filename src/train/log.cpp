#include "train/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/terminal.h"
#include "train/optimizer.h"

// More than it takes fp16's loss scale to fall from its most to its least.
constexpr int MAX_BAD_IN_A_ROW = 30;

// An overflow or two is how fp16 finds its loss scale.
constexpr int FP16_QUIET_SKIPS = 8;

constexpr double SECONDS_BETWEEN_SHOWINGS = 0.1;

// Open MPI gives its ranks a terminal even when its own output is a file.
static bool shows_on_terminal()
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) && !getenv("OMPI_COMM_WORLD_SIZE");
}

TrainLog log_start(const Trainer *trainer, Report *report, double deadline)
{
    TrainLog log = {};
    log.trainer = trainer;
    log.report = report;
    log.last_time = seconds_now();
    log.size = {trainer->net->settings.width, trainer->net->settings.height};
    log.live = ranks_is_main(trainer->spec.ranks) && shows_on_terminal();
    log.deadline = deadline;
    log.score = NAN;
    return log;
}

static int alarming_count(const TrainLog *log)
{
    return log->trainer->spec.type == TYPE_F16 ? FP16_QUIET_SKIPS : 1;
}

bool log_is_alarmed(const TrainLog *log, const Progress *progress)
{
    return progress->bad_in_a_row >= alarming_count(log);
}

static bool gradient_was_bad(const Outcome *o)
{
    return o->scaler.skipped && o->scaler.skipped != OVERFLOW_OF_LOSS;
}

// The last head whose loss was not finite, or else the highest layer whose gradient was not.
static int bad_layer(const Network *net, const Outcome *o)
{
    const HeadOutcome *head = o->heads + net->head_count - 1;
    while (head > o->heads && head->loss < MAX_LOSS_SUM) head--;
    return gradient_was_bad(o) ? o->scaler.skipped - 1 : head->layer;
}

static bool watch(const TrainLog *log, const Outcome *o, Progress *progress, Error *err)
{
    const Network *net = log->trainer->net;
    int bad = progress->bad_in_a_row = o->scaler.skipped ? progress->bad_in_a_row + 1 : 0;
    if (!ranks_is_main(log->trainer->spec.ranks)) return true;
    if (bad == alarming_count(log))
        warn("iteration %d: the %s of layer %d is NaN or infinite, so this update is skipped; no checkpoint is saved "
             "while that lasts",
             o->iteration, gradient_was_bad(o) ? "gradient" : "loss", bad_layer(net, o));
    bool ends_badly = o->iteration == net->settings.schedule.max_batches && bad > alarming_count(log);
    if (bad < MAX_BAD_IN_A_ROW && !ends_badly) return true;
    return fail(err,
                "training has diverged: up to iteration %d, %d in a row had a NaN or infinite loss or gradient, the "
                "last in layer %d, at a learning rate of %g; lower learning_rate or lengthen burn_in in %s",
                o->iteration, bad, bad_layer(net, o), o->rate, net->cfg);
}

static void print_lines(TrainLog *log, const Outcome *o, const Progress *progress)
{
    const Network *net = log->trainer->net;
    const Settings *settings = &net->settings;
    double now = seconds_now(), seconds = now - log->last_time;
    log->last_time = now;
    log->average_seconds = log->average_seconds > 0 ? 0.99 * log->average_seconds + 0.01 * seconds : seconds;

    Size size = schedule_size(settings, progress->seed, o->iteration);
    if (!same_size(size, log->size)) printf("Resizing to %d x %d\n", size.w, size.h);
    log->size = size;
    for (const HeadOutcome *head = o->heads; head < o->heads + net->head_count; head++)
        note("%s %d Avg (%s: %f), count: %.0f, loss = %f", net->classifies ? "Class" : "Region", head->layer,
             net->classifies ? "score" : "IOU", head->assigned > 0 ? head->iou_sum / head->assigned : 0, head->assigned,
             head->loss / settings_batch(settings));
    printf("Loaded: %f seconds\n %d: %f, %f avg loss, %f rate, %f seconds, %lld images, %f hours left\n",
           log->load_seconds, o->iteration, o->loss, max_float(progress->average_loss, 0), o->rate, seconds,
           (long long)progress->seen, log->average_seconds * (settings->schedule.max_batches - o->iteration) / 3600);
    fflush(stdout);
    log->load_seconds = 0;
}

// The pace is the mean since the first iteration, so that it takes in the time for scores and checkpoints.
static void show_live_line(TrainLog *log, const Progress *progress)
{
    const Network *net = log->trainer->net;
    int last = net->settings.schedule.max_batches;
    char line[160];
    size_t used = snprintf(line, sizeof line, "%d/%d  loss %.4g", progress->iteration, last,
                           max_float(progress->average_loss, 0));
    if (!isnan(log->score))
        used += snprintf(line + used, sizeof line - used, "  %s %.1f%% (best %.1f%%)",
                         net->classifies ? "top-1" : "mAP", 100 * log->score, 100 * progress->best_map);
    double now = seconds_now();
    if (log->iterations > 1) {
        double pace = (now - log->first_time) / (log->iterations - 1), speed = settings_batch(&net->settings) / pace;
        long left = lround(fmax(fmin(pace * (last - progress->iteration), log->deadline - now), 0));
        snprintf(line + used, sizeof line - used, "  %.*f images/s  %ld:%02ld:%02ld left", speed < 100, speed,
                 left / 3600, left / 60 % 60, left % 60);
    }
    status_show(line);
    log->next_showing = now + SECONDS_BETWEEN_SHOWINGS;
}

void log_score(TrainLog *log, double score, const Progress *progress)
{
    log->score = score;
    if (log->live) show_live_line(log, progress);
}

void log_end(TrainLog *log, const Progress *progress)
{
    if (log->live && log->iterations > 0) show_live_line(log, progress);
    log->live = false;
    status_end();
}

bool log_iteration(TrainLog *log, const Outcome *o, Progress *progress, Error *err)
{
    progress->iteration = o->iteration;
    progress->seen += settings_batch(&log->trainer->net->settings);
    progress->scaler = o->scaler;
    float *average = &progress->average_loss;
    if (isfinite(o->loss)) *average = *average < 0 ? o->loss : 0.9f * *average + 0.1f * o->loss;
    if (!ranks_is_main(log->trainer->spec.ranks)) return watch(log, o, progress, err);
    if (log->iterations++ == 0) log->first_time = seconds_now();
    if (!log->live)
        print_lines(log, o, progress);
    else if (seconds_now() >= log->next_showing)
        show_live_line(log, progress);
    HistoryRow row = {o->iteration, progress->seen, 0, o->rate, o->loss, *average < 0 ? NAN : *average};
    return report_iteration(log->report, row, err) && watch(log, o, progress, err);
}
