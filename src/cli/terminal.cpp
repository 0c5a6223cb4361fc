#include "cli/terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"

// There is one terminal, which any thread may write to. The lock of stderr guards the status and the bar.
static char status[160];
static bool bar_shown;
static double next_bar_time;

static void erase_bar()
{
    if (bar_shown) fputs("\r\x1b[K", stderr);
    bar_shown = false;
    next_bar_time = 0;
}

void bar_make_way()
{
    flockfile(stderr);
    if (bar_shown && isatty(STDOUT_FILENO)) erase_bar();
    funlockfile(stderr);
}

// A line that wrapped could not be replaced.
static void draw_status(const char *text, const char *end)
{
    winsize window = {};
    int capacity = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col - 1 : 79;
    printf("\r%.*s\x1b[K%s", capacity, text, end);
    fflush(stdout);
}

void status_show(const char *text)
{
    flockfile(stderr);
    snprintf(status, sizeof status, "%s", text);
    draw_status(status, "");
    funlockfile(stderr);
}

void status_end()
{
    flockfile(stderr);
    if (*status) draw_status(status, "\n");
    *status = 0;
    funlockfile(stderr);
}

// In one write, so that another rank's line cannot land within it.
static void print_line(void *, LogLevel level, const char *text)
{
    const char *label = level == LOG_ERROR ? "error: " : level == LOG_WARNING ? "warning: " : "";
    flockfile(stderr);
    erase_bar();
    if (level == LOG_ERROR) status_end();
    if (!*status || level != LOG_VERBOSE) {
        if (*status) draw_status("", "");
        fprintf(level == LOG_RESULT ? stdout : stderr, "%s%s\n", label, text);
        if (*status) draw_status(status, "");
    }
    funlockfile(stderr);
}

static void draw_bar(void *, const char *what, int done, int count)
{
    constexpr char FULL[] = "##############################";
    constexpr int WIDTH = sizeof FULL - 1;
    constexpr double SECONDS_BETWEEN_DRAWS = 0.1;
    double now = seconds_now();
    flockfile(stderr);
    if (done == count) {
        erase_bar();
    } else if (now >= next_bar_time && !*status) {
        next_bar_time = now + SECONDS_BETWEEN_DRAWS;
        bar_shown = true;
        fprintf(stderr, "\r%s [%-*.*s] %d of %d", what, WIDTH, (int)((int64_t)done * WIDTH / count), FULL, done, count);
    }
    funlockfile(stderr);
}

void terminal_take_log()
{
    const char *terminal = getenv("TERM");
    bool erases = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    log_set_sink({print_line, erases ? draw_bar : nullptr, nullptr});
}
