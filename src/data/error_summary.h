// One message per kind of finding: how many there are, the first few places, and what was or should be done.
#pragma once

#include "base/arena.h"

constexpr int SUMMARY_PLACES = 3;

struct ErrorSummary {
    int64_t count;
    const char *places[SUMMARY_PLACES];
};

// Whether the next place would still be shown.
inline bool summary_has_space(const ErrorSummary *summary)
{
    return summary->count < SUMMARY_PLACES;
}

// `place` is copied, and read only if there is room.
void summary_add(ErrorSummary *summary, const char *place, Arena *arena, Error *err);

// The same with a format.
void summary_addf(ErrorSummary *summary, Arena *arena, Error *err, const char *format, ...) PRINTF_LIKE(4);

// Appends `later`, whose places must outlive `summary`.
void summary_merge(ErrorSummary *summary, const ErrorSummary *later);

// Unless the summary is empty, gives "<where>: <what> (<count>); <outcome>" and a line per place: as an error, or as a
// warning if `err` is null.
void summary_report(const ErrorSummary *summary, const char *where, const char *what, const char *outcome, Error *err);
