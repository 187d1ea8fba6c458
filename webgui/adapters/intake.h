/* The slow part of taking an adapter in, on a thread of its own: checking and copying its file. */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "webgui/core/loop.h"

struct intake {
    char *path, *model_path;
    char *original; /* to be copied to `path`, or NULL */

    bool failed;
    struct err err;
    struct adapter_facts facts;

    loop_fn *done;
    void *context;
};

/* Leave the intake alone until `done` runs on the loop. A failed copy leaves nothing behind. */
void intake_start(struct intake *intake);
void intake_release(struct intake *intake);
