// Reads a Python pickle as plain data. Nothing is imported or called: a class or a function stays a name, and a call
// stays a record of what would have been called with what.
#pragma once

#include "base/arena.h"

constexpr size_t PICKLE_MAX_BYTES = 64 * MIB;
constexpr int PICKLE_MAX_OBJECTS = 2000000;  // each further mention of an object counts too
constexpr int PICKLE_MAX_DEPTH = 500;        // of containers that are being filled

enum PickleKind : uint8_t {
    PICKLE_NONE,
    PICKLE_INT,  // False and True too
    PICKLE_FLOAT,
    PICKLE_TEXT,
    PICKLE_LIST,        // or a tuple, or a set
    PICKLE_DICT,        // or an OrderedDict
    PICKLE_GLOBAL,      // a class or a function
    PICKLE_OBJECT,      // an instance, or the result of a call
    PICKLE_PERSISTENT,  // a reference to something outside the pickle
    PICKLE_OTHER,       // bytes, text with a NUL in it, an integer of more than 64 bits
};

// Values may be shared and may form cycles, so whoever walks them needs a limit.
struct Pickle {
    PickleKind kind;
    int count;
    const Pickle **items;  // of a dict: a key, its value, the next key and so on
    int64_t integer;
    double real;
    const char *text;         // of a global and its objects: "module.Name"
    const Pickle *arguments;  // of an object; the id of a persistent reference
    const Pickle *state;      // of an object; usually the dict of its attributes
};

// Takes protocols 2 to 5. `file` is for messages. Null after an error.
const Pickle *pickle_read(const void *bytes, size_t size, const char *file, Arena *arena, Error *err);

// The functions below take null, and values of any kind, as something that has nothing of what is asked for.

inline bool pickle_is(const Pickle *value, PickleKind kind)
{
    return value && value->kind == kind;
}

// A dict's value or an object's attribute. Null if that is absent or None.
const Pickle *pickle_get(const Pickle *value, const char *key);

const Pickle *pickle_item(const Pickle *list, int index);

// How many items a list has, or keys a dict.
int pickle_length(const Pickle *value);

// -1 for anything but an integer from 0 to INT_MAX.
int pickle_natural(const Pickle *value);

// An integer or a float; else NaN.
double pickle_number(const Pickle *value);

// "" for anything but text.
const char *pickle_text(const Pickle *value);

// An object's class or function, with its module and without; "" for anything else.
const char *pickle_class_path(const Pickle *object);
const char *pickle_class(const Pickle *object);
