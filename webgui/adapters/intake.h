/* The slow part of taking an adapter in: checking and copying its file. */
#pragma once

#include "lib/adapter/adapter_file.h"

struct intake {
    char *path, *model_path;
    char *original; /* to be copied to `path`, or NULL */

    bool failed;
    struct err err;
    struct adapter_facts facts;
};

/* Sets `failed` and `err`, or `facts`. Call it off the loop. A failed copy leaves nothing behind.
 */
void intake_work(struct intake *intake);
void intake_release(struct intake *intake);
