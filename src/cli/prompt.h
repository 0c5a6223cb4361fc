// Images one at a time, as `detector test` and `classifier predict` take them: an operand, or paths at a prompt.
#pragma once

#include "base/arena.h"
#include "image/image.h"

constexpr char PROMPT[] = "Enter Image Path: ", INPUT[] = "standard input";

struct ImageCount {
    int images, unreadable;
};

// `image` may be changed or replaced, and it and `arena` are freed afterwards.
typedef bool (*ImageVisit)(void *context, const char *path, Image *image, Arena *arena, Error *err);

// Loads `operand` or, if that is null, each path on standard input. An unreadable one of those gets a warning.
bool images_visit(const char *operand, PixelFormat format, ImageVisit visit, void *context, ImageCount *count,
                  Error *err);

bool images_were_readable(ImageCount count, Error *err);

// The line that comes before an image's results.
void print_prediction_time(const char *path, double seconds);

// The path on a line of standard input. Cuts in place.
char *path_of_line(char *line);

// A path from Windows is tried with its backslashes turned too.
const char *locate_image(const char *written, Arena *arena, Error *err);
