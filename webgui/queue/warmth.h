/* What the queue believes that workers have cached, and how many new prompts each may read at once.
 * Pure. A wrong belief costs time and nothing else.
 *
 * A file's first suggestion costs some thirty later keystrokes. So people whose prompt a worker has
 * read go straight to it, and newcomers only as fast as it reads them. */
#pragma once

#include "lib/worker/task.h"

#define HOMES_SIZE 16384
/* A prompt with less text is as cheap as a keystroke. */
#define WARMTH_CHEAP_BYTES 512
/* Reading that takes less than this is never too slow. */
#define WARMTH_PROMPT_READ_MS 1000

/* Which worker each user's file goes to. {0} knows no file, and a file may be pushed out. */
struct homes {
    struct {
        uint64_t file, address;
    } entries[HOMES_SIZE];
};

/* One number for the task's user, adapter and file. Tasks with no file have one for the user. */
uint64_t homes_file_of(const struct task *task);
/* The worker's address, or 0. */
uint64_t homes_find(const struct homes *homes, uint64_t file);
void homes_settle(struct homes *homes, uint64_t file, uint64_t address);

enum prompt_state { PROMPT_COLD, PROMPT_HALF_READ, PROMPT_BEING_READ, PROMPT_WARM };

/* One worker's. {0} has read nothing. */
struct warmth {
    struct known_prompt {
        uint64_t key;
        enum prompt_state state;
    } * prompts; /* the most recently used last */
    size_t n_prompts;
    int n_reading;
    int window;       /* how many it may read at once; 0 is the default */
    int64_t alone_ms; /* what the last one took that began with no other being read */
};

/* A prompt that a worker has begun to read. {0} is none. */
struct reading {
    uint64_t key;
    int64_t began_ms;
    int n_others; /* being read when it began */
};

void warmth_release(struct warmth *warmth);

/* One number for all of a fill that stays the same from keystroke to keystroke; 0 if it is cheap.
 * The functions below take 0 as warm. */
uint64_t warmth_key_of(const struct task *task);
enum prompt_state warmth_find(const struct warmth *warmth, uint64_t key);
/* Whether a prompt in that state may go to the worker now. `capacity` is the worker's. */
bool warmth_admits(const struct warmth *warmth, enum prompt_state state, int capacity);

/* The prompt goes to the worker, which is taken to keep the last `capacity`. */
struct reading warmth_begin(struct warmth *warmth, uint64_t key, int capacity, int64_t now_ms);
/* The worker has answered; or has stopped, and keeps what it has read. Both leave *reading {0}. */
void warmth_finish(struct warmth *warmth, struct reading *reading, int64_t now_ms);
void warmth_abandon(struct warmth *warmth, struct reading *reading);
