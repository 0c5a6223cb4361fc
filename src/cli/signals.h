// What happens on the signals that end a process.
#pragma once

#include "train/train.h"

// They end it after its unfinished files have been removed.
void signals_init();

// They become a request to stop. Until the flag is heeded, and for a second signal, the process exits at once.
StopFlag *signals_catch();

// The process will exit as if no signal had come.
void signals_forget();

// 128 plus the number of the signal that raised the flag, as shells report it; 0 if none did.
int signals_exit_status();
