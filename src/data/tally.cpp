#include "data/tally.h"

#include <stdarg.h>
#include <stdio.h>

void tally_add(FaultTally *tally, const char *place, Arena *arena, Error *err)
{
    if (tally_has_room(tally)) {
        tally->places[tally->count] = arena_printf(arena, err, "%s", place);
        if (!tally->places[tally->count]) return;
    }
    tally->count++;
}

void tally_addf(FaultTally *tally, Arena *arena, Error *err, const char *format, ...)
{
    char place[2048];
    place[0] = 0;
    va_list args;
    va_start(args, format);
    if (tally_has_room(tally)) vsnprintf(place, sizeof place, format, args);
    va_end(args);
    tally_add(tally, place, arena, err);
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
