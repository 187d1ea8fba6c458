/* Which worker has the cache of each user's file. Pure. It forgets: a file whose place in the table
 * is taken by another has to be computed again, which costs time and nothing else. */
#pragma once

#include "lib/worker/task.h"

#define HOMES_SIZE 16384

/* {0} knows no file. */
struct homes {
    struct {
        uint64_t file, address;
    } places[HOMES_SIZE];
};

/* One number for the task's user, adapter and file. Tasks with no file have one for the user. */
uint64_t homes_file_of(const struct task *task);

/* The worker's address, or 0. */
uint64_t homes_find(const struct homes *homes, uint64_t file);
void homes_settle(struct homes *homes, uint64_t file, uint64_t address);
