/* What has come back for a request, gathered from its results, and the parts of a reply that
 * dialects have in common. */
#pragma once

#include "webgui/dialects/parts.h"

/* One alternative, or one input's vector. In a stream, only what is new of it. */
struct choice {
    int index;
    struct buf text;
    struct parts parts;    /* the text again, among reasoning and calls; a stream keeps it all */
    struct json *logprobs; /* as in struct result; NULL unless asked for */
    size_t offset;         /* how many characters the tokens before `logprobs` had */
    bool begun;            /* an earlier piece has been sent */
    enum finish_reason reason;
    char *stop; /* the stop string that ended it, or NULL */
    float *vector;
    size_t n_dimensions;
    struct buf printed_vector; /* as the reply will have it */
};

/* {0} is an empty one. */
struct answer {
    const struct json *request; /* the body, which its dialect has checked */
    char id[48], model[200];    /* MODEL:ADAPTER where one is used */
    int context;
    int64_t created_ms;
    struct choice *choices;
    size_t n_choices;
    struct buf tokens; /* printed, between commas: ids, or as in struct result "with_pieces" */
    struct task_usage usage;    /* of all its tasks together */
    struct task_usage accepted; /* as far as it was known when the last task began */
    double total_ms;
    const char *call_prefix; /* of the ids that are drawn for calls; NULL is OpenAI's */
    bool hides_reasoning;
};

void answer_add_choices(struct answer *answer, size_t count, bool with_logprobs);
/* Takes in a result of the task whose first choice is `first`. Gives the choice that it changed,
 * or NULL. */
struct choice *answer_add(struct answer *answer, size_t first, const struct result *result);
void answer_release(struct answer *answer);
/* A part of the first choice. */
const struct part *answer_part(const struct answer *answer, size_t index) NEVER_NULL;

/* Forgets the text and log-probabilities that a stream has sent. */
void choice_mark_sent(struct choice *choice);
/* How many characters begin in an entry of `logprobs`. */
size_t choice_token_characters(const struct json *token);
/* Whether the model ended its turn to wait for its calls' results. */
bool choice_ended_in_calls(const struct choice *choice);
/* "stop" or "length", which is all that clients tell apart. */
const char *choice_plain_reason(const struct choice *choice);
/* The log-probabilities as OpenAI's chat and llama.cpp list them. */
struct json *choice_token_list(const struct choice *choice) NEVER_NULL;

/* Cuts the vector to the request's "dimensions" and restores its unit length. The caller frees it.
 */
float *answer_vector(const struct answer *answer, size_t index, size_t *n_dimensions) NEVER_NULL;
/* The same as a list of numbers. */
struct json *answer_vector_list(const struct answer *answer, size_t index) NEVER_NULL;
/* Keeps `value`, which it takes, as the text of the choice's vector, and drops the numbers. */
void choice_print_vector(struct choice *choice, struct json *value);
/* That text, to be put in a reply. */
struct json *choice_printed_vector(const struct choice *choice) NEVER_NULL;
