/* What has come back for a request, gathered from its results, and the parts of a reply that
 * dialects have in common. */
#pragma once

#include "lib/worker/result.h"

/* A chat reply is a run of reasoning, texts and tool calls, in the order that they came. */
enum part_kind { PART_REASONING, PART_TEXT, PART_CALL, N_PART_KINDS };

struct part {
    enum part_kind kind;
    struct buf text; /* all of it so far; for a call, its arguments */
    char *id, *name; /* a call's */
    int call;        /* counts the calls before it */
    bool announced;  /* a stream has told of it */
    size_t n_sent;   /* bytes of `text` */
};

/* {0} is an empty one. Only the last part still grows. */
struct parts {
    struct part *items;
    size_t count;
    size_t n_settled; /* a stream has no more to say of these first ones */
    int n_calls;
};

/* Whether anything has come since the parts were last sent. */
bool parts_have_news(const struct parts *parts);
/* Sets `key` to the reasoning that has not been sent, if there is any. */
void parts_set_reasoning(const struct parts *parts, struct json *object, const char *key);

/* What has not been sent of the text. */
const char *part_news(const struct part *part) NEVER_NULL;
/* A call's arguments as an object, which the caller frees; NULL if they were cut short. */
struct json *part_arguments(const struct part *part);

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
    int64_t created_ms, models_version;
    struct choice *choices;
    size_t n_choices;
    struct buf tokens; /* printed, between commas: ids, or as in struct result "with_pieces" */
    struct task_usage usage;    /* of all its tasks together */
    struct task_usage accepted; /* as far as it was known when the last task began */
    int64_t n_logprobs;         /* of all choices, alternatives included */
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

/* Streams of named events, in which each part of a reply is opened, grown and closed in turn.
 * Anthropic's Messages and OpenAI's Responses both stream so, and differ in their spelling. */

/* Each of these pushes its events, as many as it needs, onto `events`. */
typedef void answer_events_fn(const struct answer *answer, struct json *events);
typedef void part_events_fn(const struct answer *answer, size_t index, struct json *events);

struct event_protocol {
    answer_events_fn *began, *ended;
    part_events_fn *opened, *grew, *closed;
    void (*failed)(const struct answer *answer, const struct err *err, struct json *events);
    /* The type of an event that says nothing. A comment would not reset a client's idle timer. */
    const char *keep_alive;
    bool numbered; /* each event has a "sequence_number" */
    /* A prompt that is too long fails inside the stream, and not with a status. */
    bool streams_overflow;
};

/* Pushes an event of this type, and gives it to be filled. */
struct json *events_add(struct json *events, const char *type) NEVER_NULL;
/* Pushes what is new of the answer's parts, and marks it as sent. `ended` closes the last one. */
void events_advance(const struct event_protocol *protocol, struct answer *answer, bool ended,
                    struct json *events);
