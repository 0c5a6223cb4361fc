// Commands that are shown for the user to copy.
#pragma once

// Prints a blank and the word on stderr, quoted if a shell would change it.
void print_shell_word(const char *word);
