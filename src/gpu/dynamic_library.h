// NVIDIA's libraries are opened at run time, so that a missing or wrong one gets our message and not the loader's.
#pragma once

#include "base/error.h"

struct Symbol {
    const char *name;
    void *address;  // of the function pointer to fill
};

// Given a macro that lists functions as X(name), these declare a pointer for each, and list those of `*table`.
#define LIBRARY_POINTER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): a declarator
#define LIBRARY_SYMBOL(name) {LIBRARY_TEXT(name), (void *)&table->name},
#define LIBRARY_TEXT(name) #name

// `symbols` may be null. A library stays loaded until the process ends.
bool library_open(const char *file, const Symbol *symbols, int count, Error *err);
