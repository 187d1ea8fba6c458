/* What a job file says, checked and with its defaults filled in. */
#pragma once

#include "lib/common/json.h"
#include "lib/common/night.h"
#include "watchdog/lifecycle.h"

#define JOB_FILE_MAX_BYTES MIB

extern const char *const policy_names[N_POLICIES];

/* What %DATA% and %BIN% stand for. */
struct spec_places {
    const char *data_dir, *bin_dir;
};

struct spec {
    struct rules rules;
    /* Three lists that end with NULL. An `env` entry is "NAME=value", or "NAME" to unset it. */
    char **argv, **env;
    char **gpus; /* itself NULL where the key is absent */
    bool share_gpu;
    char *start_flag, *stop_flag; /* absolute, or NULL */
    struct night night;
    char *tag;
    bool unfinished; /* a template, of which nothing else is read */
};

/* A failure starts with the line that is at fault. */
struct spec *spec_parse(const char *text, size_t len, const char *job_name,
                        const struct spec_places *places, struct err *err);
void spec_free(struct spec *spec);
/* Whether two files mean the same, however they are laid out. NULL equals only NULL. */
bool spec_equal(const struct spec *a, const struct spec *b);
