#include "webgui/tuning/night.h"

#include <ctype.h>

/* The minute of the day that "HH:MM" means, or -1. */
static int read_time(const char *text)
{
    for (int i = 0; i < 5; i++)
        if (i == 2 ? text[i] != ':' : !isdigit((unsigned char)text[i]))
            return -1;
    int hour = 10 * (text[0] - '0') + text[1] - '0', minute = 10 * (text[3] - '0') + text[4] - '0';
    return hour < 24 && minute < 60 ? 60 * hour + minute : -1;
}

int night_parse(const char *text, struct night *night, struct err *err)
{
    if (strlen(text) == strlen(NIGHT_DEFAULT) && text[5] == '-') {
        *night = (struct night){read_time(text), read_time(text + 6)};
        if (night->from_minute >= 0 && night->until_minute >= 0 &&
            night->from_minute != night->until_minute)
            return 0;
    }
    return fail_invalid(err, "the window must be two different times of day, as in " NIGHT_DEFAULT);
}

bool night_covers(struct night night, int minute_of_day)
{
    bool begun = minute_of_day >= night.from_minute, over = minute_of_day >= night.until_minute;
    return night.from_minute < night.until_minute ? begun && !over : begun || !over;
}
