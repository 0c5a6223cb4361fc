#include "data/tally.h"

#include <stdio.h>

void tally_add(FaultTally *tally, const char *place, Arena *arena, Error *err)
{
    if (tally_has_room(tally)) {
        tally->places[tally->count] = arena_printf(arena, err, "%s", place);
        if (!tally->places[tally->count]) return;
    }
    tally->count++;
}

void tally_merge(FaultTally *tally, const FaultTally *later)
{
    for (int i = 0; i < later->count && tally->count + i < TALLY_PLACES; i++)
        tally->places[tally->count + i] = later->places[i];
    tally->count += later->count;
}

void tally_report(const FaultTally *tally, const char *where, const char *what, const char *outcome, Error *err)
{
    if (tally->count == 0) return;
    char text[sizeof err->message];
    size_t used = snprintf(text, sizeof text, "%s: %s (%lld); %s", where, what, (long long)tally->count, outcome);
    for (int i = 0; i < tally->count && i < TALLY_PLACES && used < sizeof text; i++)
        used += snprintf(text + used, sizeof text - used, "\n  %s", tally->places[i]);
    if (tally->count > TALLY_PLACES && used < sizeof text)
        snprintf(text + used, sizeof text - used, "\n  and %lld more", (long long)tally->count - TALLY_PLACES);
    if (err)
        fail(err, "%s", text);
    else
        warn("%s", text);
}
