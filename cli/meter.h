/* What --wait shows: a bar on a terminal, and occasional lines elsewhere. All goes to stderr. */
#pragma once

#include "lib/common/base.h"

/* {0} has shown nothing. */
struct meter {
    bool bar_drawn;
    char phase[32];
    int64_t next_line_ms;
};

/* `bar_text` goes beside the bar, and is NULL for a phase without one. `line` stands in for the bar
 * at each change of phase, and then every few seconds. */
void meter_show(struct meter *meter, const char *phase, double progress, const char *bar_text,
                const char *line);
void meter_erase(struct meter *meter);
