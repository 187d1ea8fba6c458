/* What `kennel bench` types: a few lines cut out of a source file, and typed back with a pause
 * every few characters, at which an editor would ask for the rest of the line. */
#pragma once

#include "lib/common/err.h"

struct bench_pause {
    char *above; /* whole lines above the cursor's; the window slides, as plugins' windows do */
    char *typed; /* the cursor's line so far */
    char *truth; /* the rest of that line in the real file */
    int n_keys;  /* pressed since the pause before */
};

struct bench_episode {
    struct bench_pause *pauses;
    size_t n_pauses;
    char *below;
};

struct bench_script {
    struct bench_episode *episodes;
    size_t count;
};

/* Draws `count` episodes from the source files under `path`, or from that one file. The same files
 * and seed give the same script. Release it whatever the result. */
int bench_script_draw(const char *path, size_t count, int64_t seed, struct bench_script *script,
                      struct err *err);
void bench_script_release(struct bench_script *script);
