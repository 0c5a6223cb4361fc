// Editing a text file line by line.
#pragma once

#include "base/file.h"
#include "base/text.h"

// Replaces a file by what `print` makes of each of its lines, and of null at its end.
template <typename Print>
bool rewrite_lines(const char *path, Error *err, Print print)
{
    return file_save(path, err, [&](FILE *out) {
        auto take = [&](const char *line, int) {
            Arena scratch = {};
            print(out, line, &scratch);
            arena_free(&scratch);
            return !failed(err);
        };
        if (text_for_each_line(path, err, take)) take(nullptr, 0);
    });
}
