#include "data/error_summary.h"

#include <stdarg.h>
#include <stdio.h>

void summary_add(ErrorSummary *summary, const char *place, Arena *arena, Error *err)
{
    if (summary_has_space(summary)) {
        summary->places[summary->count] = arena_printf(arena, err, "%s", place);
        if (!summary->places[summary->count]) return;
    }
    summary->count++;
}

void summary_addf(ErrorSummary *summary, Arena *arena, Error *err, const char *format, ...)
{
    char place[2048];
    place[0] = 0;
    va_list args;
    va_start(args, format);
    if (summary_has_space(summary)) vsnprintf(place, sizeof place, format, args);
    va_end(args);
    summary_add(summary, place, arena, err);
}

void summary_merge(ErrorSummary *summary, const ErrorSummary *later)
{
    for (int i = 0; i < later->count && summary->count + i < SUMMARY_PLACES; i++)
        summary->places[summary->count + i] = later->places[i];
    summary->count += later->count;
}

void summary_report(const ErrorSummary *summary, const char *where, const char *what, const char *outcome, Error *err)
{
    if (summary->count == 0) return;
    char text[sizeof err->message];
    size_t used = snprintf(text, sizeof text, "%s: %s (%lld); %s", where, what, (long long)summary->count, outcome);
    for (int i = 0; i < summary->count && i < SUMMARY_PLACES && used < sizeof text; i++)
        used += snprintf(text + used, sizeof text - used, "\n  %s", summary->places[i]);
    if (summary->count > SUMMARY_PLACES && used < sizeof text)
        snprintf(text + used, sizeof text - used, "\n  and %lld more", (long long)summary->count - SUMMARY_PLACES);
    if (err)
        fail(err, "%s", text);
    else
        warn("%s", text);
}
