#include "webgui/typing/type_through.h"

/* Plugins that mean "the likeliest" send 0, 0.01 or 0.1. */
#define NEARLY_GREEDY 0.1

bool type_through_is_repeatable(const struct task *task)
{
    return task->sampling.temperature <= NEARLY_GREEDY || task->sampling.seed >= 0;
}

struct note *type_through_note(struct digest owner, struct digest settings, const struct task *task)
{
    if (task->n_choices != 1)
        return NULL;
    struct note *note =
        note_new(owner, settings, span_of(task->fill.prefix), span_of(task->fill.suffix));
    note->min_indent = task->fill.min_indent;
    return note;
}

/* Whether the rest is as good an answer as the model would give now. */
static bool rest_will_do(const struct note *note, const struct task *task, struct span rest)
{
    size_t n_typed = strlen(note->answer.text) - rest.len;
    if (n_typed <= note->last_typed && !type_through_is_repeatable(task))
        return false;
    if (task->fill.min_indent != note->min_indent && (n_typed == 0 || span_holds(rest, "\n")))
        return false;
    if (n_typed == 0)
        return true;
    /* What a limit cut short is no longer worth much once half of it is used up. */
    return !span_is_blank(rest) && (note->answer.reason != FINISH_LENGTH || rest.len >= n_typed);
}

static bool find_rest(const struct note *note, const struct task *task, struct span *rest)
{
    struct span text = span_of(note->answer.text), typed;
    if (!window_same_suffix(span_of(note->after), span_of(task->fill.suffix)) ||
        !window_continues(span_of(note->before), note->window, span_of(task->fill.prefix),
                          &typed) ||
        !span_starts_with(text, typed))
        return false;
    *rest = span_from(text, typed.len);
    return true;
}

/* No model ran, so nothing took time, and the tokens are the rest's share of the whole's. */
static struct task_usage usage_of(const struct suggestion *whole, struct span rest)
{
    size_t len = strlen(whole->text), n_tokens = whole->usage.completion_tokens;
    return (struct task_usage){
        .prompt_tokens = whole->usage.prompt_tokens,
        .cached_tokens = whole->usage.prompt_tokens,
        .completion_tokens = len > 0 ? (n_tokens * rest.len + len - 1) / len : n_tokens,
        .truncated = whole->usage.truncated,
    };
}

bool type_through_recall(struct memory *suggestions, struct digest owner, struct digest settings,
                         const struct task *task, int64_t now_ms, struct suggestion *rest)
{
    for (struct note *note = NULL; (note = memory_next(suggestions, note, owner, settings));) {
        struct span text;
        if (!find_rest(note, task, &text))
            continue;
        if (!rest_will_do(note, task, text)) {
            if (type_through_is_repeatable(task))
                continue;
            return false; /* an older suggestion may be one that the user has turned down */
        }
        note->last_typed = strlen(note->answer.text) - text.len;
        memory_touch(suggestions, note, now_ms);
        *rest = (struct suggestion){span_copy(text), xstrdup(note->answer.stop),
                                    note->answer.reason, usage_of(&note->answer, text)};
        return true;
    }
    return false;
}
