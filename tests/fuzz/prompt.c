/* A task, with "family", "context" and the model's "output". A client's own FIM template is taken
 * apart, the prompt is built, and the output is filtered, once whole and once a byte at a time. */
#include "lib/prompt/filter.h"
#include "lib/prompt/take_apart.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/support/toy_tokenizer.h"

#include <limits.h>

static const struct vocabulary *vocabulary_of(const struct fim_family *family)
{
    static const struct vocabulary *vocabulary;
    static const struct fim_family *current;
    if (vocabulary && family == current)
        return vocabulary;
    struct toy_options options = {
        .control = {"<|endoftext|>", "<|im_start|>", "<|im_end|>"},
        .adds_space = family && family->prefix[0] == ' ',
    };
    if (family) {
        const char *markers[] = {family->prefix, family->suffix, family->middle,
                                 family->repository_marker, family->file_marker};
        for (size_t i = 0, count = 3; i < ARRAY_LEN(markers); i++)
            if (markers[i])
                options.control[count++] = markers[i];
    }
    current = family;
    return vocabulary = toy_vocabulary(options);
}

/* Nothing that a file's text spells may become a marker. */
static void check_markers(const struct vocabulary *vocabulary, const struct prompt *prompt)
{
    const struct fim_family *family = vocabulary_family(vocabulary);
    int n_prefixes = 0, n_suffixes = 0;
    for (size_t i = 0; family && i < prompt->tokens.count; i++) {
        struct piece piece = vocabulary_piece(vocabulary, prompt->tokens.ids[i]);
        REQUIRE(!piece.is_end);
        n_prefixes += piece.is_control && str_eq(piece.text, family->prefix);
        n_suffixes += piece.is_control && str_eq(piece.text, family->suffix);
    }
    REQUIRE(!family || (n_prefixes == 1 && n_suffixes == 1));
}

/* The caller frees the text. */
static char *filtered(const struct task *task, const char *output, size_t step)
{
    struct buf text = {0};
    struct filter *filter = filter_new(task, &(struct prompt){.max_tokens = INT_MAX});
    for (size_t at = 0, len = strlen(output); !filter_finished(filter); at += step) {
        if (at < len)
            filter_feed(filter, (struct piece){.text = output + at, .len = MIN(step, len - at)}, 0);
        else
            filter_cut_off(filter);
        const char *released = filter_take(filter);
        require_text(released, strlen(released));
        buf_add_str(&text, released);
    }
    filter_free(filter);
    return buf_detach(&text);
}

static void check_filter(const struct task *task, const char *output)
{
    char *whole = filtered(task, output, strlen(output)), *by_bytes = filtered(task, output, 1);
    if (!str_eq(whole, by_bytes))
        BUG("whole: \"%s\"\nby bytes: \"%s\"", whole, by_bytes);
    for (size_t i = 0; task->kind == TASK_RAW && i < task->n_stops; i++)
        REQUIRE(!*task->stops[i] || !strstr(whole, task->stops[i]));
    REQUIRE(task->kind != TASK_RAW || str_starts_with(output, whole));
    free(whole);
    free(by_bytes);
}

static void check_prompt(const struct vocabulary *vocabulary, const struct task *task, int context)
{
    struct err err = {0};
    struct prompt prompt;
    if (prompt_build(vocabulary, task, context, &prompt, &err) < 0) {
        require_explained(&err);
        return;
    }
    REQUIRE(prompt.tokens.count >= 1 && prompt.max_tokens >= 0);
    REQUIRE(prompt.tokens.count + (size_t)prompt.max_tokens <= (size_t)context);
    if (task->kind == TASK_FILL)
        check_markers(vocabulary, &prompt);
    prompt_release(&prompt);
}

FUZZ_JSON_TARGET(input)
{
    struct task task;
    if (task_from_json(input, &task, &(struct err){0}) < 0)
        return;
    const struct fim_family *family = fim_family_find(json_str(input, "family", NULL));
    take_apart_raw(family, &task);
    if (task.kind == TASK_FILL)
        take_apart_leaked_sections(&task);
    if (task.kind == TASK_FILL || task.kind == TASK_RAW || task.kind == TASK_CHAT) {
        check_prompt(vocabulary_of(family), &task,
                     CLAMP(json_int(input, "context", 256), 16, 4096));
        check_filter(&task, json_str(input, "output", ""));
    }
    task_release(&task);
}
