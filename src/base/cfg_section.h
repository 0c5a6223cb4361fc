// The grammar of cfg files: `[name]` opens a section of `key=value` lines.
//
// The readers below return `fallback` for an absent key. For an invalid value they record an error that names file and
// line, and return `fallback` too, so a parser reads all its keys and then asks `failed(s->err)` once.
#pragma once

#include "base/arena.h"

constexpr int CFG_MAX_SECTIONS = 4096;
constexpr int CFG_MAX_OPTIONS = 32768;

struct Option {
    const char *key, *value;  // the value is trimmed and has no comment
    int line;
    int repeat_line;     // where the key comes again with another value; else 0
    uint32_t checksum;   // of the key and the value that was read; 0 if that is the default
    bool training_only;  // see section_mark_training_keys
    bool known;          // somebody asked for it
    bool invalid;        // its reader returned the fallback, so checks that build on it would mislead
    bool told;           // a message about an earlier section has covered it
};

struct Section {
    const char *file;
    const char *name;  // without the brackets
    int line;
    bool strict;  // the cfg is read for training, which every key affects
    Arena *arena;
    Error *err;
    Option *options;
    int option_count;
    struct KnownKey *known;  // the keys that were asked for
    int known_count;
    int later_count;  // how many sections follow this one in its array
    bool told;        // as for an Option
};

// Reads a whole cfg file, or `text` in its place. The sections keep `arena` and `err` for their readers.
bool sections_read(const char *path, bool strict, Arena *arena, Section **sections, int *count, Error *err,
                   const char *text = nullptr);

Option *section_option(const Section *s, const char *key);  // null if absent

bool section_has(Section *s, const char *key);

// The line of `key`, or of the section's name if it is absent.
int section_line(const Section *s, const char *key);

// For a message about another key: "line 7", or "line 7, which wins over line 9".
struct SectionPlace {
    char text[64];
};
SectionPlace section_place(const Section *s, const char *key);

// Whether an error has been recorded for `key`, or for any key if that is null.
bool section_invalid(const Section *s, const char *key);

int section_int(Section *s, const char *key, int fallback, int low, int high);
float section_float(Section *s, const char *key, float fallback, float low, float high);
bool section_flag(Section *s, const char *key, bool fallback);  // any integer; non-zero is true
const char *section_text(Section *s, const char *key, const char *fallback);

// The index of the value in `names`. Another word is an error that suggests the nearest name.
int section_choice(Section *s, const char *key, const char *const *names, int count, int fallback);

// Comma-separated lists, in the section's arena. They return the length: 0 for an absent key or an error.
int section_ints(Section *s, const char *key, int **values);
int section_floats(Section *s, const char *key, float **values);

// Records "file:line: key=value: <text>", or "file:line: [name]: <text>" if `key` is null or absent. Returns false.
bool section_fail(const Section *s, const char *key, const char *format, ...) PRINTF_LIKE(3);

// The same as a warning.
void section_warn(const Section *s, const char *key, const char *format, ...) PRINTF_LIKE(3);

// An error if `fatal`, else a warning, about what lies in the text alone. One message also covers the later sections of
// the same name that say the same. Returns `!fatal`.
bool section_report(Section *s, const char *key, bool fatal, const char *format, ...) PRINTF_LIKE(4);

// Spares the later sections of this name a message about `key`: those with this `value`, or with any if that is null.
// A null `key` stands for the section itself. Returns how many there are.
int section_silence_later(Section *s, const char *key, const char *value);

// Accepts the blank-separated `keys` without reading them.
void section_ignore(Section *s, const char *keys);

// Says that the blank-separated `keys` cannot change what a trained network computes. Unless `s` is strict, a malformed
// number, a wrong section or a repeat is then only a warning for them.
void section_mark_training_keys(Section *s, const char *keys);

// Of the values read so far, however they are spelt and ordered. A key at its default counts nothing.
uint32_t section_checksum(const Section *s);

// Reports the keys that are set twice, and those that nobody asked for. One of the latter is an error if it resembles a
// known key, or belongs to `other`, which has been read too, or if `s` is strict; else it gets a warning. One message
// also covers that key in all later sections of the same name.
void section_check_keys(Section *s, const Section *other = nullptr);
