#include "cli/signals.h"

#include <signal.h>
#include <unistd.h>

#include <initializer_list>

#include "base/system.h"

constexpr int SIGNAL_STATUS = 128;

// `timeout` and some job schedulers send one signal twice: to the process, and to its group.
constexpr double SECONDS_OF_ECHO = 0.1;

// A handler can reach nothing but globals.
static StopFlag flag;
static std::atomic<double> first_time;

static void handle(int number)
{
    double now = seconds_now(), never = 0;
    bool first = first_time.compare_exchange_strong(never, now);
    // A closed terminal or pipe, such as that of a `tee` that got the same Ctrl-C, is not the user insisting.
    bool insists = (number == SIGINT || number == SIGTERM) && now - first_time > SECONDS_OF_ECHO;
    if (insists || !flag.heeded) _exit(SIGNAL_STATUS + number);
    if (first) flag.raised = number;
}

StopFlag *signals_catch()
{
    struct sigaction action = {}, before;
    action.sa_handler = handle;
    action.sa_flags = SA_RESTART;
    for (int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
        sigaction(number, nullptr, &before);
        if (number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);  // mind nohup
    }
    signal(SIGXFSZ, SIG_IGN);  // a limit on file size then fails a save as a full disk does
    return &flag;
}

void signals_forget()
{
    flag.raised = 0;
}

int signals_exit_status()
{
    return flag.raised ? SIGNAL_STATUS + flag.raised : 0;
}
