/* What a request asks for, once its dialect has read it, and the readers of the fields that
 * dialects have in common. A reader leaves the task as it is where its key is absent or null,
 * ignores keys that it does not know, and refuses a wrong type or range by the key's name. They
 * may run on any thread. */
#pragma once

#include "lib/worker/task.h"

/* How long a suggestion may get where the plugin sets no limit. */
#define FILL_DEFAULT_MAX_TOKENS 256

/* {0} is an empty one. */
struct task_list {
    struct task *tasks; /* they run one after another, and the first says whether to stream */
    size_t n_tasks;
    bool hides_reasoning; /* the reply leaves out what the model reasons all the same */
};

/* Each gives the new task, whose address lasts until the next one is added. A chat leaves its
 * sampling to the model, and the rest are greedy. */
struct task *task_list_add(struct task_list *list, enum task_kind kind) NEVER_NULL;
/* A greedy fill of at most FILL_DEFAULT_MAX_TOKENS. */
struct task *task_list_add_fill(struct task_list *list, const char *prefix,
                                const char *suffix) NEVER_NULL;
/* Makes several tasks of a last one that embeds megabytes. It must have an input. */
void task_list_split_batch(struct task_list *list);
/* Refuses a task that no model could take, before it is copied to a worker. `context` may be 0. */
int task_list_check_size(const struct task_list *list, int context, struct err *err);
void task_list_release(struct task_list *list);

/* temperature, top_p, top_k, min_p, the penalties, seed, logit_bias, stop and ignore_eos, and the
 * token limit under each of its names. */
int body_read_sampling(const struct json *fields, struct task *task, struct err *err);
/* All of those, "stream" and "exact". */
int body_read_settings(const struct json *body, struct task *task, struct err *err);
/* A string, a list of token ids, or a list of either. The key is required. */
int body_read_inputs(const struct json *body, const char *key, struct task *task, struct err *err);

/* Refuses a format for a fill, whose text is code. `key` is the field that asked for it. */
int body_check_format(const struct task *task, const char *key, struct err *err);
