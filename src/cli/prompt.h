// The paths of images, as a user gives them to `detector test` and `classifier predict`.
#pragma once

#include "base/arena.h"
#include "base/text.h"

constexpr char PROMPT[] = "Enter Image Path: ", INPUT[] = "standard input";

// Asks for the next path; null at the end of the input.
char *prompt(TextReader *reader, Error *err);

// A path from Windows is tried with its backslashes turned too.
const char *locate_image(const char *written, Arena *arena, Error *err);
