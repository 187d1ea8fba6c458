/* The one internal request: what every dialect translates into, and every worker runs. */
#pragma once

#include "lib/common/json.h"

#define TASK_MAX_CHOICES 16
#define TASK_MAX_STOPS 64
#define TASK_MAX_STOP_BYTES 1024
#define TASK_MAX_INPUTS 2048
#define TASK_MAX_MESSAGES 4096
#define TASK_MAX_SNIPPETS 256
#define TASK_MAX_LOGPROBS 20
#define TASK_MAX_BIASES 1024

enum task_kind {
    TASK_FILL,     /* `fill`: text at a cursor. File text never becomes a control token. */
    TASK_RAW,      /* inputs[0], continued as it stands, with control tokens parsed */
    TASK_CHAT,     /* `messages`, in the model's chat format */
    TASK_EMBED,    /* one vector of unit length for each input */
    TASK_TOKENIZE, /* inputs[0]: text gives tokens, and tokens give text */
    TASK_TEMPLATE, /* the text of the prompt that `messages` make */
    N_TASK_KINDS
};

struct token_bias {
    int32_t token;
    double bias;
};

struct sampling {
    double temperature; /* 0 is greedy */
    double top_p, min_p;
    int top_k; /* 0 is off */
    double repeat_penalty, presence_penalty, frequency_penalty;
    int64_t seed; /* negative draws one; choice i uses seed + i */
    struct token_bias *biases;
    size_t n_biases;
};

/* Text from another file, offered as context. */
struct snippet {
    char *path, *text;
};

/* The text before the cursor is `prefix` and then `typed`. Dialects leave `typed` NULL. The typing
 * layer moves the end of the prefix there, and the prompt puts it after the middle marker. */
struct fill {
    char *prefix, *typed, *suffix;
    /* Brackets and quotes that the editor closed by itself: they stand between the cursor and
     * `suffix`, and stay out of the prompt so that the suffix remains cached. Only the typing layer
     * sets them. May be NULL. */
    char *closers;
    char *path, *repository, *language; /* each may be NULL */
    struct snippet *snippets;           /* the most useful last */
    size_t n_snippets;
    int min_indent;    /* stop before a later line that is indented less; 0 is off */
    int soft_limit_ms; /* this long after the first token, stop at a line's end; 0 is off */
};

struct chat_message {
    char *role; /* "system", "user", "assistant" or "tool" */
    char *content;
};

/* Text, or token ids where `text` is NULL. */
struct task_input {
    char *text;
    int32_t *tokens;
    size_t n_tokens;
};

/* Every pointer is on the heap and belongs to the task; arrays grow by ARRAY_PUSH. */
struct task {
    enum task_kind kind;
    char *user; /* whose cache and whose turn this is */
    /* A LoRA adapter's name and its file's digest (lib/adapter); both NULL for none. */
    char *adapter, *adapter_digest;
    /* TASK_FILL: nothing is generated. This text is taken to follow the cursor, and TEXT results
     * give its tokens' log-probabilities. What the context has no room for is left out. */
    char *reference;

    struct fill fill;
    struct chat_message *messages;
    size_t n_messages;
    struct task_input *inputs;
    size_t n_inputs;

    struct sampling sampling;
    char **stops;
    size_t n_stops;
    int n_choices;
    /* A ceiling, which shrinks to what the context leaves. 0 only fills the cache; -1 is none. */
    int max_tokens;
    int n_logprobs; /* how many alternatives each token lists; -1 asks for no log-probabilities */
    bool echo;      /* TASK_RAW: the reply begins with the prompt */
    bool exact;     /* TASK_FILL: no anchor, no type-through, no healing and no cleaning */
    bool stream;    /* text is wanted as it comes, and not only at the end */
    bool ignore_eos;
    bool background;                 /* nobody waits for it, so it has the lowest priority */
    bool truncate;                   /* TASK_EMBED: cut a long input instead of refusing it */
    bool add_special, parse_special; /* TASK_TOKENIZE */
};

/* One choice, temperature 1, no filter, no penalty, no limit and a drawn seed. */
struct task task_new(enum task_kind kind);
struct task task_copy(const struct task *task);
/* Leaves {0}, which may be released again. */
void task_release(struct task *task);

/* Each copies its strings. */
void task_add_stop(struct task *task, const char *stop);
void task_add_text(struct task *task, const char *text);
void task_add_message(struct task *task, const char *role, const char *content);
void task_add_snippet(struct task *task, const char *path, const char *text);

/* Refuses a task that is past a limit above, or lacks what its kind needs. */
int task_check(const struct task *task, struct err *err);
/* Whether the answer must depend on nothing but the task: `exact`, log-probabilities or echo. */
bool task_is_exact(const struct task *task);

/* The user and the adapter as one string, which the caller frees. Nothing cached for one owner
 * serves another. */
char *task_cache_owner(const struct task *task) NEVER_NULL;

/* Lower goes first. */
enum task_priority { PRIORITY_COMPLETION, PRIORITY_CHAT, PRIORITY_EMBEDDING, N_PRIORITIES };
enum task_priority task_priority(const struct task *task);

struct json *task_to_json(const struct task *task);
/* Checks the task too. On failure *task is left released. */
int task_from_json(const struct json *json, struct task *task, struct err *err);
