#include "report/record.h"

#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "report/html.h"

constexpr int VERSION = 1;
constexpr char FIRST_LINE[] = "# Darknet run record ";

// 0 if the character at `text` is not printable.
static int printable_bytes(const char *text)
{
    int code, bytes = text_character(text, &code);
    return code < ' ' || (code >= 0x7f && code < 0xa0) ? 0 : bytes;
}

static bool is_printable(const char *text)
{
    while (*text && printable_bytes(text)) text += printable_bytes(text);
    return !*text;
}

// As '...' or, if it needs escapes, as $'...'.
static const char *shell_word(const char *word, Arena *arena, Error *err)
{
    const char *harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:";
    if (*word && !word[strspn(word, harmless)]) return word;
    if (is_printable(word) && !strchr(word, '\'')) return arena_printf(arena, err, "'%s'", word);
    char *quoted = ARENA_NEW(arena, char, 4 * strlen(word) + 4, err);
    if (!quoted) return nullptr;
    char *end = stpcpy(quoted, "$'");
    for (int bytes; *word; word += max_int(bytes, 1)) {
        bytes = printable_bytes(word);
        if (*word == '\'' || *word == '\\') *end++ = '\\';
        end = bytes ? std::copy_n(word, bytes, end) : end + snprintf(end, 5, "\\x%02x", (unsigned char)*word);
    }
    *end = '\'';
    return quoted;
}

bool record_add(RunRecord *record, const char *key, const char *value, Arena *arena, Error *err)
{
    if (value && !is_printable(value)) value = shell_word(value, arena, err);
    return value && arena_append(arena, &record->facts, &record->fact_count, {key, value}, err);
}

bool record_add_command(RunRecord *record, const char *const *words, Arena *arena, Error *err)
{
    const char *command = "";
    for (; command && *words; words++) {
        const char *word = shell_word(*words, arena, err);
        command = word ? arena_printf(arena, err, "%s%s%s", command, *command ? " " : "", word) : nullptr;
    }
    return record_add(record, "command", command, arena, err);
}

bool record_add_earlier(RunRecord *record, const RunRecord *earlier, Arena *arena, Error *err)
{
    const char *previous = "";
    for (const char *key : {"earlier_command", "command"})
        for (const RecordFact *f = earlier->facts; f < earlier->facts + earlier->fact_count; f++) {
            if (strcmp(f->key, key) != 0 || strcmp(f->value, previous) == 0) continue;
            if (!record_add(record, "earlier_command", previous = f->value, arena, err)) return false;
        }
    return true;
}

const char *record_fact(const RunRecord *record, const char *key)
{
    for (int i = 0; i < record->fact_count; i++)
        if (strcmp(record->facts[i].key, key) == 0) return record->facts[i].value;
    return nullptr;
}

static void write_cfg(FILE *out, const RunRecord *record, void (*write_text)(FILE *, const char *))
{
    for (const Section *s = record->sections; s < record->sections + record->section_count; s++) {
        fputs("\n[", out);
        write_text(out, s->name);
        fputs("]\n", out);
        for (const Option *o = s->options; o < s->options + s->option_count; o++) {
            write_text(out, o->key);
            fputc('=', out);
            write_text(out, o->value);
            fputc('\n', out);
        }
    }
}

bool record_save(const RunRecord *record, const char *path, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fprintf(file.stream, "%s%d\n", FIRST_LINE, VERSION);
    for (int i = 0; i < record->fact_count; i++)
        fprintf(file.stream, "# %s: %s\n", record->facts[i].key, record->facts[i].value);
    write_cfg(file.stream, record, [](FILE *out, const char *text) { fputs(text, out); });
    return atomic_commit(&file, err);
}

bool record_read(RunRecord *record, const char *path, Arena *arena, Error *err)
{
    *record = {};
    int version = 0;
    bool in_cfg = false;
    auto take = [&](char *line, int number) {
        if (version == 0) {
            if (strncmp(line, FIRST_LINE, strlen(FIRST_LINE)) != 0 || !text_int(line + strlen(FIRST_LINE), &version))
                return fail_at(err, path, number, "a run's record starts with \"%s%d\"", FIRST_LINE, VERSION);
            return version == VERSION || fail_at(err, path, number,
                                                 "this record is of version %d, and this darknet reads version %d; "
                                                 "use a later darknet",
                                                 version, VERSION);
        }
        in_cfg = in_cfg || *line != '#';
        const char *value = in_cfg ? nullptr : text_split(line, ':');
        if (!value) return true;
        const char *key = arena_strdup(arena, text_trim(line + 1), err);
        return key && record_add(record, key, arena_strdup(arena, value, err), arena, err);
    };
    Section *sections = nullptr;
    bool ok = text_for_each_line(path, err, take) &&
              sections_read(path, false, arena, &sections, &record->section_count, err);
    record->sections = sections;
    return ok;
}

void record_write_html(FILE *out, const RunRecord *record)
{
    fputs("<h2>How it was run</h2>\n<pre style='white-space: pre-wrap; overflow-wrap: anywhere'>", out);
    for (int i = 0; i < record->fact_count; i++) {
        html_text(out, record->facts[i].key);
        fputs(": ", out);
        html_text(out, record->facts[i].value);
        fputc('\n', out);
    }
    fputs("</pre>\n<details><summary>The cfg</summary><pre>", out);
    write_cfg(out, record, html_text);
    fputs("</pre></details>\n", out);
}
