#include "train/log.h"

#include <stdio.h>

#include "base/system.h"

// More than it takes fp16's loss scale to fall from its most to its least.
constexpr int MOST_SKIPPED_IN_A_ROW = 30;

// An overflow or two is how fp16 finds its loss scale.
constexpr int FP16_QUIET_SKIPS = 8;

TrainLog log_start(const Network *net)
{
    return {net, -1, seconds_now(), 0, 0, {net->settings.width, net->settings.height}, 0};
}

static bool watch_skips(TrainLog *log, Type type, const Outcome *o, Error *err)
{
    log->skipped_in_a_row = o->guard.skipped ? log->skipped_in_a_row + 1 : 0;
    if (log->skipped_in_a_row == (type == TYPE_F16 ? FP16_QUIET_SKIPS : 1))
        warn("iteration %d: the gradient of layer %d is NaN or infinite, so this update is skipped", o->iteration,
             o->guard.skipped - 1);
    if (log->skipped_in_a_row < MOST_SKIPPED_IN_A_ROW) return true;
    return fail(err,
                "training has diverged: up to iteration %d, %d updates in a row had NaN or infinite gradients, the "
                "last from layer %d back, at a learning rate of %g; lower learning_rate or lengthen burn_in in %s",
                o->iteration, log->skipped_in_a_row, o->guard.skipped - 1, o->rate, log->net->cfg);
}

bool log_iteration(TrainLog *log, const Trainer *trainer, const Outcome *o, Error *err)
{
    const Settings *settings = &log->net->settings;
    double now = seconds_now(), seconds = now - log->last_time;
    log->last_time = now;
    log->average_seconds = log->average_seconds > 0 ? 0.99 * log->average_seconds + 0.01 * seconds : seconds;
    if (isfinite(o->loss))
        log->average_loss = log->average_loss < 0 ? o->loss : 0.9f * log->average_loss + 0.1f * o->loss;

    Size size = schedule_size(settings, trainer->options.seed, o->iteration);
    if (!same_size(size, log->size)) printf("Resizing to %d x %d\n", size.w, size.h);
    log->size = size;
    for (const HeadOutcome *head = o->heads; head < o->heads + log->net->head_count; head++)
        note("Region %d Avg (IOU: %f), count: %.0f, loss = %f", head->layer,
             head->assigned > 0 ? head->iou_sum / head->assigned : 0, head->assigned,
             head->loss / settings_batch(settings));
    printf("Loaded: %f seconds\n %d: %f, %f avg loss, %f rate, %f seconds, %lld images, %f hours left\n",
           log->load_seconds, o->iteration, o->loss, max_float(log->average_loss, 0), o->rate, seconds,
           (long long)o->iteration * settings_batch(settings),
           log->average_seconds * (settings->schedule.max_batches - o->iteration) / 3600);
    fflush(stdout);
    log->load_seconds = 0;
    return watch_skips(log, trainer->spec.type, o, err);
}
