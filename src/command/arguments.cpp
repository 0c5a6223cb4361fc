#include "command/arguments.h"

#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "command/ultralytics_names.h"
#include "model/model.h"
#include "project/project.h"

// A flag as it stands on the command line.
struct Given {
    const char *name, *value;
    const Flag *flag;  // null for one that the command does not take
};

// The command line, sorted into flags and the rest.
struct Line {
    const char **words;
    int word_count;
    Given *flags;
    int flag_count;
    bool help;
    const Command *command;  // null if the words name it
    const char **switches;   // for each word, the flag without a value that stands just before it, or null
};

static const Flag *flag_find(const char *name, unsigned commands)
{
    for (int i = 0; i < FLAGS.count; i++)
        if ((FLAGS.rows[i].commands & commands) && strcmp(FLAGS.rows[i].name, name) == 0) return &FLAGS.rows[i];
    return nullptr;
}

// False for an unknown name. Where commands differ, as for -nms, the one that the line has named so far decides.
static bool flag_takes_value(const Line *line, const char *name, bool *takes_value)
{
    int used;
    Error told_later = {};
    const Command *command = line->command;
    if (!command && line->word_count) command = command_find(line->words, line->word_count, &used, &told_later);
    const Flag *own = command ? flag_find(name, command->bit) : nullptr;
    if (const Flag *flag = own ? own : flag_find(name, ~0u)) {
        *takes_value = flag->value != nullptr;
        return true;
    }
    for (int i = 0; i < ABSENT_FLAGS.count; i++) {
        *takes_value = ABSENT_FLAGS.rows[i].has_value;
        if (strcmp(ABSENT_FLAGS.rows[i].name, name) == 0) return true;
    }
    return false;
}

static void fail_unknown_flag(const char *name, Arena *arena, Error *err)
{
    int count = FLAGS.count + ABSENT_FLAGS.count;
    const char **names = ARENA_NEW(arena, const char *, count, err);
    const char *before_value = arena_printf(arena, err, "%.*s", (int)strcspn(name, "="), name);
    if (!names || !before_value) return;
    for (int i = 0; i < count; i++)
        names[i] = i < FLAGS.count ? FLAGS.rows[i].name : ABSENT_FLAGS.rows[i - FLAGS.count].name;
    if (const char *advice = ultralytics_advice(before_value + 1))
        fail(err, "unknown flag %s; %s", text_show(name).text, advice);
    else if (const char *nearest = text_nearest(before_value, names, count))
        fail(err, "unknown flag %s; did you mean %s%s?", text_show(name).text, nearest,
             strchr(name, '=') ? ", with a blank before the value" : "");
    else
        fail(err, "unknown flag %s; --help lists the flags", text_show(name).text);
}

bool word_is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !strchr("0123456789.", word[1]);
}

static bool line_split(int argc, const char *const *argv, Arena *arena, Line *line, Error *err)
{
    line->words = ARENA_NEW(arena, const char *, argc + MAX_OPERANDS, err);
    line->flags = ARENA_NEW(arena, Given, argc, err);
    line->switches = ARENA_NEW(arena, const char *, argc + MAX_OPERANDS, err);
    if (!line->words || !line->flags || !line->switches) return false;
    for (int i = 1; i < argc; i++) {
        if (!word_is_flag(argv[i])) {
            if (i > 1 && word_is_flag(argv[i - 1])) line->switches[line->word_count] = argv[i - 1];
            line->words[line->word_count++] = argv[i];
            continue;
        }
        const char *name = argv[i] + (argv[i][1] == '-' && argv[i][2]);
        bool takes_value = false;
        if (strcmp(name, "-h") == 0 || strcmp(name, "-help") == 0)
            line->help = true;
        else if (!flag_takes_value(line, name, &takes_value))
            fail_unknown_flag(name, arena, err);
        else if (takes_value && (i + 1 == argc || word_is_flag(argv[i + 1])))
            fail(err, "%s needs a value after it", name);
        else
            line->flags[line->flag_count++] = {name, takes_value ? argv[++i] : nullptr, nullptr};
    }
    return !failed(err);
}

// Scripts say `-clear 1`, which works in Darknet since it passes over words beyond its operands. `-clear 0` clears
// there too, against what it says, and so stays an error. The 1 is an operand if one is missing without it, or if there
// is room for it and it names a file.
static void drop_values_of_switches(Line *line, int first, const Command *command)
{
    int kept = first, spare = line->word_count - first - (file_exists("1") ? command->maximum : command->minimum);
    for (int i = first; i < line->word_count; i++)
        if (line->switches[i] && strcmp(line->words[i], "1") == 0 && spare-- > 0)
            warn("%s takes no value; going on without the 1 after it", line->switches[i]);
        else
            line->words[kept++] = line->words[i];
    line->word_count = kept;
}

static void repeat_word(Line *line, int at)
{
    for (const char **list : {line->words, line->switches})
        std::copy_backward(list + at, list + line->word_count, list + line->word_count + 1);
    line->word_count++;
}

// A .pt holds a network and its weights, and so stands for both operands.
static void repeat_checkpoint(Line *line, int first, const Command *command)
{
    const char *pair = strstr(command->operands, "CFG WEIGHTS");
    int at = pair ? first + (int)std::count(command->operands, pair, ' ') : line->word_count;
    if (at < line->word_count && model_is_pt(line->words[at])) repeat_word(line, at);
}

// A project folder stands for DATA, CFG and, unless a .weights file follows it, WEIGHTS. So does a .pt in DATA's place,
// and a cfg with its weights needs no DATA before it either.
static bool repeat_model(Line *line, int first, Arguments *arguments, Error *err)
{
    const Command *command = arguments->command;
    const char *word = first < line->word_count ? line->words[first] : "", *operands = command->operands;
    bool validates = command->bit & (FOR_MAP | FOR_VALID | FOR_RECALL);
    bool has_data = strncmp(operands, "DATA", 4) == 0 && strncmp(operands, "DATASET", 7) != 0;
    bool has_cfg = strstr(operands, "CFG"), has_weights = strstr(operands, "CFG WEIGHTS");
    bool is_project = (has_data || has_cfg) && project_exists(word);
    bool own_weights = first + 1 < line->word_count && path_has_extension(line->words[first + 1], {".weights"});
    bool lacks_data = !is_project && (validates || (command->bit & (FOR_TEST | FOR_DEMO)));
    bool is_cfg = lacks_data && (path_has_extension(word, {".cfg"}) || (own_weights && model_is_by_name(word)));
    bool is_pt = lacks_data && model_is_pt(word);
    if ((!is_project && !is_pt && !is_cfg) || (command->bit & (FOR_CLASS_TRAIN | FOR_CLASS_VALID | FOR_PREDICT)))
        return false;
    arguments->model_operand = word;
    for (int i = 1; i < has_data + has_cfg + (has_weights && !own_weights && !is_cfg); i++) repeat_word(line, first);
    int last = line->word_count - 1;
    if (validates && last == first + command->maximum && !(line->switches[last] && strcmp(line->words[last], "1") == 0))
        arguments->dataset = line->words[--line->word_count];
    if (validates && is_pt && !arguments->dataset)
        fail(err, "a .pt has no images of its own; usage: darknet %s MODEL.pt DATASET", command->name);
    if (validates && is_cfg && !arguments->dataset)
        fail(err, "a cfg has no images of its own; usage: darknet %s CFG WEIGHTS DATASET", command->name);
    return true;
}

// Ultralytics takes its arguments as key=value. A path may look so too, and therefore only a spare word is questioned.
static bool fail_spare_operand(const char *word, const Command *command, Error *err)
{
    char flag[64];
    snprintf(flag, sizeof flag, "-%.*s", (int)strcspn(word, "="), word);
    const char *advice = ultralytics_advice(flag + 1);
    fail(err, "unexpected argument `%s`; usage: darknet %s %s", text_show(word).text, command->name, command->operands);
    if (!strchr(word, '=')) return false;
    if (advice) return fail(err, "  for %s, %s", flag + 1, advice);
    if (flag_find(flag, command->bit)) fail(err, "  use %s, with a blank before the value", flag);
    return false;
}

static bool take_operands(const char *const *words, int count, Arguments *arguments, Error *err)
{
    const Command *command = arguments->command;
    if (count < command->minimum)
        return fail(err, "too few arguments; usage: darknet %s %s%s", command->name, command->operands,
                    command_short_form(command));
    if (count >= command->maximum && strstr(command->operands, "...")) {
        arguments->repeated = words + command->maximum - 1;
        arguments->repeated_count = count - command->maximum + 1;
        count = command->maximum;
    }
    if (count > command->maximum) return fail_spare_operand(words[command->maximum], command, err);
    std::copy_n(words, count, arguments->operands + (command->bit == FOR_DETECT));  // whose DATA stays null
    return true;
}

static bool agrees_with_earlier(const Line *line, const Given *given, Error *err)
{
    for (const Given *earlier = line->flags; earlier < given && given->value && given->flag->kind != FLAG_TEXTS;
         earlier++)
        if (earlier->flag && earlier->flag->field == given->flag->field && strcmp(earlier->value, given->value) != 0)
            return fail(err, "%s %s contradicts %s %s; give one of them", given->name, text_show(given->value).text,
                        earlier->name, text_show(earlier->value).text);
    return true;
}

// No script for Darknet runs `init` or `export`, so there a flag such as -width is a mistake that would cost a run.
static void pass_over(const char *name, const Command *command, Error *err)
{
    auto is_named = [=](const char *row) { return strcmp(row, name) == 0; };
    bool lenient = !(command->bit & (FOR_INIT | FOR_EXPORT | FOR_IMPORT | FOR_COMPARE));
    if (lenient && is_named("-hier"))
        fail(err, "Darknet's -hier is not supported, and would change the classes found; leave it out");
    else if (lenient && !flag_find(name, ~0u))
        warn("Darknet's %s is not supported; going on without it", name);
    else if (lenient && std::any_of(INHERITED_FLAGS.rows, INHERITED_FLAGS.rows + INHERITED_FLAGS.count, is_named))
        warn("%s has no effect on `%s`", name, command->name);
    else if (command->bit == FOR_INIT && (is_named("-width") || is_named("-height")))
        fail(err, "`%s` does not take %s; use -size WxH", command->name, name);
    else if (command->bit == FOR_TRAIN && is_named("-letter_box"))
        fail(err, "`%s` does not take %s; write letter_box=1 in the cfg's [net]", command->name, name);
    else if (command->bit == FOR_TRAIN && flag_find(name, FOR_PROJECT))
        fail(err, "`%s` does not take %s; `darknet train DATASET OUT` does", command->name, name);
    else
        fail(err, "`%s` does not take %s; `darknet help %s` lists its flags", command->name, name, command->name);
}

static bool take_flags(Line *line, Arguments *arguments, Error *err)
{
    const Command *command = arguments->command;
    for (const Flag *flag = FLAGS.rows; flag < FLAGS.rows + FLAGS.count; flag++)
        if ((flag->commands & command->bit) && flag->fallback) flag_set(flag, flag->fallback, arguments, err);
    for (Given *given = line->flags; given < line->flags + line->flag_count; given++) {
        const Flag *flag = given->flag = flag_find(given->name, command->bit);
        if (!flag)
            pass_over(given->name, command, err);
        else if (!flag->value != !given->value)
            fail(err, "%s means several things; put it after `%s`", given->name, command->name);
        else if (flag_set(flag, given->value, arguments, err) && agrees_with_earlier(line, given, err))
            if (flag->given_field) *((bool *)arguments + flag->given_field) = true;
    }
    return !failed(err);
}

static bool line_interpret(Line *line, Arguments *arguments, Error *err)
{
    int used = 0;
    if (!line->command && (line->help || line->word_count == 0)) {
        const char *const help = "help";
        arguments->command = command_find(&help, 1, &used, err);
        return take_operands(line->words, min_int(line->word_count, MAX_OPERANDS), arguments, err);
    }
    arguments->command = line->command ? line->command : command_find(line->words, line->word_count, &used, err);
    if (!arguments->command) return false;
    if (!repeat_model(line, used, arguments, err)) repeat_checkpoint(line, used, arguments->command);
    drop_values_of_switches(line, used, arguments->command);
    take_operands(line->words + used, line->word_count - used, arguments, err);
    return take_flags(line, arguments, err) && arguments_check(arguments, err);
}

bool arguments_parse(int argc, const char *const *argv, Arena *arena, Arguments *arguments, Error *err,
                     const Command *command)
{
    *arguments = {};
    Line line = {};
    line.command = command;
    return line_split(argc, argv, arena, &line, err) && line_interpret(&line, arguments, err);
}
