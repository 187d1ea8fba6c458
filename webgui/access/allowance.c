#include "webgui/access/allowance.h"

#include "lib/common/clock.h"
#include "webgui/access/keys.h"
#include "webgui/access/people.h"

#define FLUSH_MS 5000

static struct timer flush_timer;

int allowance_begin(const struct caller *caller, struct err *err)
{
    struct key *key = keys_find_by_id(caller->key_id);
    struct principal *person = principal_with_id(caller->person_id);
    struct limits limits = person ? person_limits(person) : (struct limits){0};
    int64_t steady_ms = monotonic_ms(), calendar_ms = wall_ms();
    if (key && meter_check(&key->meter, &key->limits, steady_ms, calendar_ms, err) < 0)
        return fail_within(err, "the key \"%s\"", key->name);
    if (person && meter_check(&person->meter, &limits, steady_ms, calendar_ms, err) < 0)
        return fail_within(err, "%s", person->name);
    if (key)
        meter_begin(&key->meter, &key->limits);
    if (person)
        meter_begin(&person->meter, &limits);
    return 0;
}

void allowance_flush(void)
{
    for (size_t i = 0; i < principals_count(); i++)
        if (principals_at(i)->is_meter_unsaved)
            principal_save(principals_at(i), NULL, NULL);
}

static void flush(__attribute__((unused)) void *unused)
{
    allowance_flush();
}

void allowance_end(const struct caller *caller, int64_t tokens)
{
    struct key *key = keys_find_by_id(caller->key_id);
    struct principal *person = principal_with_id(caller->person_id);
    if (key)
        meter_end(&key->meter, 0, 0);
    if (!person)
        return;
    /* Only a budget is a reason to keep a count by person, which --anonymous-usage forbids. */
    tokens = person_limits(person).tokens_per_day ? tokens : 0;
    meter_end(&person->meter, tokens, wall_ms());
    person->is_meter_unsaved |= tokens > 0;
    if (tokens > 0 && !timer_running(&flush_timer))
        timer_start(&flush_timer, FLUSH_MS, flush, NULL);
}
