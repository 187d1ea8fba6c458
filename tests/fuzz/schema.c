/* A JSON Schema. A tool's always gives a grammar, a response's gives one or a reason, and
 * every such grammar compiles, and has a way on from each text that it takes. */
#include "lib/prompt/grammar/matcher.h"
#include "lib/prompt/grammar/reply_grammar.h"
#include "tests/fuzz/support/fuzz.h"

static void walk(const struct automaton *automaton, size_t dice)
{
    struct matcher *matcher = matcher_new(automaton);
    for (int step = 0; step < 64 && !matcher_is_whole(matcher); step++) {
        int tries = 0;
        while (!matcher_take(matcher, (struct span){&(char){(char)(dice += 37)}, 1}))
            REQUIRE(++tries < 256);
    }
    matcher_free(matcher);
}

static void check_grammar(const struct task *task, const char *format)
{
    struct buf text = {0};
    struct err err = {0};
    if (reply_grammar_write(task, &(struct reply_form){.call = chat_format_find(format)->call},
                            &text, &err) < 0) {
        REQUIRE(task->n_tools == 0);
        require_explained(&err);
        return;
    }
    require_text(text.data, text.len);
    struct automaton *automaton = automaton_compile(text.data, &err);
    if (!automaton)
        BUG("%s:\n%s", err.message, text.data);
    walk(automaton, text.len);
    automaton_free(automaton);
    buf_release(&text);
}

FUZZ_JSON_TARGET(schema)
{
    struct task task = task_new(TASK_CHAT);
    task_set_response_schema(&task, schema);
    check_grammar(&task, "chatml");
    task_add_tool(&task, "put", NULL, schema);
    task.tool_choice = TOOL_CHOICE_REQUIRED;
    check_grammar(&task, "llama3");
    check_grammar(&task, "qwen3-coder");
    check_grammar(&task, "glm");
    check_grammar(&task, "devstral");
    task_release(&task);
}
