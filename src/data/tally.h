// One message per kind of finding: how many there are, the first few places, and what was or should be done.
#pragma once

#include "base/arena.h"

constexpr int TALLY_PLACES = 3;

struct Tally {
    int64_t count;
    const char *places[TALLY_PLACES];
};

// Whether the next place would still be shown.
inline bool tally_has_room(const Tally *tally)
{
    return tally->count < TALLY_PLACES;
}

// `place` is copied, and read only if there is room.
void tally_add(Tally *tally, const char *place, Arena *arena, Error *err);

// Appends `later`, whose places must outlive `tally`.
void tally_merge(Tally *tally, const Tally *later);

// Unless the tally is empty, gives "<where>: <what> (<count>); <outcome>" and a line per place: as a fault, or as a
// warning if `err` is null.
void tally_report(const Tally *tally, const char *where, const char *what, const char *outcome, Error *err);
