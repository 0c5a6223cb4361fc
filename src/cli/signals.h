// What happens on the signals that end a process.
#pragma once

#include <atomic>

struct StopFlag {
    std::atomic<bool> heeded;  // set by the command once it has something to lose
    volatile int raised;       // to a signal's number
};

// They end it after its unfinished files have been removed.
void signals_init();

// They become a request to stop. Until the flag is heeded, and for a second signal, the process exits at once.
StopFlag *signals_catch();

// 128 plus the number of the signal that raised the flag, as shells report it; 0 if none did.
int signals_exit_status();
