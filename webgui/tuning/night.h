/* The hours in which a run may work, such as "22:00-06:00". Pure. */
#pragma once

#include "lib/common/err.h"

#define NIGHT_DEFAULT "22:00-06:00"

struct night {
    int from_minute, until_minute; /* of the day; the second is not included */
};

int night_parse(const char *text, struct night *night, struct err *err);
bool night_covers(struct night night, int minute_of_day);
