#pragma once

// Prints the version, the commit and the build's options. The Makefile gives these to version.cpp alone.
void version_print();

// The release and the commit, in one line.
const char *version_text();
