// One message per kind of finding: how many there are, the first few places, and what was or should be done.
#pragma once

#include "base/arena.h"

constexpr int TALLY_PLACES = 3;

struct FaultTally {
    int64_t count;
    const char *places[TALLY_PLACES];
};

// Whether the next place would still be shown.
inline bool tally_has_room(const FaultTally *tally)
{
    return tally->count < TALLY_PLACES;
}

// `place` is copied, and read only if there is room.
void tally_add(FaultTally *tally, const char *place, Arena *arena, Error *err);

// The same with a format.
void tally_addf(FaultTally *tally, Arena *arena, Error *err, const char *format, ...) PRINTF_LIKE(4);

// Appends `later`, whose places must outlive `tally`.
void tally_merge(FaultTally *tally, const FaultTally *later);

// Unless the tally is empty, gives "<where>: <what> (<count>); <outcome>" and a line per place: as a fault, or as a
// warning if `err` is null.
void tally_report(const FaultTally *tally, const char *where, const char *what, const char *outcome, Error *err);
