/* A chat whose messages mention sources, or follow up on one that did. A message's passages follow
 * from the user's messages so far and the index, so they are the same in every later turn, and
 * nothing of a chat has to be remembered. */
#include "webgui/retrieval/chat_text.h"
#include "webgui/retrieval/detour.h"

/* The most that one message gets. */
#define MAX_PASSAGES 8
#define CPU_CHAT_TOKENS 1024
#define GPU_CHAT_TOKENS 4096
#define MESSAGE_FRAME_TOKENS 8

struct chat {
    struct detour detour;
    size_t messages[LOOKUP_MAX_QUERIES]; /* that of each query, the earliest first */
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

/* Rewrites a message, and returns whether the coming reply is to it.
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
    }
    return true;
}

/* Passages must not be why a chat is too long: the latest message's shrink, and the earliest go. */
static void choose_passages(const struct detour *detour, const struct lookup *lookup,
                            struct json **chosen)
{
    int budget = MIN(detour->on_gpu ? GPU_CHAT_TOKENS : CPU_CHAT_TOKENS, detour->context / 4);
    int room = room_in(&detour->task, detour->context);
    for (size_t i = lookup->n_queries; i-- > 0 && room >= 0;) {
        bool is_latest = i + 1 == lookup->n_queries;
        struct json *passages =
            quoting_choose(lookup->found[i], is_latest ? MIN(budget, room) : budget);
        if ((room -= quoting_tokens(passages)) >= 0)
            chosen[i] = passages;
        else
            json_free(passages);
    }
}

/* A passage that an earlier message has is cited again, but not quoted again. */
static void take_found(void *context, struct lookup *lookup)
{
    struct chat *chat = context;
    struct detour *detour = &chat->detour;
    struct task *task = &detour->task;
    struct json *chosen[LOOKUP_MAX_QUERIES] = {0}, *quoted = json_new_array();
    choose_passages(detour, lookup, chosen);
    for (size_t i = 0; i < lookup->n_queries; i++) {
        struct json *fresh = quoting_take_new(chosen[i], quoted);
        bool is_open = quote_in(task, &task->messages[chat->messages[i]], fresh);
        json_free(fresh);
        if (i + 1 < lookup->n_queries || !is_open || !lookup->found[i]) {
            json_free(chosen[i]);
            continue;
        }
        detour->retrieval->found = chosen[i];
        if (task->response_format == RESPONSE_TEXT && task->max_tokens != 0)
            chat->citations = quoting_citations(chosen[i], &lookup->queries[i], &lookup->sources);
    }
    json_free(quoted);
    detour->retrieval->took_ms = lookup_elapsed_ms(lookup);
    detour->lookup = NULL;
    detour_go_on(detour, (struct sink){pass_result, chat});
}

/* Only the latest are kept. */
static void add_query(struct chat *chat, struct query query, size_t message)
{
    struct lookup *lookup = chat->detour.lookup;
    if (lookup->n_queries == LOOKUP_MAX_QUERIES) {
        free(lookup->queries[0].text);
        free(lookup->queries[0].earlier);
        lookup->n_queries--;
        memmove(lookup->queries, lookup->queries + 1, lookup->n_queries * sizeof query);
        memmove(chat->messages, chat->messages + 1, lookup->n_queries * sizeof message);
    }
    chat->messages[lookup->n_queries] = message;
    lookup->queries[lookup->n_queries++] = query;
}

/* Returns whether the user's last message names a source. A follow-up comes after a reply that
 * called no tool, which tells it from what an agent adds by itself. */
static bool add_queries(struct chat *chat)
{
    struct lookup *lookup = chat->detour.lookup;
    const struct task *task = &chat->detour.task;
    bool is_implied = chat->detour.retrieval->source, is_answered = false, mentions = false;
    for (size_t i = 0; i < task->n_messages; i++) {
        struct chat_message *message = &task->messages[i];
        if (str_eq(message->role, "assistant"))
            is_answered = message->n_calls == 0;
        /* Even where its question is too early to have passages now. */
        if (is_from(message, "assistant") && lookup->n_queries > 0)
            quoting_remove_citations(message->content);
        if (!is_from(message, "user"))
            continue;
        struct query query = mentions_in(message->content, &lookup->sources, is_implied);
        mentions = query.count > 0;
        if (is_answered && lookup->n_queries > 0 && (is_implied || !mentions)) {
            if (!mentions)
                query = mentions_in(message->content, &lookup->sources, true);
            query_follow(&query, &lookup->queries[lookup->n_queries - 1]);
        }
        if (query.count > 0)
            add_query(chat, query, i);
        is_answered = false;
    }
    return mentions;
}

struct run *chat_retrieve(struct detour detour, const struct model *model, struct err *err)
{
    struct chat chat = {detour};
    struct lookup *lookup = detour.lookup;
    bool latest_mentions = add_queries(&chat);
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
