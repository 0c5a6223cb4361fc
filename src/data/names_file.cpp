#include "data/names_file.h"

#include <ctype.h>
#include <string.h>

#include <algorithm>
#include <string_view>

#include "base/file.h"
#include "base/text.h"

using std::string_view;

constexpr size_t NOWHERE = string_view::npos;
constexpr char DIGITS[] = "0123456789";
constexpr char HOW_TO_KEEP[] = "if that is a name, put it in double quotes";

// As in CSV, where a quote within the quotes is written twice.
static bool is_quoted(string_view row)
{
    if (row.size() < 3 || row.front() != '"') return false;
    size_t at = 1;
    while ((at = row.find('"', at)) < row.size() - 1 && row[at + 1] == '"') at += 2;
    return at == row.size() - 1;
}

static const char *unquoted(const char *row, Arena *arena, Error *err)
{
    if (!is_quoted(row)) return row;
    char *name = ARENA_NEW(arena, char, strlen(row), err), *to = name;
    for (const char *c = row + 1; name && c[1]; c += *c == '"' ? 2 : 1) *to++ = *c;
    return name;
}

// ---------------------------------------------------------------- what is not a plain list of names

// "0,cat", "cat;1200", "cat;" or "0: cat", but not "tench, Tinca tinca", "0,5 l" or "4:3".
static bool has_cells(const char *text)
{
    string_view row = text;
    for (size_t at = 1; at < row.size() && !is_quoted(row); at++) {
        bool figure = isdigit((unsigned char)row[at - 1]) && isdigit((unsigned char)text[at + 1]);
        bool after_id = at == row.find_first_not_of(DIGITS) && strchr(",;:=", row[at]) && text[at + 1];
        if (!figure && (after_id || (strchr(",;", row[at]) && text[at + 1] != ' '))) return true;
    }
    return false;
}

// Cuts off the number of "0 cat" or "1. cat", or else of "cat 0" or "cat = 0". -1 if there is none.
static int cut_number(string_view *row, bool leading)
{
    size_t at = leading ? row->find_first_not_of(DIGITS) : row->find_last_not_of(DIGITS);
    if (at == NOWHERE || !strchr(leading ? " .),;" : " :=,;", (*row)[at])) return -1;
    string_view digits = leading ? row->substr(0, at) : row->substr(at + 1);
    *row = leading ? row->substr(at) : row->substr(0, at);
    char text[10] = "";
    int number = -1;
    if (digits.size() < sizeof text) digits.copy(text, digits.size());
    text_int(text, &number);
    return number;
}

// Whether the rows have the numbers from 0 or 1, in any order, beside different names: "1 Euro" and "2 Euro" have not.
static bool is_numbered(const char *const *rows, int count, bool leading)
{
    int64_t sum = 0;
    string_view before;
    for (int i = 0; i < count; i++) {
        string_view name = rows[i];
        int number = cut_number(&name, leading);
        if (number < 0 || number > count || name == before) return false;
        sum += number - i;
        before = name;
    }
    return count > 1 && (sum == 0 || sum == count);
}

// A row that shows the file to be a table, or null.
static const char *find_table_row(const char *const *rows, int count)
{
    for (int i = 0; i < count; i++)
        if (strchr(rows[i], '\t') && !is_quoted(rows[i])) return rows[i];
    bool table =
        std::all_of(rows, rows + count, has_cells) || is_numbered(rows, count, true) || is_numbered(rows, count, false);
    return table && count > 0 ? rows[0] : nullptr;
}

static bool is_heading(const char *row)
{
    if (text_is_one_of(row, {"name", "names", "class", "classes", "label", "labels", "category", "categories",
                             "class name", "class names", "class_name", "class_names", "classname", "label_name"}))
        return true;
    return (*row == '#' && row[1]) || (row[1] && row[strlen(row) - 1] == ':');
}

// ---------------------------------------------------------------- the file

// `blank_line` gets the first one that has a name after it, or stays 0.
static bool read_rows(const char *path, Arena *arena, NameList *rows, int *blank_line, Error *err)
{
    return text_for_each_line(path, err, [&](const char *text, int line) {
        if (!*blank_line && line != rows->count + 1) *blank_line = rows->count + 1;
        const char *row = arena_strdup(arena, text, err);
        return row && arena_append(arena, &rows->names, &rows->count, row, err);
    });
}

static bool check_rows(const char *path, const NameList *rows, int blank_line, int classes, Error *err)
{
    if (const char *row = find_table_row(rows->names, rows->count))
        return fail(err,
                    "%s: \"%s\" looks like a row of a table or of a numbered list; write the names alone, one a line, "
                    "from class 0 on; %s",
                    text_show(path).text, text_show(row).text, HOW_TO_KEEP);
    if (rows->count == 0 || rows->count == classes) return true;
    if (is_heading(rows->names[0]))
        return fail(err, "%s: \"%s\" looks like a heading, but the first line names class 0; delete it or, %s",
                    text_show(path).text, text_show(rows->names[0]).text, HOW_TO_KEEP);
    return !blank_line ||
           fail_at(err, path, blank_line, "a blank line among the names; delete it, or give that class a name");
}

bool names_file_read(const char *path, Arena *arena, NameList *list, Error *err, int classes)
{
    *list = {};
    int blank_line = 0;
    bool ok = read_rows(path, arena, list, &blank_line, err) && check_rows(path, list, blank_line, classes, err);
    for (int i = 0; ok && i < list->count; i++) ok = (list->names[i] = unquoted(list->names[i], arena, err));
    return ok;
}

// Darknet would show the quotes, so they are written only where the bare names would read as something else.
static bool need_quotes(const char *const *names, int count)
{
    return count > 0 &&
           (is_heading(names[0]) || std::any_of(names, names + count, is_quoted) || find_table_row(names, count));
}

bool names_file_write(const char *path, const char *const *names, int count, Error *err)
{
    bool quoted = need_quotes(names, count);
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    for (int i = 0; i < count; i++) {
        if (quoted) fputc('"', file.stream);
        for (const char *c = names[i]; *c; c++) fprintf(file.stream, quoted && *c == '"' ? "\"%c" : "%c", *c);
        fputs(quoted ? "\"\n" : "\n", file.stream);
    }
    return atomic_commit(&file, err);
}
