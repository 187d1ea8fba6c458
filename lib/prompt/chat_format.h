/* How a family of models writes conversations, tools, calls and reasoning. The rows are in
 * families.c. In each of them a NULL string stands for an empty one. */
#pragma once

#include "lib/common/base.h"

#define REASONING_OPENER "<think>"
#define REASONING_CLOSER "</think>"

struct wrap {
    const char *before, *after;
};

enum call_style {
    CALL_AS_OBJECT,  /* one JSON object holds the name and the arguments */
    CALL_AS_NAME,    /* the name, then the arguments as a JSON object */
    CALL_AS_TAGS,    /* the name, then each key and value in tags, with no quotes around a string */
    CALL_AS_LITERAL, /* the name, then an object with bare keys, and strings wrapped as `value` */
};

/* A call is: outer.before, the wrapped name, the arguments, end, outer.after. */
struct call_syntax {
    enum call_style style;
    struct wrap outer, name, key, value;
    const char *end;
    const char *between; /* two calls */
};

enum tool_style {
    TOOL_AS_JSON,
    TOOL_AS_INDENTED_JSON,
    TOOL_AS_TAGS,
    TOOL_AS_TYPESCRIPT,
    TOOL_AS_LITERAL,
};
enum tools_place {
    TOOLS_END_SYSTEM,
    TOOLS_START_SYSTEM,
    TOOLS_BEFORE_SYSTEM,
    TOOLS_AFTER_SYSTEM,
    TOOLS_START_USER,
};

struct tool_list {
    enum tools_place place;
    enum tool_style style;
    struct wrap outer;
    const char *between;
};

/* Which messages lose the white space at their ends. */
enum chat_trim { TRIM_NONE, TRIM_CALLERS, TRIM_ASSISTANT, TRIM_ALL_BUT_RESULTS, TRIM_ALL };

/* Which of the assistant's turns without reasoning say so. */
enum reasoning_gap { GAP_IN_LAST_TURN, GAP_SINCE_QUERY, GAP_IN_EVERY_TURN, GAP_NEVER };

struct reasoning_syntax {
    struct wrap kept; /* around reasoning since the user last spoke; older is left out */
    const char *none; /* NULL if the format has no reasoning */
    enum reasoning_gap gap;
    /* What opens and closes it in a reply, if not the <think> tags. The closer is one token. Such
     * reasoning is written back just as it came. */
    struct wrap marks;
    const char *request; /* starts the system turn, where a model reasons only if asked to */
};

/* For an assistant's turn that is a run of messages, each with a header that says whether it is
 * reasoning, an answer or a call. Each but the last ends with the reasoning's closer. */
struct channel_syntax {
    const char *header_end;
    const char *header_marks; /* every token that a header may hold */
    const char *answer;       /* the header of one */
    const char *aside;        /* the header of text that comes before a call */
    const char *after_calls;  /* ends a turn that has any */
};

/* What the makers advise, for a model whose files do not say. */
struct sampling_advice {
    double temperature, top_p;
    int top_k;
};

#define CHAT_MAX_MARKS 5

struct chat_format {
    const char *name;
    /* A template is of this format if it holds every mark, and no `unless`. Both lists end in
     * NULL. */
    const char *marks[CHAT_MAX_MARKS + 1], *unless[CHAT_MAX_MARKS + 1];
    const char *token; /* that the vocabulary must have; NULL if that is the first mark */

    const char *start, *start_with_tools; /* as strftime() takes them; the second is optional */
    struct wrap system, user, assistant;
    struct wrap results, result; /* around tools' results in a row, and around each */
    struct wrap result_name; /* around its tool's name before a result, in formats that give it */
    /* Around the first system message, in place of the blank line before the tools; or NULL. */
    const struct wrap *system_text;

    /* What surrounds, in the template's source, the system message that stands in for none. */
    struct wrap default_system;
    const char *default_system_text, *default_system_with_tools;
    const char *preface;            /* starts every system message; as strftime() takes it */
    const char *preface_with_tools; /* before that */

    const struct tool_list *tools;
    const struct call_syntax *call;
    const char *before_calls; /* after some text */
    /* A template that holds this prints true, false and null in tags as Python does. */
    const char *python_values_mark;
    struct reasoning_syntax reasoning;
    const struct channel_syntax *channels;  /* NULL for none */
    const struct sampling_advice *sampling; /* may be NULL */

    enum chat_trim trim;
    bool stands_in;      /* for any template with its first mark and no better format */
    bool quotes_results; /* as JSON strings */
    bool tools_replace_default_system;
    bool system_joins_user; /* there are no system turns */
    bool joins_turns;       /* the assistant's messages and tools' results in a row are one turn */
};

/* The formats in turn, then NULL. */
const struct chat_format *chat_format_at(size_t index);
const struct chat_format *chat_format_find(const char *name);
/* The format in which Kennel's own worker gives this template's conversations, tools and reasoning
 * in full, or NULL. No template is NULL or "". */
const struct chat_format *chat_format_of(const char *template);
/* That, or else the plainest format with the same turns, or NULL. */
const struct chat_format *chat_format_near(const char *template);

/* What opens and closes reasoning in a reply. `format` may be NULL. */
static inline struct wrap chat_format_reasoning_marks(const struct chat_format *format)
{
    return format && format->reasoning.marks.before
               ? format->reasoning.marks
               : (struct wrap){REASONING_OPENER, REASONING_CLOSER};
}

/* What ends a tool's name, where no markup does. */
static inline const char *call_name_end(const struct call_syntax *call)
{
    return call->style == CALL_AS_LITERAL ? "{" : "<";
}

/* Whether nothing but its shape tells a call from an answer. */
static inline bool call_syntax_is_bare(const struct call_syntax *call)
{
    return !call->outer.before;
}
