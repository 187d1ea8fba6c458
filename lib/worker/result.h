/* What comes back for a task: one stream of results, whichever client asked.
 *
 *   fill, raw, chat:     ACCEPTED, TEXT..., FINISH for each choice (choices interleave), DONE
 *   embed:               ACCEPTED, VECTOR for each input, DONE
 *   tokenize, template:  ACCEPTED, TOKENS..., DONE
 *
 * A chat's choice may also have REASONING before its TEXT, and CALL among it. Calls come one after
 * another, never interleaved. ERROR can come at any point. Nothing follows DONE or ERROR. */
#pragma once

#include "lib/common/json.h"

enum result_type {
    RESULT_ACCEPTED, /* the prompt is valid and fits; `usage.prompt_tokens` is set */
    RESULT_TEXT,
    RESULT_FINISH,
    RESULT_VECTOR,
    RESULT_TOKENS,
    RESULT_DONE,
    RESULT_ERROR,
    RESULT_REASONING, /* `text` is more of the reasoning */
    RESULT_CALL,      /* a piece of a tool call; `text` is more of its arguments, and may be "" */
    N_RESULT_TYPES
};

enum finish_reason {
    FINISH_END,      /* the model's own end */
    FINISH_STOP,     /* a stop string, which is in `text` */
    FINISH_LENGTH,   /* max_tokens, the context, or the soft time limit */
    FINISH_SCOPE,    /* the end of the line or block at the cursor */
    FINISH_SUFFIX,   /* the text began to repeat what follows the cursor */
    FINISH_LOOP,     /* the text began to repeat itself */
    FINISH_CALLS,    /* the model ended its turn after one or more whole tool calls */
    FINISH_REPLACED, /* no model ran: a newer keystroke took its place in the queue */
    FINISH_LATE,     /* no model ran: the workers were busy for longer than anyone waits */
    FINISH_EXCLUDED, /* no model ran: an admin has excluded the file */
    N_FINISH_REASONS
};

struct task_usage {
    int prompt_tokens;
    int cached_tokens; /* of the prompt's, those that were not computed again */
    int completion_tokens;
    int reasoning_tokens; /* of the completion's */
    int drafted_tokens, accepted_draft_tokens;
    bool truncated;  /* some of the prompt was left out to fit */
    double queue_ms; /* from the request's arrival to its acceptance; the web process sets it */
    double prefill_ms, decode_ms;
};

/* A result owns nothing: its pointers last only as long as the call that hands it over. */
struct result {
    enum result_type type;
    int index;        /* the choice, or for VECTOR the input */
    const char *text; /* TEXT: new text, whole characters, never a part of a stop string; empty only
                       * beside `logprobs`. TOKENS: the text, if it was asked for. */
    /* TEXT, if asked for: [{"token", "id", "bytes": [..], "logprob", "top": [the same, less top]}].
     * An echoed prompt's first token has a null logprob. */
    const struct json *logprobs;
    enum finish_reason reason; /* FINISH */
    const float *vector;       /* VECTOR */
    size_t n_dimensions;
    const struct json *tokens; /* TOKENS: more ids, or {"id", "piece"} if asked for; or NULL */
    struct task_usage usage;   /* ACCEPTED and DONE */
    /* TEXT, REASONING and CALL: the choice's tokens so far; 0 from an engine that cannot tell. */
    int n_generated;
    const struct err *error; /* ERROR, with its retry_after_s, tokens and max_tokens */
    /* CALL. A call's pieces join into a JSON object, unless the reply is cut short (FINISH_LENGTH
     * or FINISH_STOP). */
    int call;            /* counts from 0 within the choice, and is below TASK_MAX_CALLS */
    const char *name;    /* in a call's first piece, and NULL in the others */
    const char *call_id; /* beside `name` if another engine gave one; else the dialect draws one */
};

typedef void result_fn(void *context, const struct result *result);

const char *finish_reason_name(enum finish_reason reason);
/* DONE or ERROR. */
bool result_is_last(const struct result *result);
/* A FINISH as REPLACED, LATE or EXCLUDED, which only the web process gives. */
bool result_is_skip(const struct result *result);

struct json *result_to_json(const struct result *result);
/* Hands the result that `json` describes to `receive`, or fails without calling it. */
int result_from_json(const struct json *json, result_fn *receive, void *context, struct err *err);
