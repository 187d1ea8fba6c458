/* A JSON Schema. A tool's always gives a grammar, a response's gives one or a reason, and the
 * engine reads every such grammar. */
#include "lib/prompt/grammar/reply_grammar.h"
#include "tests/fuzz/support/fuzz.h"

#include <llama.h>

static void check_grammar(const struct task *task, enum chat_format format)
{
    struct buf text = {0};
    struct err err = {0};
    if (reply_grammar_write(task, &(struct reply_form){.format = format}, &text, &err) < 0) {
        REQUIRE(task->n_tools == 0);
        require_explained(&err);
        return;
    }
    require_text(text.data, text.len);
    struct llama_sampler *grammar = llama_sampler_init_grammar(NULL, text.data, "root");
    if (!grammar)
        BUG("the engine refuses:\n%s", text.data);
    llama_sampler_free(grammar);
    buf_release(&text);
}

FUZZ_JSON_TARGET(schema)
{
    struct task task = task_new(TASK_CHAT);
    task_set_response_schema(&task, schema);
    check_grammar(&task, CHAT_FORMAT_CHATML);
    task_add_tool(&task, "put", NULL, schema);
    task.tool_choice = TOOL_CHOICE_REQUIRED;
    check_grammar(&task, CHAT_FORMAT_LLAMA3);
    check_grammar(&task, CHAT_FORMAT_QWEN3_CODER);
    task_release(&task);
}
