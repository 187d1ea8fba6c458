/* What a request asks for, once its dialect has read it, and the readers of the fields that
 * dialects have in common. A reader leaves the task as it is where its key is absent or null,
 * ignores keys that it does not know, and refuses a wrong type or range by the key's name. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/adapters/adapters.h"

/* How long a suggestion may get where the plugin sets no limit. */
#define FILL_DEFAULT_MAX_TOKENS 256

/* {0} is an empty one. */
struct order {
    const struct model *model;
    const struct adapter *adapter; /* NULL for none */
    struct task *tasks; /* they run one after another, and the first says whether to stream */
    size_t n_tasks;
    bool hides_reasoning; /* the reply leaves out what the model reasons all the same */
};

/* Each gives the new task, whose address lasts until the next one is added. A chat leaves its
 * sampling to the model, and the rest are greedy. */
struct task *order_add(struct order *order, enum task_kind kind) NEVER_NULL;
/* A greedy fill of at most FILL_DEFAULT_MAX_TOKENS. */
struct task *order_add_fill(struct order *order, const char *prefix, const char *suffix) NEVER_NULL;
/* Sets the model and adapter from the body's "model", as models_resolve() does. */
int order_choose(struct order *order, const struct json *body, enum role role, struct err *err);
void order_release(struct order *order);

/* temperature, top_p, top_k, min_p, the penalties, seed, logit_bias, stop and ignore_eos, and the
 * token limit under each of its names. */
int order_read_sampling(const struct json *fields, struct task *task, struct err *err);
/* "stream" and "exact". */
int order_read_switches(const struct json *body, struct task *task, struct err *err);
/* A string, or a list of them. */
int order_read_stops(const struct json *fields, const char *key, struct task *task,
                     struct err *err);
/* A string, a list of token ids, or a list of either. The key is required. */
int order_read_inputs(const struct json *body, const char *key, struct task *task, struct err *err);
/* "input" and "dimensions", for the embedding model. */
int order_read_embedding(const struct json *body, struct order *order, struct err *err);

/* Refuses a format for a fill, whose text is code. `key` is the field that asked for it. */
int order_check_format(const struct task *task, const char *key, struct err *err);
/* Refuses a field that asks for what Kennel cannot do, where ignoring it would give a wrong answer.
 * An empty string, list or object asks for nothing, and nor does false. */
int order_refuse(const struct json *body, const char *key, const char *why, struct err *err);
