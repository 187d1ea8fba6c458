#include "inference/text_tasks.h"

/* A list of all a long text's tokens would take more memory than is planned. */
#define TOKENS_A_RESULT 4096

static struct json *describe(const struct lexicon *lexicon, const int32_t *ids, size_t count,
                             bool with_pieces)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < count; i++) {
        if (!with_pieces) {
            json_push(list, json_new_int(ids[i]));
            continue;
        }
        struct piece piece = vocabulary_piece(lexicon->vocabulary, ids[i]);
        struct json *entry = json_push_object(list);
        json_set_int(entry, "id", ids[i]);
        json_set(entry, "piece", json_new_strn(piece.text, piece.len));
    }
    return list;
}

static void send_tokens(const struct lexicon *lexicon, const struct tokens *tokens,
                        bool with_pieces, const char *text, struct lease lease,
                        struct outbox *outbox)
{
    if (tokens->count == 0)
        outbox_add(outbox, lease, (struct result){RESULT_TOKENS, .text = text}, false);
    for (size_t at = 0; at < tokens->count; at += TOKENS_A_RESULT) {
        if (at > 0)
            worker_client_drain(outbox->client);
        struct json *list = describe(lexicon, tokens->ids + at,
                                     MIN(tokens->count - at, TOKENS_A_RESULT), with_pieces);
        outbox_add(outbox, lease, (struct result){RESULT_TOKENS, .text = text, .tokens = list},
                   false);
        json_free(list);
    }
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
                       "the text has %zu bytes, and at most %d are tokenized at once" REMEDY
                       "send it in "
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
        struct task_usage usage = {.prompt_tokens = count};
        outbox_add(outbox, lease, (struct result){RESULT_ACCEPTED, .usage = usage}, false);
        send_tokens(lexicon, &tokens, task->with_pieces, buf_str(&text), lease, outbox);
        outbox_add(outbox, lease, (struct result){RESULT_DONE, .usage = usage}, true);
    }
    free(tokens.ids);
    buf_release(&text);
    return rc;
}
