// Users' text in CSV files.
#pragma once

#include <stdio.h>

// One quoted cell. Text that a spreadsheet would take for a formula gets an apostrophe before it, and so does text that
// starts with one, so that a reader may always drop it.
void csv_text(FILE *out, const char *text);
