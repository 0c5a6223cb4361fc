#include "data/error_summary.h"

#include "base/text.h"

void summary_add(ErrorSummary *summary, const char *place, Arena *arena, Error *err)
{
    if (summary_has_space(summary)) {
        summary->places[summary->count] = arena_strdup(arena, place, err);
        if (!summary->places[summary->count]) return;
    }
    summary->count++;
}

void summary_addf(ErrorSummary *summary, Arena *arena, Error *err, const char *format, ...)
{
    char place[2048];
    place[0] = 0;
    if (summary_has_space(summary)) TEXT_APPEND_ARGUMENTS(place, format);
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
    char text[sizeof err->message] = "";
    TEXT_APPEND(text, "%s: %s (%lld); %s", where, what, (long long)summary->count, outcome);
    for (int i = 0; i < summary->count && i < SUMMARY_PLACES; i++) TEXT_APPEND(text, "\n  %s", summary->places[i]);
    if (summary->count > SUMMARY_PLACES)
        TEXT_APPEND(text, "\n  and %lld more", (long long)summary->count - SUMMARY_PLACES);
    if (err)
        fail(err, "%s", text);
    else
        warn("%s", text);
}
