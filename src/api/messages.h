// How a failure reaches the program.
#pragma once

#include "base/error.h"

// Keeps an error, if there is one, for darknet_last_error. Returns -1 if there is, and else 0.
int error_keep(const Error *err);

// For Darknet's interface, whose callers look for no failure: it prints the error too, after the function's name.
void error_tell(const char *function, const Error *err);
