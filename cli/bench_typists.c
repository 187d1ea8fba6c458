#include "cli/bench_typists.h"

#include <errno.h>
#include <pthread.h>

#include "lib/common/clock.h"

/* People do not all open a file in the same instant: their starts are spread over this many keys.
 */
#define START_SPREAD_KEYS 30

struct room {
    const struct bench_target *target;
    struct bench_round round;
    int64_t end_ms;
    pthread_mutex_t lock; /* over the rest */
    struct bench_samples *samples;
    struct err *err;
    bool failed;
};

struct typist {
    struct room *room;
    size_t person;
    pthread_t thread;
};

/* Notes a sample, or else a failure. False once anyone has failed. */
static bool report(struct room *room, const struct bench_sample *sample, const struct err *err)
{
    pthread_mutex_lock(&room->lock);
    if (sample)
        *ARRAY_PUSH(room->samples->items, room->samples->count) = *sample;
    else if (!room->failed)
        *room->err = *err;
    bool failed = room->failed |= !sample;
    pthread_mutex_unlock(&room->lock);
    return !failed;
}

/* False once the time is up, or anyone has failed. */
static bool type_episode(struct room *room, struct bench_editor *editor,
                         const struct bench_episode *episode)
{
    for (size_t i = 0; i < episode->n_pauses; i++) {
        struct bench_sample sample = {.is_first = i == 0};
        struct err err;
        int64_t began_us = monotonic_us();
        int rc = bench_editor_ask(editor, &episode->pauses[i], episode->below, &sample, &err);
        sample.ms = (double)(monotonic_us() - began_us) / 1000;
        sample.overdue = monotonic_ms() > room->end_ms;
        if (!report(room, rc == 0 ? &sample : NULL, &err))
            return false;
        sleep_ms(episode->pauses[(i + 1) % episode->n_pauses].n_keys * room->round.key_delay_ms);
        if (monotonic_ms() > room->end_ms)
            return false;
    }
    return true;
}

static void *type_episodes(void *context)
{
    const struct typist *typist = context;
    struct room *room = typist->room;
    const struct bench_round *round = &room->round;
    struct bench_editor *editor = bench_editor_new(room->target, typist->person);
    sleep_ms(START_SPREAD_KEYS * round->key_delay_ms * typist->person / round->n_typists);
    for (size_t i = 0; i < round->n_episodes; i++)
        if (!type_episode(room, editor, &round->episodes[i * round->n_typists + typist->person]))
            break;
    bench_editor_free(editor);
    return NULL;
}

int bench_typists_run(const struct bench_target *target, struct bench_round round,
                      struct bench_samples *samples, struct err *err)
{
    int64_t end_ms = round.duration_ms ? monotonic_ms() + round.duration_ms : INT64_MAX;
    struct room room = {target, round, end_ms, PTHREAD_MUTEX_INITIALIZER, samples, err, false};
    struct typist *typists = xcalloc(round.n_typists, sizeof(*typists));
    size_t n_started = 0;
    for (; n_started < round.n_typists; n_started++) {
        struct typist *typist = &typists[n_started];
        *typist = (struct typist){.room = &room, .person = n_started};
        errno = pthread_create(&typist->thread, NULL, type_episodes, typist);
        if (errno != 0) {
            struct err why;
            err_set_errno(&why, "cannot start typist %zu; ask for fewer", n_started + 1);
            report(&room, NULL, &why);
            break;
        }
    }
    for (size_t i = 0; i < n_started; i++)
        pthread_join(typists[i].thread, NULL);
    free(typists);
    return room.failed ? -1 : 0;
}
