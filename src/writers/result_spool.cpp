#include "writers/result_spool.h"

#include <errno.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/unfinished_files.h"

constexpr SpoolBlock END_OF_RUN = {-1, 0};

bool spool_open(Spool *spool, const char *folder, Arena *arena, Error *err)
{
    *spool = {};
    spool->folder = folder;
    spool->arena = arena;
    spool->path = arena_printf(arena, err, "%s/.darknet-rows-%d", folder, getpid());
    spool->buffer = ARENA_NEW(arena, ResultRow, SPOOL_BUFFER_ROWS, err);
    if (!spool->path || !spool->buffer) return false;
    spool->ticket = unfinished_add(spool->path);
    return true;
}

static void sort_buffer(Spool *spool)
{
    std::stable_sort(spool->buffer, spool->buffer + spool->count, [](auto &a, auto &b) { return a.file < b.file; });
}

static bool write_run(Spool *spool, Error *err)
{
    if (!spool->stream) {
        if (!(spool->stream = fopen(spool->path, "w+xe"))) return file_fail(spool->folder, "write", errno, err);
        unlink(spool->path);
    }
    if (!(spool->runs = ARENA_GROW(spool->arena, SpoolRun, spool->runs, spool->run_count, err))) return false;
    sort_buffer(spool);
    const ResultRow *begin = spool->buffer, *last = begin + spool->count;
    for (const ResultRow *end; begin < last; begin = end) {
        end = std::find_if(begin, last, [=](const ResultRow &row) { return row.file != begin->file; });
        SpoolBlock block = {begin->file, (int)(end - begin)};
        fwrite(&block, sizeof block, 1, spool->stream);
        if (begin == spool->buffer) spool->runs[spool->run_count++] = {block, ftello(spool->stream)};
        fwrite(begin, sizeof *begin, block.rows, spool->stream);
    }
    fwrite(&END_OF_RUN, sizeof END_OF_RUN, 1, spool->stream);
    spool->count = 0;
    return (fflush(spool->stream) == 0 && !ferror(spool->stream)) || file_fail(spool->folder, "write", errno, err);
}

bool spool_add(Spool *spool, ResultRow row, Error *err)
{
    if (spool->count == SPOOL_BUFFER_ROWS && !write_run(spool, err)) return false;
    spool->buffer[spool->count++] = row;
    return true;
}

void spool_finish(Spool *spool)
{
    sort_buffer(spool);
}

static bool read_on(const Spool *spool, SpoolRun *run, void *data, size_t bytes, Error *err)
{
    ssize_t got = pread(fileno(spool->stream), data, bytes, run->offset);
    run->offset += (int64_t)bytes;
    return got == (ssize_t)bytes || file_fail(spool->folder, "read back the results", got < 0 ? errno : EIO, err);
}

bool spool_take(Spool *spool, int file, void (*take)(void *context, const ResultRow *row), void *context, Error *err)
{
    for (SpoolRun *run = spool->runs; run != spool->runs + spool->run_count; run++) {
        if (run->next.file != file) continue;
        ResultRow rows[1024];
        for (int left = run->next.rows, count; (count = min_int(left, COUNT_OF(rows))) > 0; left -= count) {
            if (!read_on(spool, run, rows, count * sizeof *rows, err)) return false;
            for (int i = 0; i < count; i++) take(context, &rows[i]);
        }
        if (!read_on(spool, run, &run->next, sizeof run->next, err)) return false;
    }
    while (spool->taken < spool->count && spool->buffer[spool->taken].file == file)
        take(context, &spool->buffer[spool->taken++]);
    return true;
}

void spool_close(Spool *spool)
{
    if (spool->stream) fclose(spool->stream);
    unfinished_forget(spool->ticket);
    *spool = {};
}
