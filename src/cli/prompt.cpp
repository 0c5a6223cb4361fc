#include "cli/prompt.h"

#include <unistd.h>

#include "data/paths.h"

// A program on the other end of a pipe takes the prompt as the sign that an image is done, so it is flushed.
char *prompt(TextReader *reader, Error *err)
{
    fputs(PROMPT, stdout);
    fflush(stdout);
    char *line = text_next(reader, err);
    if (!line || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) putchar('\n');
    return line ? text_unquote(text_drop_empty_cells(line)) : nullptr;
}

const char *locate_image(const char *written, Arena *arena, Error *err)
{
    Candidates candidates;
    if (!path_candidates(written, "", arena, &candidates, err)) return nullptr;
    return candidates.paths[max_int(candidates_find(&candidates), 0)];
}
