#include "cli/signals.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <initializer_list>

#include "base/system.h"
#include "base/unfinished_files.h"

constexpr int SIGNAL_STATUS = 128;
constexpr int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

// `timeout` and some job schedulers send one signal twice: to the process, and to its group.
constexpr double SECONDS_OF_ECHO = 0.1;

// A handler can reach nothing but globals.
static StopFlag flag;
static std::atomic<double> first_time;

static void remove_unfinished(int number)
{
    if (!unfinished_remove_all() || number == SIGPIPE) return;
    const char *cause = number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGHUP";
    for (const char *text : {"error: interrupted by ", cause, "; the unfinished output was discarded\n"})
        if (write(STDERR_FILENO, text, strlen(text)) < 0) return;
}

// The main thread writes the outputs, so it must stand still while they are removed, and it can put that off.
static bool passed_to_main_thread(int number)
{
    return gettid() != getpid() && tgkill(getpid(), getpid(), number) == 0;
}

// The process then dies of the signal itself, so that a shell's loop ends too.
static void handle_end(int number)
{
    if (passed_to_main_thread(number)) return;
    remove_unfinished(number);
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_stop(int number)
{
    double now = seconds_now(), never = 0;
    bool first = first_time.compare_exchange_strong(never, now);
    // A closed terminal or pipe, such as that of a `tee` that got the same Ctrl-C, is not the user insisting.
    bool insists = (number == SIGINT || number == SIGTERM) && now - first_time > SECONDS_OF_ECHO;
    if (insists || !flag.heeded) {
        remove_unfinished(number);
        _exit(SIGNAL_STATUS + number);
    }
    if (first) __atomic_store_n(&flag.raised, number, __ATOMIC_RELAXED);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void handle_with(void (*handler)(int), int number)
{
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    for (int other : ENDING_SIGNALS) sigaddset(&action.sa_mask, other);
    sigaction(number, &action, nullptr);
}

void signals_init()
{
    for (int number : ENDING_SIGNALS)
        if (!is_ignored(number)) handle_with(handle_end, number);
    signal(SIGXFSZ, SIG_IGN);  // a limit on file size then fails a write as a full disk does
}

StopFlag *signals_catch()
{
    for (int number : ENDING_SIGNALS)
        if (number != SIGHUP || !is_ignored(number)) handle_with(handle_stop, number);  // mind nohup
    return &flag;
}

int signals_exit_status()
{
    return flag.raised ? SIGNAL_STATUS + flag.raised : 0;
}
