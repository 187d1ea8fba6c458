#include "inference/text_tasks.h"

/* Printed entry by entry, since a long text's list would take more memory than is planned. */
static struct json *describe(const struct lexicon *lexicon, const struct tokens *tokens)
{
    struct buf text = {0};
    buf_add_char(&text, '[');
    for (size_t i = 0; i < tokens->count; i++) {
        struct piece piece = vocabulary_piece(lexicon->vocabulary, tokens->ids[i]);
        struct json *entry = json_new_object();
        json_set_int(entry, "id", tokens->ids[i]);
        json_set(entry, "piece", json_new_strn(piece.text, piece.len));
        buf_add_str(&text, i ? "," : "");
        json_print(&text, entry);
        json_free(entry);
    }
    buf_add_char(&text, ']');
    struct json *list = json_new_printed(buf_str(&text));
    buf_release(&text);
    return list;
}

static int translate(struct lexicon *lexicon, const struct task *task, struct tokens *tokens,
                     struct buf *text, struct err *err)
{
    if (task->kind == TASK_TEMPLATE)
        return prompt_chat_text(lexicon->vocabulary, task, text, err);
    const struct task_input *input = &task->inputs[0];
    if (!input->text) {
        lexicon_decode(lexicon, input->tokens, input->n_tokens, text);
        return 0;
    }
    size_t len = strlen(input->text);
    if (len > TOKENIZE_MAX_BYTES)
        return fail_as(err, ERR_TOO_LARGE,
                       "the text has %zu bytes, and at most %d are tokenized at once; send it in "
                       "parts",
                       len, (int)TOKENIZE_MAX_BYTES);
    lexicon_encode(lexicon, input->text, len, task->add_special, task->parse_special, tokens);
    return 0;
}

int text_task_answer(struct lexicon *lexicon, const struct task *task, struct lease lease,
                     struct outbox *outbox, struct err *err)
{
    struct tokens tokens = {0};
    struct buf text = {0};
    int rc = translate(lexicon, task, &tokens, &text, err);
    int count = (int)tokens.count;
    if (rc == 0 && task->kind == TASK_TEMPLATE) {
        count = prompt_chat_count(lexicon->vocabulary, task, err);
        rc = count < 0 ? -1 : 0;
    }
    if (rc == 0) {
        struct json *list = describe(lexicon, &tokens);
        struct task_usage usage = {.prompt_tokens = count};
        struct result answer = {RESULT_TOKENS, .text = buf_str(&text), .tokens = list};
        outbox_add(outbox, lease, (struct result){RESULT_ACCEPTED, .usage = usage}, false);
        outbox_add(outbox, lease, answer, false);
        outbox_add(outbox, lease, (struct result){RESULT_DONE, .usage = usage}, true);
        json_free(list);
    }
    free(tokens.ids);
    buf_release(&text);
    return rc;
}
