/* A chat whose messages mention sources. A message's passages follow from its own text and the
 * index, so they are the same in every later turn, and nothing of a chat has to be remembered. */
#include "webgui/retrieval/chat_text.h"
#include "webgui/retrieval/detour.h"

/* The most that one message gets. */
#define MAX_PASSAGES 8
#define CPU_CHAT_TOKENS 1024
#define GPU_CHAT_TOKENS 4096
#define MESSAGE_FRAME_TOKENS 8

struct chat {
    struct detour detour;
    size_t messages[LOOKUP_MAX_QUERIES]; /* that of each query, the latest first */
    char *citations;                     /* or NULL */
    bool has_called[TASK_MAX_CHOICES];
    bool citing, cancelled;
};

static void chat_free(struct run *run)
{
    struct chat *chat = CONTAINER_OF(run, struct chat, detour.run);
    chat->cancelled = true;
    if (chat->citing)
        return;
    detour_release(&chat->detour);
    free(chat->citations);
    free(chat);
}

/* False if the run was cancelled meanwhile. */
static bool cite(struct chat *chat, int choice)
{
    struct result text = {.type = RESULT_TEXT, .index = choice, .text = chat->citations};
    chat->citing = true;
    chat->detour.sink.receive(chat->detour.sink.context, &text);
    chat->citing = false;
    if (!chat->cancelled)
        return true;
    chat_free(&chat->detour.run);
    return false;
}

static void pass_result(void *context, const struct result *result)
{
    struct chat *chat = context;
    struct sink sink = chat->detour.sink;
    bool *has_called = &chat->has_called[CLAMP(result->index, 0, TASK_MAX_CHOICES - 1)];
    *has_called |= result->type == RESULT_CALL;
    if (result->type == RESULT_FINISH && chat->citations && !*has_called &&
        !cite(chat, result->index))
        return;
    if (result_is_last(result)) {
        chat->detour.onward = NULL;
        chat_free(&chat->detour.run);
    }
    sink.receive(sink.context, result);
}

/* What the chat leaves for passages, with a quarter of the context kept for the reply and for the
 * error of the estimate. */
static int room_in(const struct task *task, int context)
{
    int64_t room = context - context / 4;
    for (size_t i = 0; i < task->n_messages; i++) {
        const struct chat_message *message = &task->messages[i];
        room -= lookup_tokens(NULL, message->content) + MESSAGE_FRAME_TOKENS;
        for (size_t call = 0; call < message->n_calls; call++)
            room -= lookup_tokens(NULL, message->calls[call].arguments) + MESSAGE_FRAME_TOKENS;
    }
    for (size_t i = 0; i < task->n_tools; i++)
        room -= lookup_tokens(task->tools[i].description, task->tools[i].parameters);
    return (int)MAX(room, 0);
}

static bool is_from(const struct chat_message *message, const char *role)
{
    return str_eq(message->role, role) && message->content;
}

/* Rewrites a message and the replies to it, and returns whether the coming reply is to it too.
 * Agents add messages of their own after a question, and after each tool's result. */
static bool quote_in(struct task *task, struct chat_message *message, const struct json *passages)
{
    char *quoted = quoting_message(passages, message->content);
    free(message->content);
    message->content = quoted;
    bool is_answered = false;
    while (++message < task->messages + task->n_messages) {
        if (is_answered && is_from(message, "user"))
            return false;
        if (!is_from(message, "assistant"))
            continue;
        is_answered = message->n_calls == 0;
        quoting_remove_citations(message->content);
    }
    return true;
}

/* Passages must not be why a chat is too long: the latest message's shrink, and the earliest go. */
static void take_found(void *context, struct lookup *lookup)
{
    struct chat *chat = context;
    struct detour *detour = &chat->detour;
    struct task *task = &detour->task;
    int budget = MIN(detour->on_gpu ? GPU_CHAT_TOKENS : CPU_CHAT_TOKENS, detour->context / 4);
    int room = room_in(task, detour->context);
    for (size_t i = 0; i < lookup->n_queries && lookup->found[i]; i++) {
        struct json *passages = quoting_choose(lookup->found[i], i ? budget : MIN(budget, room));
        room -= quoting_tokens(passages);
        bool is_open =
            quote_in(task, &task->messages[chat->messages[i]], room < 0 ? NULL : passages);
        if (i > 0 || !is_open) {
            json_free(passages);
            continue;
        }
        detour->retrieval->found = passages;
        if (task->response_format == RESPONSE_TEXT && task->max_tokens != 0)
            chat->citations = quoting_citations(passages, &lookup->queries[0], &lookup->sources);
    }
    detour->retrieval->took_ms = lookup_elapsed_ms(lookup);
    detour->lookup = NULL;
    detour_go_on(detour, (struct sink){pass_result, chat});
}

struct run *chat_retrieve(struct detour detour, const struct model *model, struct err *err)
{
    struct chat chat = {detour};
    struct lookup *lookup = detour.lookup;
    bool is_latest = true, latest_mentions = false;
    for (size_t i = detour.task.n_messages; i-- > 0 && lookup->n_queries < LOOKUP_MAX_QUERIES;) {
        if (!is_from(&detour.task.messages[i], "user"))
            continue;
        struct query query = mentions_in(detour.task.messages[i].content, &lookup->sources,
                                         detour.retrieval->source != NULL);
        chat.messages[lookup->n_queries] = i;
        if (query.count > 0)
            lookup->queries[lookup->n_queries++] = query;
        latest_mentions |= is_latest && query.count > 0;
        is_latest = false;
    }
    /* An earlier mention must not keep a chat from going on with another model. */
    if (latest_mentions && retrieval_check_model(model, err) < 0) {
        detour_release(&detour);
        return NULL;
    }
    if (lookup->n_queries == 0 || model->bars_sources) {
        lookup_cancel(lookup);
        return typing_submit(model, &detour.task, detour.sink, err);
    }
    chat.detour.run.cancel = chat_free;
    struct chat *waiting = xmemdup(&chat, sizeof chat);
    lookup_search(lookup, MAX_PASSAGES, take_found, waiting);
    return &waiting->detour.run;
}
