#include "report/history.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

// The version is a column, since a line of its own would trip spreadsheets and CSV readers.
constexpr int VERSION = 2;
constexpr const char *HEADERS[VERSION + 1] = {nullptr, "version,iteration,images,seconds,rate,loss,average_loss,score",
                                              "version,iteration,images,seconds,rate,loss,average_loss,score,metric"};
enum Column { COLUMN_VERSION, ITERATION, IMAGES, SECONDS, RATE, LOSS, AVERAGE_LOSS, SCORE, NUMBERS };
constexpr size_t MAX_METRIC_LENGTH = 40;

// ---------------------------------------------------------------- reading

// It is written back as it is, so it must be neither a formula nor in need of quotes.
static bool is_metric(const char *text)
{
    size_t length = strlen(text);
    auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != ',' && c != '"'; };
    return isalpha((unsigned char)*text) && length <= MAX_METRIC_LENGTH && std::all_of(text, text + length, is_plain);
}

// An empty number becomes NaN. Version 1 leaves `metric` as it is.
static bool parse_row(char *line, int version, double cells[NUMBERS], const char **metric)
{
    for (int i = 0; i < NUMBERS; i++) {
        if (!line) return false;
        char *rest = text_split(line, ',');
        cells[i] = NAN;
        if (!text_double(line, &cells[i]) && (*line || i < LOSS)) return false;
        line = rest;
    }
    if (cells[COLUMN_VERSION] != version || (line != nullptr) != (version > 1)) return false;
    if (line) *metric = line;
    return cells[ITERATION] <= INT32_MAX && cells[IMAGES] >= 0 && cells[IMAGES] < (double)INT64_MAX &&
           (isnan(cells[SCORE]) || (cells[SCORE] >= 0 && cells[SCORE] <= 1 && is_metric(*metric)));
}

// What follows the last row that is wanted is not looked at: a killed run may have left half a line.
static bool read_rows(RunHistory *h, TextReader *reader, int last, const char *first_metric, Arena *arena, Error *err)
{
    char *line = text_next(reader, err);
    int version = VERSION;
    while (line && version > 0 && strcmp(line, HEADERS[version]) != 0) version--;
    if (version == 0) return fail_at(err, reader->name, reader->line, "the columns are not %s", HEADERS[VERSION]);
    for (int iteration = 0; line && iteration < last && (line = text_next(reader, err));) {
        double c[NUMBERS];
        const char *metric = first_metric;
        if (!parse_row(line, version, c, &metric) || c[ITERATION] < iteration + 1)
            return fail_at(err, reader->name, reader->line, "this is not a row of version %d that follows iteration %d",
                           version, iteration);
        if ((iteration = (int)c[ITERATION]) > last) break;
        HistoryRow row = {iteration,      (uint64_t)c[IMAGES], c[SECONDS],
                          (float)c[RATE], (float)c[LOSS],      (float)c[AVERAGE_LOSS]};
        if (!arena_append(arena, &h->rows, &h->row_count, row, err)) return false;
        if (isnan(c[SCORE])) continue;
        metric = arena_strdup(arena, metric, err);
        if (!metric || !arena_append(arena, &h->scores, &h->score_count, {iteration, c[SCORE], metric}, err))
            return false;
    }
    return !reader->broken;
}

bool history_read(RunHistory *h, const char *path, int last, const char *first_metric, Arena *arena, Error *err)
{
    TextReader reader;
    if (!text_open(&reader, path, err)) return false;
    bool ok = read_rows(h, &reader, last, first_metric, arena, err);
    text_close(&reader);
    return ok;
}

// ---------------------------------------------------------------- writing

static void write_row(const RunHistory *h, const HistoryRow *row, FILE *stream)
{
    fprintf(stream, "%d,%d,%llu,%.3f,", VERSION, row->iteration, (unsigned long long)row->images, row->seconds);
    for (float value : {row->rate, row->loss, row->average_loss})
        isfinite(value) ? fprintf(stream, "%g,", value) : fputc(',', stream);
    const HistoryScore *after = std::partition_point(h->scores, h->scores + h->score_count,
                                                     [=](HistoryScore s) { return s.iteration <= row->iteration; });
    if (after != h->scores && after[-1].iteration == row->iteration)
        fprintf(stream, "%.6f,%s\n", after[-1].value, after[-1].metric);
    else
        fputs(",\n", stream);
}

// Returns where the last row starts.
static long write_rows(const RunHistory *h, int first, FILE *stream)
{
    for (int i = first; i < h->row_count - 1; i++) write_row(h, &h->rows[i], stream);
    long position = ftell(stream);
    if (h->row_count) write_row(h, &h->rows[h->row_count - 1], stream);
    return position;
}

static bool write_whole(const RunHistory *h, const char *path, long *last_position, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fprintf(file.stream, "%s\n", HEADERS[VERSION]);
    *last_position = write_rows(h, 0, file.stream);
    return atomic_commit(&file, err);
}

bool history_write(const RunHistory *h, HistoryFile *file, Error *err)
{
    long position = file->last_position;
    FILE *stream = file->rows ? fopen(file->path, "r+e") : nullptr;
    if (stream) {
        bool ok = fseek(stream, position, SEEK_SET) == 0;
        if (ok) position = write_rows(h, file->rows - 1, stream);
        ok = ok && fflush(stream) == 0 && !ferror(stream) && ftruncate(fileno(stream), ftell(stream)) == 0;
        if (fclose(stream) != 0 || !ok) return file_fail(file->path, "write", errno, err);
    } else if (!write_whole(h, file->path, &position, err)) {
        return false;
    }
    *file = {file->path, h->row_count, position};
    return true;
}
