// Turns the signals that end a process into a request to stop training.
#pragma once

#include "train/train.h"

// Until the flag is heeded, and for a second signal, the process exits at once.
StopFlag *signals_catch();

// The process will exit as if no signal had come.
void signals_forget();

// 128 plus the number of the signal that raised the flag, as shells report it; 0 if none did.
int signals_exit_status();
