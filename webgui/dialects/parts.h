/* A chat reply as the run of its reasoning, texts and tool calls, in the order that they came. */
#pragma once

#include "lib/worker/result.h"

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

/* Takes in a TEXT, REASONING or CALL. A call with no id gets one that starts with `id_prefix`. */
void parts_add(struct parts *parts, const struct result *result, const char *id_prefix);
void parts_release(struct parts *parts);

/* Whether anything has come since parts_mark_sent(). */
bool parts_have_news(const struct parts *parts);
void parts_mark_sent(struct parts *parts);
/* Sets `key` to the reasoning that has not been sent, if there is any. */
void parts_set_reasoning(const struct parts *parts, struct json *object, const char *key);

/* What has not been sent of the text. */
const char *part_news(const struct part *part) NEVER_NULL;
/* A call's arguments as an object, which the caller frees; NULL if they were cut short. */
struct json *part_arguments(const struct part *part);
