#include "cli/bench_typists.h"

#include <errno.h>
#include <pthread.h>

#include "lib/common/clock.h"

/* People do not all open a file in the same instant: their starts are spread over this many keys.
 */
#define START_SPREAD_KEYS 30

struct room {
    const struct bench_target *target;
    int64_t key_delay_ms;
    pthread_mutex_t lock; /* over the rest */
    struct bench_samples *samples;
    struct err *err;
    bool failed;
};

struct typist {
    struct room *room;
    const struct bench_episode *episode;
    int64_t start_delay_ms;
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

static void *type_episode(void *context)
{
    const struct typist *typist = context;
    const struct bench_episode *episode = typist->episode;
    struct bench_editor *editor = bench_editor_new(typist->room->target);
    bool going = true;
    for (size_t i = 0; i < episode->n_pauses && going; i++) {
        const struct bench_pause *pause = &episode->pauses[i];
        sleep_ms(i == 0 ? typist->start_delay_ms : pause->n_keys * typist->room->key_delay_ms);
        struct bench_sample sample = {.is_first = i == 0};
        struct err err;
        int64_t began_us = monotonic_us();
        int rc = bench_editor_ask(editor, pause, episode->below, &sample.exact, &err);
        sample.ms = (double)(monotonic_us() - began_us) / 1000;
        going = report(typist->room, rc == 0 ? &sample : NULL, &err);
    }
    bench_editor_free(editor);
    return NULL;
}

int bench_typists_run(const struct bench_target *target, const struct bench_episode *episodes,
                      size_t count, int64_t key_delay_ms, struct bench_samples *samples,
                      struct err *err)
{
    struct room room = {target, key_delay_ms, PTHREAD_MUTEX_INITIALIZER, samples, err, false};
    struct typist *typists = xcalloc(count, sizeof(*typists));
    size_t n_started = 0;
    for (; n_started < count; n_started++) {
        struct typist *typist = &typists[n_started];
        typist->room = &room;
        typist->episode = &episodes[n_started];
        typist->start_delay_ms = START_SPREAD_KEYS * key_delay_ms * n_started / count;
        errno = pthread_create(&typist->thread, NULL, type_episode, typist);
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
