#include "cli/train_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/terminal.h"

constexpr double SECONDS_BETWEEN_SHOWINGS = 0.1;

// Open MPI gives its ranks a terminal even when its own output is a file.
static bool shows_on_terminal()
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) && !getenv("OMPI_COMM_WORLD_SIZE");
}

TrainLog train_log_start(float time_limit)
{
    TrainLog log = {};
    log.live = shows_on_terminal();
    log.deadline = time_limit > 0 ? seconds_now() + time_limit : INFINITY;
    return log;
}

// Darknet's heads keep Darknet's line, which scripts parse. Newer ones add their loss terms to it.
static void print_head(const Network *net, const HeadOutcome *o)
{
    const Layer *l = &net->layers[o->layer];
    double images = settings_batch(&net->settings);
    bool is_darknets = l->head->task == TASK_CLASSIFY || l->head->anchors > 0;
    char terms[256] = "";
    for (int i = 0; !is_darknets && i < l->head->term_count; i++)
        TEXT_APPEND(terms, ", %s = %f", l->head->terms[i].name, o->terms[i] / images);
    note("%s %s Avg (%s: %f), count: %.0f, loss = %f%s", net->classifies ? "Class" : "Region", l->name,
         net->classifies ? "score" : "IOU", o->assigned > 0 ? o->iou_sum / o->assigned : 0, o->assigned,
         o->loss / images, terms);
}

static void print_iteration(TrainLog *log, const TrainStep *s)
{
    const Network *net = s->net;
    if (log->iterations == 1) log->size = {net->settings.width, net->settings.height};
    if (!same_size(s->size, log->size)) printf("Resizing to %d x %d\n", s->size.w, s->size.h);
    log->size = s->size;
    for (int i = 0; i < net->head_count; i++) print_head(net, &s->heads[i]);
    log->average_seconds = log->average_seconds > 0 ? 0.99 * log->average_seconds + 0.01 * s->seconds : s->seconds;
    printf("Loaded: %f seconds\n %d: %f, %f avg loss, %f rate, %f seconds, %lld images, %f hours left\n",
           s->load_seconds, s->iteration, s->loss, s->average_loss, s->rate, s->seconds, (long long)s->images,
           log->average_seconds * (s->max_iterations - s->iteration) / 3600);
    fflush(stdout);
}

static void print_score(const TrainStep *s)
{
    if (isnan(s->score)) return;
    if (s->accuracy) {
        accuracy_print(s->accuracy);
    } else {
        map_print(s->map, s->map_options, s->names);
        printf(" mean_average_precision (mAP@%.2f) = %f \n", s->map_options->iou_thresh, s->score);
    }
    fflush(stdout);
    note("Validated %d images in %.3f seconds; the best %s so far is %.2f %%", s->scored_images, s->seconds,
         s->accuracy ? "top-1 accuracy" : "mAP", 100 * s->best_score);
}

// The pace is the mean since the first iteration, so that it takes in the time for scores and checkpoints.
static void show_live_line(TrainLog *log, const TrainStep *s)
{
    char line[160];
    size_t used = snprintf(line, sizeof line, "%d/%d  loss %.4g", s->iteration, s->max_iterations, s->average_loss);
    if (!isnan(s->score))
        used += snprintf(line + used, sizeof line - used, "  %s %.1f%% (best %.1f%%)", s->accuracy ? "top-1" : "mAP",
                         100 * s->score, 100 * s->best_score);
    double now = seconds_now();
    if (log->iterations > 1) {
        double pace = (now - log->first_time) / (log->iterations - 1), speed = settings_batch(&s->net->settings) / pace;
        long left = lround(fmax(fmin(pace * (s->max_iterations - s->iteration), log->deadline - now), 0));
        snprintf(line + used, sizeof line - used, "  %.*f images/s  %ld:%02ld:%02ld left", speed < 100, speed,
                 left / 3600, left / 60 % 60, left % 60);
    }
    status_show(line);
    log->next_showing = now + SECONDS_BETWEEN_SHOWINGS;
}

void train_log_step(TrainLog *log, const TrainStep *step)
{
    bool scored = step->event == TRAIN_SCORE;
    if (!scored && log->iterations++ == 0) log->first_time = seconds_now();
    if (!log->live || log->iterations == 0)
        scored ? print_score(step) : print_iteration(log, step);
    else if (scored || seconds_now() >= log->next_showing)
        show_live_line(log, step);
    if (step->last) train_log_end(log, step);
}

void train_log_end(TrainLog *log, const TrainStep *step)
{
    if (log->live && log->iterations > 0) show_live_line(log, step);
    log->live = false;
    status_end();
}
