// The files and folders that this process has begun and not finished, for a signal handler to remove.
#pragma once

#include <signal.h>

// Returns a ticket for unfinished_forget, which also takes 0.
int unfinished_add(const char *path);
void unfinished_forget(int ticket);

// Whether the calling thread has added this path.
bool unfinished_has(const char *path);

// Returns whether there were any. It is safe in a signal handler, after which the process must end.
bool unfinished_remove_all();

// Removes a file, or a folder with all that is in it; links are not followed. It is safe in a signal handler.
bool remove_tree(const char *path);

// Runs `step`, and lets no signal end the process in the middle of it.
template <typename Step>
auto uninterrupted(Step step)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    auto result = step();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return result;
}
