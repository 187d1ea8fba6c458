/* A task as a request in OpenAI's API. Pure. */
#pragma once

#include "inference/upstream/target.h"
#include "lib/prompt/fill.h"
#include "lib/worker/task.h"

/* Inputs of an embedding in one request: what text-embeddings-inference takes by default. */
#define REQUEST_MAX_INPUTS 32

/* How far a task has come that needs more than one request. {0} is its start. */
struct task_progress {
    size_t n_embedded;
    char *template_text;   /* TASK_TEMPLATE: its tokens are yet to be counted */
    bool overflowed;       /* a request was refused as too long, so a fill is cut shorter */
    int room;              /* what the context leaves for the reply, once a refusal has told it */
    bool leaves_limit_out; /* it is beyond the context, to the end of which a chat runs by itself */
};

struct api_request {
    const char *route; /* under the API's base, or with `at_root` under the server's */
    bool at_root;
    struct buf body;
    int estimated_tokens; /* the prompt's */
    bool truncated;
    char healed[FILL_MAX_HEALED_BYTES + 1]; /* with which a fill's reply will start */
    unsigned refused_fields;                /* the target's, when it was built */
};

/* Refuses what the target cannot do. The caller releases `body`. */
int request_build(const struct task *task, const struct task_progress *progress,
                  const struct target *target, struct api_request *request, struct err *err);
/* The parts of that, for steering.h. A new body names the model, the priority and the cache. */
struct json *request_new_body(const struct task *task, const struct target *target) NEVER_NULL;
void request_add_sampling(const struct task *task, const struct target *target, struct json *body);
struct json *request_token_list(const int32_t *tokens, size_t count) NEVER_NULL;
/* Servers differ in the optional fields that they take. If this refusal is of one that the request
 * had, later requests leave it out or use its newer name, and the result is true. */
bool request_learn_refusal(struct target *target, const struct api_request *request,
                           const char *message);
