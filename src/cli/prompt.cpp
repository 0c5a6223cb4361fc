#include "cli/prompt.h"

#include <unistd.h>

#include "base/text.h"
#include "data/paths.h"

char *path_of_line(char *line)
{
    return text_unquote(text_drop_empty_cells(line));
}

const char *locate_image(const char *written, Arena *arena, Error *err)
{
    Candidates candidates;
    if (!path_candidates(written, "", arena, &candidates, err)) return nullptr;
    return candidates.paths[max_int(candidates_find(&candidates), 0)];
}

// A program on the other end of a pipe takes the prompt as the sign that an image is done, so it is flushed.
static char *prompt(TextReader *reader, Error *err)
{
    fputs(PROMPT, stdout);
    fflush(stdout);
    char *line = text_next(reader, err);
    if (!line || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) putchar('\n');
    return line ? path_of_line(line) : nullptr;
}

bool images_visit(const char *operand, PixelFormat format, ImageVisit visit, void *context, ImageCount *count,
                  Error *err)
{
    // An unreadable image is an error in `unreadable`, and the call succeeds.
    auto visit_image = [&](const char *written, Error *unreadable) {
        Arena arena = {};
        Image image = {};
        const char *path = locate_image(written, &arena, unreadable);
        bool loaded = path && image_load(path, format, 0, &image, unreadable);
        count->images++;
        count->unreadable += !loaded;
        bool ok = !loaded || visit(context, path, &image, &arena, err);
        image_free(&image);
        arena_free(&arena);
        return ok;
    };
    if (operand) return visit_image(operand, err) && !failed(err);
    TextReader reader;
    text_attach(&reader, stdin, INPUT);
    bool ok = true;
    for (const char *path; ok && (path = prompt(&reader, err));) {
        Error unreadable = {};
        ok = visit_image(path, &unreadable);
        if (failed(&unreadable)) warn("%s:%d: %s", INPUT, reader.line, unreadable.message);
    }
    text_close(&reader);
    return ok && !reader.broken;
}

void print_prediction_time(const char *path, double seconds)
{
    printf("%s: Predicted in %f milli-seconds.\n", path, 1000 * seconds);
}

bool images_were_readable(ImageCount count, Error *err)
{
    return count.unreadable == 0 || fail(err, "%d of %d images could not be read", count.unreadable, count.images);
}
