#include "report/history.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

// The version is a column, since a line of its own would trip spreadsheets and CSV readers.
constexpr int VERSION = 1;
constexpr char HEADER[] = "version,iteration,images,seconds,rate,loss,average_loss,score";
enum Column { COLUMN_VERSION, ITERATION, IMAGES, SECONDS, RATE, LOSS, AVERAGE_LOSS, SCORE, COLUMNS };

bool history_add_row(RunHistory *h, HistoryRow row, Arena *arena, Error *err)
{
    HistoryRow *rows = ARENA_GROW(arena, HistoryRow, h->rows, h->row_count, err);
    if (rows) (h->rows = rows)[h->row_count++] = row;
    return rows != nullptr;
}

bool history_add_score(RunHistory *h, HistoryScore score, Arena *arena, Error *err)
{
    HistoryScore *scores = ARENA_GROW(arena, HistoryScore, h->scores, h->score_count, err);
    if (scores) (h->scores = scores)[h->score_count++] = score;
    return scores != nullptr;
}

// ---------------------------------------------------------------- reading

// An empty cell becomes NaN.
static bool parse_cells(char *line, double cells[COLUMNS])
{
    for (int i = 0; i < COLUMNS; i++) {
        if (!line) return false;
        char *rest = text_split(line, ',');
        cells[i] = NAN;
        if (!text_double(line, &cells[i]) && (*line || i < LOSS)) return false;
        line = rest;
    }
    return !line && cells[ITERATION] <= INT32_MAX && cells[IMAGES] >= 0 && cells[IMAGES] < (double)INT64_MAX &&
           !(cells[SCORE] < 0 || cells[SCORE] > 1);
}

// What follows the last row that is wanted is not looked at: a killed run may have left half a line.
static bool read_rows(RunHistory *h, TextReader *reader, int last, Arena *arena, Error *err)
{
    char *line = text_next(reader, err);
    if (line && strcmp(line, HEADER) != 0)
        return fail(err, "%s:%d: the columns are not %s", text_show(reader->name).text, reader->line, HEADER);
    for (int iteration = 0; line && iteration < last && (line = text_next(reader, err));) {
        double c[COLUMNS];
        if (!parse_cells(line, c) || c[COLUMN_VERSION] != VERSION || c[ITERATION] < iteration + 1)
            return fail(err, "%s:%d: this is not a row of version %d that follows iteration %d",
                        text_show(reader->name).text, reader->line, VERSION, iteration);
        if ((iteration = (int)c[ITERATION]) > last) break;
        HistoryRow row = {iteration,      (uint64_t)c[IMAGES], c[SECONDS],
                          (float)c[RATE], (float)c[LOSS],      (float)c[AVERAGE_LOSS]};
        if (!history_add_row(h, row, arena, err)) return false;
        if (!isnan(c[SCORE]) && !history_add_score(h, {iteration, c[SCORE]}, arena, err)) return false;
    }
    return !reader->broken;
}

bool history_read(RunHistory *h, const char *path, int last, Arena *arena, Error *err)
{
    TextReader reader;
    if (!text_open(&reader, path, err)) return false;
    bool ok = read_rows(h, &reader, last, arena, err);
    text_close(&reader);
    return ok;
}

// ---------------------------------------------------------------- writing

// A score has a fixed width, so a row that is written again never gets shorter.
static void write_row(const RunHistory *h, const HistoryRow *row, FILE *stream)
{
    fprintf(stream, "%d,%d,%llu,%.3f,", VERSION, row->iteration, (unsigned long long)row->images, row->seconds);
    for (float value : {row->rate, row->loss, row->average_loss})
        isfinite(value) ? fprintf(stream, "%g,", value) : fputc(',', stream);
    const HistoryScore *after = std::partition_point(h->scores, h->scores + h->score_count,
                                                     [=](HistoryScore s) { return s.iteration <= row->iteration; });
    if (after != h->scores && after[-1].iteration == row->iteration) fprintf(stream, "%.6f", after[-1].value);
    fputc('\n', stream);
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
    fprintf(file.stream, "%s\n", HEADER);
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
        ok = ok && !ferror(stream);
        if (fclose(stream) != 0 || !ok)
            return fail(err, "%s: cannot write: %s", text_show(file->path).text, strerror(errno));
    } else if (!write_whole(h, file->path, &position, err)) {
        return false;
    }
    *file = {file->path, h->row_count, position};
    return true;
}
