// A run's record: the cfg as it was trained, below comments that say how. docs/report.md has the format.
#pragma once

#include <stdio.h>

#include "base/cfg_section.h"

// Both are printable text of one line.
struct RecordFact {
    const char *key, *value;
};

struct RunRecord {
    RecordFact *facts;
    int fact_count;
    const Section *sections;
    int section_count;
};

// A value that is not printable is kept as the shell would write it. A null one is left out, with a false result.
bool record_add(RunRecord *record, const char *key, const char *value, Arena *arena, Error *err);

// `words` end with null, and are quoted for the shell.
bool record_add_command(RunRecord *record, const char *const *words, Arena *arena, Error *err);

// For a resumed run: takes over the commands of the record that it replaces.
bool record_add_earlier(RunRecord *record, const RunRecord *earlier, Arena *arena, Error *err);

// The first value of `key`, or null.
const char *record_fact(const RunRecord *record, const char *key);

bool record_save(const RunRecord *record, const char *path, Error *err);
bool record_read(RunRecord *record, const char *path, Arena *arena, Error *err);

// As a part of a page.
void record_write_html(FILE *out, const RunRecord *record);
