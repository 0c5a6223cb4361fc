#include "data/names_file.h"

#include <ctype.h>
#include <string.h>

#include <algorithm>
#include <string_view>

#include "base/file.h"
#include "base/order.h"
#include "base/text.h"

using std::string_view;

constexpr size_t NOWHERE = string_view::npos;

// ---------------------------------------------------------------- cells

static string_view trimmed(string_view text)
{
    while (!text.empty() && text_is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && text_is_blank(text.back())) text.remove_suffix(1);
    return text;
}

// As in CSV and YAML, where a quote within the quotes is written twice.
static bool is_quoted(string_view cell, char quote = '"')
{
    if (cell.size() < 3 || cell.front() != quote) return false;
    size_t at = 1;
    while ((at = cell.find(quote, at)) < cell.size() - 1 && cell[at + 1] == quote) at += 2;
    return at == cell.size() - 1;
}

static char *copy_cell(string_view cell, char quote, Arena *arena, Error *err)
{
    bool quoted = is_quoted(cell, quote);
    if (quoted) cell = cell.substr(1, cell.size() - 2);
    char *copy = ARENA_NEW(arena, char, cell.size() + 1, err), *to = copy;
    for (size_t at = 0; copy && at < cell.size(); at += quoted && cell[at] == quote ? 2 : 1) *to++ = cell[at];
    return copy;
}

// -1 unless the cell is all digits.
static int number_in(string_view cell)
{
    constexpr size_t MOST_DIGITS = 9;
    if (is_quoted(cell)) cell = cell.substr(1, cell.size() - 2);
    if (cell.empty() || cell.size() > MOST_DIGITS || cell.find_first_not_of("0123456789") != NOWHERE) return -1;
    int number = 0;
    for (char digit : cell) number = 10 * number + (digit - '0');
    return number;
}

// As in "0,5 l" and "4:3".
static bool joins_digits(string_view row, size_t at)
{
    return row[at] != '\t' && at > 0 && at + 1 < row.size() && isdigit((unsigned char)row[at - 1]) &&
           isdigit((unsigned char)row[at + 1]);
}

// People put a blank after a comma, as in "tench, Tinca tinca", and programs do not.
static bool has_cell_mark(string_view row)
{
    for (size_t at = 1; at + 1 < row.size() && !is_quoted(row); at++)
        if ((row[at] == ',' || row[at] == ';') && row[at + 1] != ' ' && !joins_digits(row, at)) return true;
    return false;
}

// The first row that seems to have several columns, or -1.
static int find_columns(const string_view *rows, int count)
{
    for (int i = 0; i < count; i++)
        if (rows[i].find('\t') != NOWHERE && !is_quoted(rows[i])) return i;
    return count > 0 && std::all_of(rows, rows + count, has_cell_mark) ? 0 : -1;
}

// A spreadsheet pads the first row with empty cells if it pads any. But a class may be named "," or ";".
static bool is_padded(string_view row)
{
    size_t last = row.find_last_not_of(",;");
    return last != NOWHERE && last + 1 < row.size();
}

// ---------------------------------------------------------------- numbers beside the names

constexpr char CELL_MARKS[] = "\t,;:=";

enum NumberPlace {
    NUMBER_IN_FIRST_CELL,  // "0,cat" or "0: cat"
    NUMBER_IN_LAST_CELL,   // "cat,0"
    NUMBER_AS_FIRST_WORD,  // "0 cat" or "1. cat"
};

struct NumberedName {
    int number;  // -1 if the row has none in that place
    string_view name;
};

static NumberedName cut_number(string_view row, NumberPlace place)
{
    size_t at = place == NUMBER_IN_FIRST_CELL  ? row.find_first_of(CELL_MARKS)
                : place == NUMBER_IN_LAST_CELL ? row.find_last_of(CELL_MARKS)
                                               : row.find(' ');
    if (at == NOWHERE) return {-1, row};
    string_view number = trimmed(row.substr(0, at)), name = trimmed(row.substr(at + 1));
    if (place == NUMBER_IN_LAST_CELL) std::swap(number, name);
    if (place == NUMBER_AS_FIRST_WORD) {
        number = number.substr(0, number.find_last_not_of(".)") + 1);
        if (name.substr(0, 2) == "- ") name = trimmed(name.substr(2));
    }
    return {name.empty() ? -1 : number_in(number), name};
}

struct Numbering {
    NumberedName *rows;  // by number; null if the names are not numbered
    int count;           // without a row of headings
};

// Null unless every row has a number in that place.
static Numbering cut_numbers(const string_view *rows, int count, NumberPlace place, Arena *arena, Error *err)
{
    auto is_numbered = [=](string_view row) { return cut_number(row, place).number >= 0; };
    bool has_headings = count > 1 && place != NUMBER_AS_FIRST_WORD && !is_numbered(rows[0]) && !is_quoted(rows[0]) &&
                        rows[0].find_first_of(CELL_MARKS) != NOWHERE;
    rows += has_headings;
    count -= has_headings;
    if (count == 0 || !std::all_of(rows, rows + count, is_numbered)) return {};
    NumberedName *cut = ARENA_NEW(arena, NumberedName, count, err);
    if (!cut) return {};
    std::transform(rows, rows + count, cut, [=](string_view row) { return cut_number(row, place); });
    std::stable_sort(cut, cut + count, [](NumberedName a, NumberedName b) { return a.number < b.number; });
    return {cut, count};
}

// The first row whose number does not count on from 0 or 1; null if all do.
static const NumberedName *find_gap(Numbering n)
{
    int first = min_int(n.rows[0].number, 1);
    for (int i = 0; i < n.count; i++)
        if (n.rows[i].number != first + i) return &n.rows[i];
    return nullptr;
}

static bool names_differ(Numbering n, Arena *arena, Error *err)
{
    auto less = [=](int a, int b) { return n.rows[a].name < n.rows[b].name; };
    const int *order = order_by(n.count, less, arena, err);
    auto same = [=](int a, int b) { return n.rows[a].name == n.rows[b].name; };
    return order && std::adjacent_find(order, order + n.count, same) == order + n.count;
}

// A first cell of numbers is the classes' numbers, unless all rows may start with a figure such as "0,5". A last one or
// a first word may belong to the names, as in "10 rupees" and "20 rupees", "1 Euro" and "2 Euro", or "Grade: 1" and
// "Grade: 2".
static Numbering find_numbering(const string_view *rows, int count, Arena *arena, Error *err)
{
    Numbering n = cut_numbers(rows, count, NUMBER_IN_FIRST_CELL, arena, err);
    auto starts_with_figure = [](string_view row) { return joins_digits(row, row.find_first_of(CELL_MARKS)); };
    if (n.rows && !std::all_of(rows + count - n.count, rows + count, starts_with_figure)) return n;
    if (n.count > 2 && n.rows[0].number == 0 && !find_gap(n) && names_differ(n, arena, err)) return n;
    for (NumberPlace place : {NUMBER_IN_LAST_CELL, NUMBER_AS_FIRST_WORD}) {
        n = cut_numbers(rows, count, place, arena, err);
        if (n.rows && !find_gap(n) && names_differ(n, arena, err)) return n;
    }
    return {};
}

// ---------------------------------------------------------------- the file

constexpr char HOW_TO_KEEP[] = "to keep a line whole, put it in double quotes";

struct NameRows {
    string_view *items;  // each is followed by a NUL
    int count;
    int blank_line;
};

static bool read_rows(const char *path, Arena *arena, NameRows *rows, Error *err)
{
    TextReader reader;
    if (!text_open(&reader, path, err)) return false;
    bool padded = false;
    while (char *line = text_next(&reader, err)) {
        if (rows->count == 0) padded = is_padded(line);
        if (!rows->blank_line && reader.line != rows->count + 1) rows->blank_line = rows->count + 1;
        const char *row =
            arena_printf(arena, err, "%s", padded && is_padded(line) ? text_drop_empty_cells(line) : line);
        rows->items = ARENA_GROW(arena, string_view, rows->items, rows->count, err);
        if (!row || !rows->items) break;
        rows->items[rows->count++] = row;
    }
    text_close(&reader);
    return !failed(err);
}

// Leaves the names in `rows`, in the order of their numbers and without YAML's single quotes.
static bool drop_numbers(const char *path, Numbering n, NameRows *rows, Arena *scratch, Error *err)
{
    if (const NumberedName *gap = find_gap(n))
        return fail(err,
                    "%s: the lines are numbered, but %d stands where %d is due; number them from 0 without gaps, or "
                    "write the names alone; %s",
                    text_show(path).text, gap->number, gap == n.rows ? 0 : gap[-1].number + 1, HOW_TO_KEEP);
    for (int i = 0; i < n.count; i++) {
        const char *name = copy_cell(n.rows[i].name, '\'', scratch, err);
        if (!name) return false;
        rows->items[i] = name;
    }
    *rows = {rows->items, n.count, 0};
    const char *first = copy_cell(rows->items[0], '"', scratch, err);
    if (!first) return false;
    warn("%s: the numbers beside the names give their order%s, so class 0 is \"%s\"; %s", text_show(path).text,
         n.rows[0].number ? ", but class ids start at 0" : "", text_show(first).text, HOW_TO_KEEP);
    return true;
}

static bool read_names(const char *path, Arena *scratch, Arena *arena, NameList *list, Error *err)
{
    NameRows rows = {};
    if (!read_rows(path, scratch, &rows, err)) return false;
    Numbering numbering = find_numbering(rows.items, rows.count, scratch, err);
    if (failed(err) || (numbering.rows && !drop_numbers(path, numbering, &rows, scratch, err))) return false;
    if (int row = find_columns(rows.items, rows.count); row >= 0)
        warn("%s: class %d is named \"%s\", which looks like several columns; write the names alone, one a line; %s",
             text_show(path).text, row, text_show(rows.items[row].data()).text, HOW_TO_KEEP);
    *list = {ARENA_NEW(arena, const char *, rows.count, err), rows.count, rows.blank_line};
    for (int i = 0; i < rows.count && !failed(err); i++) list->names[i] = copy_cell(rows.items[i], '"', arena, err);
    return !failed(err);
}

bool names_file_read(const char *path, Arena *arena, NameList *list, Error *err)
{
    Arena scratch = {};
    Error own = {};
    bool ok = read_names(path, &scratch, arena, list, &own);
    arena_free(&scratch);
    return ok || fail_with(err, &own);
}

// Darknet would show the quotes, so they are written only where the bare names would read as something else.
static bool need_quotes(const char *const *names, int count, Error *err)
{
    Arena scratch = {};
    string_view *rows = count > 0 ? ARENA_NEW(&scratch, string_view, count, err) : nullptr;
    if (!rows) return false;
    std::copy_n(names, count, rows);
    bool needed = is_padded(rows[0]) ||
                  std::any_of(rows, rows + count, [](string_view row) { return is_quoted(row); }) ||
                  find_columns(rows, count) >= 0 || find_numbering(rows, count, &scratch, err).rows;
    arena_free(&scratch);
    return needed;
}

static void write_quoted(const char *name, FILE *stream)
{
    fputc('"', stream);
    for (const char *c = name; *c; c++) {
        if (*c == '"') fputc('"', stream);
        fputc(*c, stream);
    }
    fputc('"', stream);
}

bool names_file_write(const char *path, const char *const *names, int count, Error *err)
{
    bool quoted = need_quotes(names, count, err);
    AtomicFile file;
    if (failed(err) || !atomic_open(&file, path, err)) return false;
    for (int i = 0; i < count; i++) {
        if (quoted)
            write_quoted(names[i], file.stream);
        else
            fputs(names[i], file.stream);
        fputc('\n', file.stream);
    }
    return atomic_commit(&file, err);
}
