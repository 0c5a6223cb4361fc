// The command line's log sink, and its status line.
#pragma once

// From now on results go to stdout, and the rest of the log to stderr.
void terminal_take_log();

// Call it before printing to stdout during a job that shows its progress. The bar comes back with the next step.
void bar_make_way();

// A line on stdout, which must be a terminal. Each call replaces it, and the log appears above it, without its verbose
// lines, until status_end leaves it standing. Nothing else may be printed meanwhile.
void status_show(const char *text);
void status_end();
