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
#define TASK_MAX_TOOLS 1024
#define TASK_MAX_TOOL_NAME_BYTES 256
#define TASK_MAX_TOOL_BYTES (4 * 1024 * 1024) /* all descriptions and schemas together */
#define TASK_MAX_SCHEMA_BYTES (1024 * 1024)   /* the response's schema */
#define TASK_MAX_CALLS 256                    /* in one message, and in one choice of a reply */

enum task_kind {
    TASK_FILL,     /* `fill`: text at a cursor. File text never becomes a control token. */
    TASK_RAW,      /* inputs[0], continued as it stands, with control tokens parsed */
    TASK_CHAT,     /* `messages`, in the model's chat format */
    TASK_EMBED,    /* one vector of unit length for each input */
    TASK_TOKENIZE, /* inputs[0]: text gives tokens, and tokens give text */
    TASK_TEMPLATE, /* the text of a chat's prompt; DONE's usage has its prompt_tokens */
    N_TASK_KINDS
};

struct token_bias {
    int32_t token;
    double bias;
};

/* The settings that a model may have defaults for. */
enum sampling_setting {
    SAMPLING_TEMPERATURE = 1,
    SAMPLING_TOP_P = 2,
    SAMPLING_MIN_P = 4,
    SAMPLING_TOP_K = 8,
    SAMPLING_REPEAT_PENALTY = 16,
    SAMPLING_PRESENCE_PENALTY = 32,
    SAMPLING_FREQUENCY_PENALTY = 64,
    SAMPLING_ALL = 127
};

struct sampling {
    /* Those that a chat's request left to the model, which hold task_new()'s values meanwhile. */
    int unset;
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

struct tool_call {
    char *id; /* the client's; may be NULL */
    char *name;
    char *arguments; /* JSON text, an object unless the client sent something else */
};

struct chat_message {
    char *role; /* "system", "user", "assistant" or "tool" */
    char *content;
    char *reasoning;         /* assistant: may be NULL */
    struct tool_call *calls; /* assistant */
    size_t n_calls;
    char *tool_call_id; /* tool: the call that this answers; may be NULL */
};

struct tool {
    char *name;
    char *description; /* may be NULL */
    char *parameters;  /* a JSON Schema as JSON text, its keys in the client's order; may be NULL */
};

enum tool_choice {
    TOOL_CHOICE_AUTO,
    TOOL_CHOICE_NONE, /* the prompt lists the tools, and the reply is never read as a call */
    TOOL_CHOICE_REQUIRED,
    TOOL_CHOICE_NAMED, /* exactly one call, of `chosen_tool` */
    N_TOOL_CHOICES
};

enum response_format {
    RESPONSE_TEXT,
    RESPONSE_JSON,   /* any JSON object */
    RESPONSE_SCHEMA, /* JSON that `response_schema` accepts */
    N_RESPONSE_FORMATS
};

/* Whether a model that can reason does so before it answers. Others ignore this. */
enum reasoning_mode { REASONING_DEFAULT, REASONING_ON, REASONING_OFF, N_REASONING_MODES };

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
    /* TASK_EMBED, for a reranker: each vector is one number, the logit that its input answers this.
     */
    char *query;

    struct fill fill;
    struct chat_message *messages;
    size_t n_messages;
    struct task_input *inputs;
    size_t n_inputs;

    /* TASK_CHAT and TASK_TEMPLATE, and the response format TASK_RAW too. Zero is each default. */
    struct tool *tools;
    size_t n_tools;
    enum tool_choice tool_choice;
    char *chosen_tool;
    bool single_call; /* no parallel calls: the reply ends after its first */
    enum response_format response_format;
    char *response_schema; /* JSON text */
    enum reasoning_mode reasoning;
    /* The last message is the assistant's, has no calls, and is unfinished. The reply goes on from
     * its content, and does not repeat it. Never with a response format or a forced call. */
    bool continues;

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
    bool background; /* nobody waits for it, so it has the lowest priority */
    bool truncate;   /* TASK_EMBED: cut a long input instead of refusing it */
    bool add_special, parse_special, with_pieces; /* TASK_TOKENIZE */
};

/* One choice, temperature 1, no filter, no penalty, no limit and a drawn seed. */
struct task task_new(enum task_kind kind);
struct task task_copy(const struct task *task);
/* Leaves {0}, which may be released again. */
void task_release(struct task *task);

/* Each copies its strings. */
void task_add_stop(struct task *task, const char *stop);
void task_add_text(struct task *task, const char *text);
/* The result lasts until the next message is added. Its other strings are set by str_assign(). */
struct chat_message *task_add_message(struct task *task, const char *role, const char *content);
void chat_message_add_call(struct chat_message *message, const char *id, const char *name,
                           const char *arguments);
/* `description` and `parameters` may be NULL. */
void task_add_tool(struct task *task, const char *name, const char *description,
                   const struct json *parameters);
/* Sets RESPONSE_SCHEMA too. */
void task_set_response_schema(struct task *task, const struct json *schema);
void task_add_snippet(struct task *task, const char *path, const char *text);

/* Gives each unset setting its value in `defaults`, unless it is unset there too. */
void sampling_apply_defaults(struct sampling *sampling, const struct sampling *defaults);

/* Whether the last message is one that `continues` could apply to. */
bool task_ends_with_assistant(const struct task *task);
/* Whether the reply may hold tool calls. */
bool task_may_call(const struct task *task);
/* The first tool of that name, or NULL. */
const struct tool *task_find_tool(const struct task *task, const char *name);

/* Refuses a task that is past a limit above, lacks what its kind needs, or chooses a tool that it
 * does not offer. */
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
