#include "project/split_names.h"

#include <ctype.h>

#include <algorithm>

#include "base/text.h"

using std::string_view;

static bool is_filler(string_view word)
{
    return text_is_one_of(word, {"", "set", "sets", "data", "dataset", "image", "images", "img", "imgs", "label",
                                 "labels", "annotations", "list", "files", "obj", "split", "autosplit", "instances"});
}

static Split split_of_word(string_view word)
{
    auto is = [=](std::initializer_list<string_view> starts) {
        return std::any_of(starts.begin(), starts.end(), [=](string_view start) {
            return text_is_one_of(word.substr(0, start.size()), {start}) && is_filler(word.substr(start.size()));
        });
    };
    if (is({"train", "training", "trainval"})) return SPLIT_TRAIN;
    if (is({"val", "valid", "validate", "validating", "validation", "eval", "evaluate", "evaluation", "minival"}))
        return SPLIT_VALID;
    return is({"test", "tests", "testing"}) ? SPLIT_TEST : SPLIT_UNSAID;
}

// Cuts the next run of letters off `*rest`. A capital after a small letter starts a new one.
static string_view next_word(string_view *rest)
{
    auto is_letter = [](unsigned char c) { return isalpha(c) || !isascii(c); };
    const char *begin = std::find_if(rest->begin(), rest->end(), is_letter), *end = begin;
    while (end != rest->end() && is_letter(*end) &&
           (end == begin || !(islower((unsigned char)end[-1]) && isupper((unsigned char)*end))))
        end++;
    rest->remove_prefix(end - rest->begin());
    return {begin, (size_t)(end - begin)};
}

SplitName split_of_name(string_view name)
{
    if (text_is_one_of(name, {"dev", "devset", "holdout", "hold_out", "hold-out", "heldout", "held_out", "held-out"}))
        return {SPLIT_VALID, false};
    bool says[SPLIT_COUNT] = {};
    for (string_view word; !(word = next_word(&name)).empty();)
        if (!is_filler(word)) says[split_of_word(word)] = true;
    if (says[SPLIT_TRAIN] && says[SPLIT_TEST]) return {};  // train_test_split holds them both
    for (Split split : {SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST})
        if (says[split]) return {split, !says[SPLIT_UNSAID]};
    return {};
}
