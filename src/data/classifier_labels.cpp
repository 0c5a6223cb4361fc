#include "data/classifier_labels.h"

#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "data/dataset_findings.h"

bool classes_read(const DataFile *data, ClassCount classes, Arena *arena, const char ***labels, const char ***names,
                  Error *err)
{
    DataFile as_names = *data;
    bool labelled = data->labels.value != nullptr;
    if (labelled) as_names.names = data->labels;
    if (!datafile_require(data, !labelled && data->names.value ? "names" : "labels", as_names.names, err) ||
        !names_read(&as_names, classes, arena, labels, err))
        return false;
    *names = *labels;
    as_names.names = data->names;
    as_names.classes = 0;  // it has been compared
    return !labelled || !data->names.value || names_read(&as_names, classes, arena, names, err);
}

// The last place of a label in a path.
struct Occurrence {
    const char *begin, *end;
    int class_id;
};

// Those of all labels; returns their number.
static int find_labels(const char *path, const DatasetRules *rules, Occurrence **found, Arena *arena, Error *err)
{
    int count = 0;
    for (int id = 0; id < rules->classes.count; id++) {
        const char *label = rules->labels[id], *last = nullptr;
        for (const char *next = path; *next && (next = strstr(next, label)); next++) last = next;
        if (last && !arena_append(arena, found, &count, {last, last + strlen(label), id}, err)) return 0;
    }
    return count;
}

static int class_of_folder(const char *path, const DatasetRules *rules)
{
    const char *end = path_name(path), *begin;
    if (end-- == path) return -1;
    for (begin = end; begin > path && begin[-1] != '/';) begin--;
    for (int id = 0; id < rules->classes.count; id++)
        if (strncmp(rules->labels[id], begin, end - begin) == 0 && !rules->labels[id][end - begin]) return id;
    return -1;
}

// The label that ends last counts, and hides those that lie within it, as `catfish` does `cat`. Returns -1 after an
// error.
static int class_of_words(const char *path, const char *place, size_t shared_length, const DatasetRules *rules,
                          Arena *scratch, Findings *findings)
{
    Occurrence *found = nullptr;
    int count = find_labels(path, rules, &found, scratch, &findings->err);
    if (count == 0) {
        findings_add(findings, ERROR_NO_LABEL, "%s: %s", place, text_show(path).text);
        return -1;
    }
    std::sort(found, found + count,
              [](Occurrence a, Occurrence b) { return a.end != b.end ? a.end > b.end : a.begin < b.begin; });
    const Occurrence *other = std::find_if(found + 1, found + count, [&](Occurrence o) {
        return o.begin < found->begin || (o.begin == found->begin && o.end == found->end);
    });
    if (other == found + count || (other->end <= path + shared_length && found->begin >= other->end))
        return found->class_id;
    findings_add(findings, ERROR_TWO_LABELS, "%s: %s has \"%s\" and \"%s\"", place, text_show(path).text,
                 text_show(rules->labels[other->class_id]).text, text_show(rules->labels[found->class_id]).text);
    return -1;
}

void classes_assign(Sample *sample, const char *place, size_t shared_length, const DatasetRules *rules, Arena *scratch,
                    Findings *findings)
{
    int id = class_of_folder(sample->path, rules);
    if (id < 0) id = class_of_words(sample->path, place, shared_length, rules, scratch, findings);
    GroundTruth *gt = id < 0 ? nullptr : ARENA_NEW(&findings->arena, GroundTruth, 1, &findings->err);
    if (!gt) return;
    *gt = {{0.5f, 0.5f, 1, 1}, id};
    sample->gt_boxes = gt;
    sample->gt_count = 1;
}
