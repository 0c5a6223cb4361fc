#include "project/net_changes.h"

#include <stdlib.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "data/image_list.h"
#include "data/tile_sampler.h"
#include "net/network.h"

constexpr int WARMUP_PARTS = 10;  // the warm-up takes at most one of so many

struct CfgText {
    const char *path, *text;
    Arena *arena;
    Error *err;
};

// Empty after an error.
static Section net_of(const CfgText *cfg)
{
    Section *sections, none = {};
    none.arena = cfg->arena;
    none.err = cfg->err;
    int count = 0;
    bool read = !failed(cfg->err) && sections_read(cfg->path, true, cfg->arena, &sections, &count, cfg->err, cfg->text);
    return read && count ? sections[0] : none;
}

static int number_of(const CfgText *cfg, const char *key, int fallback)
{
    Section net = net_of(cfg);
    if (const Option *option = section_option(&net, key)) text_int(option->value, &fallback);
    return fallback;
}

static const char *line_start(const char *text, int line)
{
    while (--line > 0 && *text) {
        text += strcspn(text, "\r\n");
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != 0;
    }
    return text;
}

static void set_text(CfgText *cfg, const char *key, const char *value)
{
    Section net = net_of(cfg);
    const Option *old = section_option(&net, key);
    if (failed(cfg->err) || (old && strcmp(old->value, value) == 0)) return;
    const char *at = line_start(cfg->text, old ? old->line : net.line + 1), *rest = old ? line_start(at, 2) : at;
    cfg->text = arena_printf(cfg->arena, cfg->err, "%.*s%s=%s\n%s", (int)(at - cfg->text), cfg->text, key, value, rest);
}

static void set_number(CfgText *cfg, const char *key, double value)
{
    set_text(cfg, key, arena_printf(cfg->arena, cfg->err, "%.0f", ceil(value)));
}

static bool is_given(const NetChanges *changes, const char *key)
{
    return std::any_of(changes->settings, changes->settings + changes->setting_count, [=](const char *setting) {
        return strncmp(setting, key, strlen(key)) == 0 && setting[strlen(key)] == '=';
    });
}

// The groups of batch normalisation get no smaller than they were, unless the batch is.
static int subdivisions_for(int batch, int mini_batch)
{
    int subdivisions = max_int(batch / max_int(mini_batch, 1), 1);
    while (batch % subdivisions) subdivisions--;
    return subdivisions;
}

// A comment keeps the length of a warm-up that is cut, so that a short trial does not take it from the real run.
static void fit_warmup(CfgText *cfg, int old_length, int length)
{
    constexpr char CUT_FROM[] = "  # cut to a tenth of the run, from ";
    int warmup = number_of(cfg, "burn_in", 0);
    const char *comment = failed(cfg->err) ? nullptr : strstr(cfg->text, CUT_FROM);
    int whole = comment && warmup == old_length / WARMUP_PARTS ? atoi(comment + strlen(CUT_FROM)) : warmup;
    if (whole > length / WARMUP_PARTS)
        set_text(cfg, "burn_in", arena_printf(cfg->arena, cfg->err, "%d%s%d", length / WARMUP_PARTS, CUT_FROM, whole));
    else if (whole != warmup)
        set_number(cfg, "burn_in", whole);
}

static void follow_length(CfgText *cfg, const NetChanges *changes, int old_length)
{
    int length = number_of(cfg, "max_batches", 0);
    if (length == old_length || length < 1 || old_length < 1) return;
    if (!is_given(changes, "burn_in")) fit_warmup(cfg, old_length, length);
    for (const char *key : {"steps", "sgdr_cycle"}) {
        Section net = net_of(cfg);
        int *steps, count = is_given(changes, key) ? 0 : section_ints(&net, key, &steps);
        const char *list = "";
        for (int i = 0; i < count && list; i++)
            list = arena_printf(cfg->arena, cfg->err, "%s%s%.0f", list, i ? "," : "",
                                ceil((double)steps[i] * length / old_length));
        if (count) set_text(cfg, key, list);
    }
}

// With tiles an epoch follows the sizes of the images. Training will tell of any that cannot be read.
static int64_t epoch_size(const CfgText *cfg, Dataset *train)
{
    int tile = clamp_int(number_of(cfg, "tile", 0), 0, IMAGE_MAX_SIDE);
    for (Sample *s = train->samples; tile && s != train->samples + train->count; s++) {
        ImageInfo info;
        Error ignored = {};
        if (image_probe(s->path, &info, &ignored)) s->w = info.w, s->h = info.h;
    }
    auto side = [=](const char *key) { return max_int(number_of(cfg, key, 1), 1); };
    return dataset_epoch_size(train, tile_size(tile, side("width"), side("height")));
}

static void change(CfgText *cfg, const NetChanges *changes, Dataset *train)
{
    int old_batch = number_of(cfg, "batch", 1), old_length = number_of(cfg, "max_batches", 0);
    int mini_batch = old_batch / max_int(number_of(cfg, "subdivisions", 1), 1);
    for (int i = 0; i < changes->setting_count; i++)
        if (char *key = arena_strdup(cfg->arena, changes->settings[i], cfg->err)) {
            const char *value = text_split(key, '=');
            set_text(cfg, key, value);
        }
    if (changes->w) set_number(cfg, "width", changes->w), set_number(cfg, "height", changes->h);
    if (changes->tile >= 0 && changes->tile != number_of(cfg, "tile", 0)) set_number(cfg, "tile", changes->tile);
    if (changes->batch) set_number(cfg, "batch", changes->batch);
    int batch = max_int(number_of(cfg, "batch", 1), 1);
    if (batch != old_batch && !is_given(changes, "subdivisions"))
        set_number(cfg, "subdivisions", subdivisions_for(batch, mini_batch));
    if (changes->epochs)
        set_number(cfg, "max_batches", (double)changes->epochs * (double)epoch_size(cfg, train) / batch);
    else if (batch != old_batch && !is_given(changes, "max_batches"))
        set_number(cfg, "max_batches", (double)old_length * old_batch / batch);
    follow_length(cfg, changes, old_length);
}

// init's comment on max_batches counts the passes, which would now be wrong.
static void drop_count_of_passes(CfgText *cfg)
{
    if (const char *comment = strstr(cfg->text, "\n# Updates: "))
        cfg->text = arena_printf(cfg->arena, cfg->err, "%.*s\n%s", (int)(comment - cfg->text), cfg->text,
                                 line_start(comment + 1, 2));
}

static void report_changes(const CfgText *before, const CfgText *after)
{
    Section old = net_of(before), now = net_of(after);
    for (const Option *o = now.options; o != now.options + now.option_count; o++)
        if (const Option *was = section_option(&old, o->key); !was || strcmp(was->value, o->value) != 0)
            note("%s: %s=%s, which was %s", text_show(after->path).text, o->key, text_show(o->value).text,
                 was ? text_show(was->value).text : "not set");
}

bool net_changes_apply(const Project *project, const NetChanges *changes, const char **former, Error *err)
{
    if (!changes->epochs && !changes->batch && !changes->w && !changes->setting_count && changes->tile < 0) return true;
    char *text;
    size_t size;
    DataFile data;
    Dataset train = {};
    if (!file_read(project->cfg, TEXT_MAX_FILE_BYTES, project->arena, &text, &size, err) ||
        !datafile_read(project->data, project->arena, &data, err) ||
        !datafile_require(&data, "train", data.train, err) || !list_read(data.train.value, project->arena, &train, err))
        return false;
    if (strlen(text) != size) return fail(err, "%s: save it as UTF-8, so that flags can change it", project->cfg);
    const CfgText before = {project->cfg, text, project->arena, err};
    CfgText cfg = before;
    change(&cfg, changes, &train);
    if (failed(err) || strcmp(cfg.text, text) == 0) return !failed(err);
    drop_count_of_passes(&cfg);
    Network net = {};
    bool valid = !failed(err) && network_read_text(&net, cfg.path, cfg.text, true, err);
    network_free(&net);
    if (!valid)
        return fail(err, "  that is with the flags' changes, so %s was left as it is", text_show(cfg.path).text);
    if (!file_write(cfg.path, cfg.text, strlen(cfg.text), err)) return false;
    *former = text;
    if (!changes->quiet) report_changes(&before, &cfg);
    return !failed(err);
}
