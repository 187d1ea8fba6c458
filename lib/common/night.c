#include "lib/common/night.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DAY_S 86400

/* Reads "H:MM" or "H:MM:SS" with the spaces around it, and moves *text past it. Else -1. */
static int read_time(const char **text)
{
    long parts[3] = {0};
    int count = 0;
    const char *at = *text + strspn(*text, " ");
    for (bool more = true; more && count < 3 && isdigit((unsigned char)*at); count++) {
        char *end;
        parts[count] = strtol(at, &end, 10);
        more = end[0] == ':' && isdigit((unsigned char)end[1]);
        at = end + (more && count < 2);
    }
    *text = at + strspn(at, " ");
    if (count < 2 || parts[0] > 24 || parts[1] > 59 || parts[2] > 59)
        return -1;
    int seconds = (int)(parts[0] * 3600 + parts[1] * 60 + parts[2]);
    return seconds <= DAY_S ? seconds : -1;
}

bool night_parse(const char *text, struct night *out)
{
    int from_s = read_time(&text);
    if (from_s < 0 || *text++ != '-')
        return false;
    int to_s = read_time(&text);
    if (to_s < 0 || *text || from_s % DAY_S == to_s)
        return false;
    *out = (struct night){from_s % DAY_S, to_s};
    return true;
}

bool night_holds(struct night night, int time_s)
{
    if (night.from_s < night.to_s)
        return time_s >= night.from_s && time_s < night.to_s;
    return time_s >= night.from_s || time_s < night.to_s;
}

int night_seconds_to_edge(struct night night, int time_s)
{
    int edge_s = night_holds(night, time_s) ? night.to_s : night.from_s;
    return edge_s > time_s ? edge_s - time_s : edge_s + DAY_S - time_s;
}
