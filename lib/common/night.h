/* A daily window of local time, which may cross midnight. Times are seconds into the day. */
#pragma once

#include <stdbool.h>

struct night {
    int from_s, to_s;
};

#define NIGHT_DEFAULT ((struct night){22 * 3600, 6 * 3600})

/* "22:00-06:00", with seconds or without. */
bool night_parse(const char *text, struct night *out);
bool night_holds(struct night night, int time_s);
/* How long until the window next opens or closes; at least 1. */
int night_seconds_to_edge(struct night night, int time_s);
