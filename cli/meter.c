#include "cli/meter.h"

#include "lib/common/clock.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINE_EVERY_MS 5000
#define BAR_WIDTH 20

void meter_erase(struct meter *meter)
{
    if (meter->bar_drawn)
        fputs("\r\x1b[K", stderr);
    meter->bar_drawn = false;
}

static void draw_bar(struct meter *meter, double progress, const char *text)
{
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(progress * BAR_WIDTH) ? '#' : '.';
    /* A line that wraps cannot be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = window.ws_col ? MAX(0, window.ws_col - BAR_WIDTH - 4) : (int)strlen(text);
    fprintf(stderr, "\r[%s] %.*s\x1b[K", bar, room, text);
    meter->bar_drawn = true;
}

void meter_show(struct meter *meter, const char *phase, double progress, const char *bar_text,
                const char *line)
{
    if (bar_text && isatty(STDERR_FILENO)) {
        draw_bar(meter, progress, bar_text);
        return;
    }
    if (str_eq(meter->phase, phase) && monotonic_ms() < meter->next_line_ms)
        return;
    meter_erase(meter);
    fprintf(stderr, "%s\n", line);
    STR_COPY(meter->phase, phase);
    meter->next_line_ms = monotonic_ms() + LINE_EVERY_MS;
}
