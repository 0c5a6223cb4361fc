#include "cli/prompt.h"

#include <unistd.h>

#include "base/text.h"
#include "data/paths.h"

struct Visitor {
    PixelFormat format;
    ImageVisit visit;
    void *context;
    ImageCount *count;
};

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

// An unreadable image is an error in `unreadable`, and the call succeeds.
static bool visit_image(const Visitor *visitor, const char *written, Error *unreadable, Error *err)
{
    Arena arena = {};
    Image image = {};
    const char *path = locate_image(written, &arena, unreadable);
    bool loaded = path && image_load(path, visitor->format, 0, &image, unreadable);
    visitor->count->images++;
    visitor->count->unreadable += !loaded;
    bool ok = !loaded || visitor->visit(visitor->context, path, &image, &arena, err);
    image_free(&image);
    arena_free(&arena);
    return ok;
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

static bool visit_input(const Visitor *visitor, TextReader *reader, Error *err)
{
    text_attach(reader, stdin, INPUT);
    while (const char *path = prompt(reader, err)) {
        Error unreadable = {};
        if (!visit_image(visitor, path, &unreadable, err)) return false;
        if (failed(&unreadable)) warn("%s:%d: %s", INPUT, reader->line, unreadable.message);
    }
    return !reader->broken;
}

bool images_visit(const char *operand, PixelFormat format, ImageVisit visit, void *context, ImageCount *count,
                  Error *err)
{
    Visitor visitor = {format, visit, context, count};
    if (operand) return visit_image(&visitor, operand, err, err) && !failed(err);
    Arena arena = {};
    TextReader *reader = ARENA_NEW(&arena, TextReader, 1, err);
    bool ok = reader && visit_input(&visitor, reader, err);
    if (reader) text_close(reader);
    arena_free(&arena);
    return ok;
}

void print_prediction_time(const char *path, double seconds)
{
    printf("%s: Predicted in %f milli-seconds.\n", path, 1000 * seconds);
}

bool images_were_readable(ImageCount count, Error *err)
{
    return count.unreadable == 0 || fail(err, "%d of %d images could not be read", count.unreadable, count.images);
}
