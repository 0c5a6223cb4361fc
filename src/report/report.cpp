#include "report/report.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include <algorithm>
#include <atomic>

#include "base/c_locale.h"
#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "report/chart.h"

constexpr double SECONDS_BETWEEN_WRITES = 1, SECONDS_BETWEEN_DRAWINGS = 10;
constexpr double DRAWING_SHARE = 0.01;  // of one core's time, at most

struct Report {
    Arena arena;
    RunFacts run;
    MetricText metric;
    ReportPaths paths;
    double start_time;  // of a run that had never been interrupted
    std::atomic<bool> warned;

    pthread_mutex_t history_lock;  // never held across a write
    RunHistory history;
    pthread_mutex_t file_lock;
    HistoryFile file;

    // The training thread's.
    ErrorAnalysis newest;  // empty once the writer has it
    bool undrawn, joinable;
    double next_write;
    pthread_t writer;

    // The writer has all below while it is `busy`.
    std::atomic<bool> busy;
    bool draws;
    ErrorAnalysis shown;
    double next_drawing;
};

// A file that cannot be carried on is kept, since it is about to be replaced.
static void read_metrics(Report *r, int done, Error *err)
{
    Error error = {};
    // Version 1 counted a class without labels as 0, so its mAP is on a scale of its own.
    const char *first_metric = r->run.classifies ? r->run.metric.name : "mAP over all classes";
    if (done == 0 || !file_exists(r->file.path) ||
        history_read(&r->history, r->file.path, done, first_metric, &r->arena, &error))
        return;
    const char *aside = file_backup_path(r->file.path, &r->arena, err);
    if (!aside) return;
    if (rename(r->file.path, aside) != 0)
        fail_as(err, errno_kind(errno), "%s\n  nor can it be renamed: %s", error.message, strerror(errno));
    else
        warn("%s\n  the rows before that go on, and the old file is kept as %s", error.message, text_show(aside).text);
}

Report *report_open(const ReportPaths *paths, const RunFacts *run, int done, Error *err)
{
    Arena arena = {};
    Report *r = ARENA_NEW(&arena, Report, 1, err);
    if (!r) return nullptr;
    r->arena = arena;
    r->run = *run;
    r->history_lock = r->file_lock = PTHREAD_MUTEX_INITIALIZER;
    r->metric = metric_text(run->metric);
    r->paths = *paths;
    r->file.path = paths->metrics;
    read_metrics(r, done, err);
    if (failed(err)) {
        report_close(r);
        return nullptr;
    }
    double now = seconds_now();
    r->start_time = now - (r->history.row_count ? r->history.rows[r->history.row_count - 1].seconds : 0);
    r->next_write = now + SECONDS_BETWEEN_WRITES;
    r->next_drawing = now + SECONDS_BETWEEN_DRAWINGS;
    return r;
}

// ---------------------------------------------------------------- on other threads

static RunHistory history_now(Report *r)
{
    pthread_mutex_lock(&r->history_lock);
    RunHistory history = r->history;
    pthread_mutex_unlock(&r->history_lock);
    return history;
}

static void warn_once(Report *r, const Error *error)
{
    if (failed(error) && !r->warned.exchange(true))
        warn("%s\n  the run's metrics and report may be out of date; training is not affected", error->message);
}

void report_write_metrics(Report *r)
{
    Error error = {};
    pthread_mutex_lock(&r->file_lock);
    RunHistory history = history_now(r);
    history_write(&history, &r->file, &error);
    pthread_mutex_unlock(&r->file_lock);
    warn_once(r, &error);
}

static void draw(Report *r)
{
    Error error = {};
    double start = seconds_now();
    RunHistory history = history_now(r);
    Plot plots[] = {plot_loss(&history), plot_scores(&history, r->run.metric)};
    chart_save(r->paths.chart, plots, history.score_count ? 2 : 1, &error);
    page_save(r->paths.page, &r->run, &history, r->shown.images ? &r->shown : nullptr, &error);
    warn_once(r, &error);
    r->next_drawing = start + std::max(SECONDS_BETWEEN_DRAWINGS, (seconds_now() - start) / DRAWING_SHARE);
}

static void *write_files(void *report)
{
    Report *r = (Report *)report;
    report_write_metrics(r);
    if (r->draws) draw(r);
    r->busy = false;
    return nullptr;
}

// ---------------------------------------------------------------- on the training thread

static void wait_for_writer(Report *r)
{
    if (r->joinable) pthread_join(r->writer, nullptr);
    r->joinable = false;
}

static void move_analysis(ErrorAnalysis *from, ErrorAnalysis *to)
{
    arena_free(&to->arena);
    *to = *from;
    *from = {};
}

static void start_writer(Report *r, bool draws)
{
    wait_for_writer(r);
    if (r->newest.images) move_analysis(&r->newest, &r->shown);
    r->draws = draws;
    if (draws) r->undrawn = false;
    r->next_write = seconds_now() + SECONDS_BETWEEN_WRITES;
    r->busy = true;
    r->joinable = thread_start<write_files>(&r->writer, r) == 0;
    if (!r->joinable) write_files(r);
}

bool report_iteration(Report *r, HistoryRow row, Error *err)
{
    double now = seconds_now();
    row.seconds = now - r->start_time;
    pthread_mutex_lock(&r->history_lock);
    bool ok = arena_append(&r->arena, &r->history.rows, &r->history.row_count, row, err);
    pthread_mutex_unlock(&r->history_lock);
    r->undrawn = true;
    if (now >= r->next_write && !r->busy) start_writer(r, now >= r->next_drawing);
    return ok;
}

bool report_score(Report *r, HistoryScore score, ErrorAnalysis *analysis, Error *err)
{
    score.metric = r->metric.text;
    move_analysis(analysis, &r->newest);
    pthread_mutex_lock(&r->history_lock);
    bool ok = arena_append(&r->arena, &r->history.scores, &r->history.score_count, score, err);
    pthread_mutex_unlock(&r->history_lock);
    r->undrawn = true;
    return ok;
}

void report_start_drawing(Report *r)
{
    if (r && r->undrawn) start_writer(r, true);
}

void report_close(Report *r)
{
    if (!r) return;
    report_start_drawing(r);
    wait_for_writer(r);
    arena_free(&r->shown.arena);
    arena_free(&r->arena);
}
