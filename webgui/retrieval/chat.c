/* A chat whose messages mention sources. A message's passages follow from its own text and the
 * index, so they are the same in every later turn, and nothing of a chat has to be remembered. */
#include "lib/common/clock.h"
#include "webgui/retrieval/detour.h"
#include "webgui/retrieval/errand.h"
#include "webgui/retrieval/quoting.h"
#include "webgui/retrieval/settings.h"
#include "webgui/typing/typing.h"

/* The latest messages that get passages, and the most that one gets. */
#define MAX_TURNS 16
#define MAX_PASSAGES 8
#define MESSAGE_FRAME_TOKENS 8

struct turn {
    size_t message;
    struct mentions mentions;
    struct json *passages;
};

struct research {
    struct errand errand;
    struct chat *chat;
    struct reach reach;
    struct turn turns[MAX_TURNS]; /* the latest first */
    size_t n_turns;
    int budget_tokens;
};

struct chat {
    struct detour detour;
    struct research *research; /* while it waits */
    int context;
    int64_t began_us;
    char *citations; /* or NULL */
    bool has_called[TASK_MAX_CHOICES];
    bool citing, cancelled;
};

static void chat_free(struct run *run)
{
    struct chat *chat = CONTAINER_OF(run, struct chat, detour.run);
    chat->cancelled = true;
    if (chat->citing)
        return;
    if (chat->research)
        errand_cancel(&chat->research->errand);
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

static void search_turns(struct errand *errand)
{
    struct research *research = CONTAINER_OF(errand, struct research, errand);
    for (struct turn *turn = research->turns; turn < research->turns + research->n_turns; turn++) {
        const struct mentions *mentions = &turn->mentions;
        struct json *found = reach_search(&research->reach, mentions->places, mentions->count,
                                          mentions->question, MAX_PASSAGES);
        turn->passages = quoting_choose(found, research->budget_tokens);
        json_free(found);
    }
}

static void research_free(struct errand *errand)
{
    struct research *research = CONTAINER_OF(errand, struct research, errand);
    for (size_t i = 0; i < research->n_turns; i++) {
        free(research->turns[i].mentions.question);
        json_free(research->turns[i].passages);
    }
    reach_release(&research->reach);
    free(research);
}

static int64_t tokens_in(const char *text)
{
    return passage_estimate_tokens(text ? text : "", text ? strlen(text) : 0);
}

/* What the chat leaves for passages, with a quarter of the context kept for the reply and for the
 * error of the estimate. */
static int room_in(const struct task *task, int context)
{
    int64_t room = context - context / 4;
    for (size_t i = 0; i < task->n_messages; i++) {
        const struct chat_message *message = &task->messages[i];
        room -= tokens_in(message->content) + MESSAGE_FRAME_TOKENS;
        for (size_t call = 0; call < message->n_calls; call++)
            room -= tokens_in(message->calls[call].arguments) + MESSAGE_FRAME_TOKENS;
    }
    for (size_t i = 0; i < task->n_tools; i++)
        room -= tokens_in(task->tools[i].description) + tokens_in(task->tools[i].parameters);
    return (int)MAX(room, 0);
}

/* Passages must not be why a chat is too long: the latest turn's shrink, and the earliest go. */
static void fit_turns(struct research *research, int room)
{
    struct json *latest = quoting_choose(research->turns[0].passages, room);
    json_free(research->turns[0].passages);
    research->turns[0].passages = latest;
    room -= quoting_tokens(latest);
    for (size_t i = 1; i < research->n_turns; i++) {
        if ((room -= quoting_tokens(research->turns[i].passages)) >= 0)
            continue;
        json_free(research->turns[i].passages);
        research->turns[i].passages = NULL;
    }
}

static bool is_from(const struct chat_message *message, const char *role)
{
    return str_eq(message->role, role) && message->content;
}

/* Rewrites the turn's message and the replies to it, and returns whether the coming reply is to it
 * too. Agents add messages of their own after a question, and after each tool's result. */
static bool quote_turn(struct task *task, const struct turn *turn)
{
    struct chat_message *message = &task->messages[turn->message];
    char *quoted = quoting_message(turn->passages, message->content);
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

static void use_passages(struct chat *chat, struct research *research)
{
    struct task *task = &chat->detour.task;
    const struct turn *latest = &research->turns[0];
    fit_turns(research, room_in(task, chat->context));
    for (size_t i = 1; i < research->n_turns; i++)
        quote_turn(task, &research->turns[i]);
    if (!quote_turn(task, latest))
        return;
    chat->detour.retrieval->found = json_copy(latest->passages);
    if (task->response_format == RESPONSE_TEXT && task->max_tokens != 0)
        chat->citations = quoting_citations(latest->passages, &latest->mentions, &research->reach);
}

static void take_turns(struct errand *errand)
{
    struct research *research = CONTAINER_OF(errand, struct research, errand);
    struct chat *chat = research->chat;
    chat->research = NULL;
    chat->detour.retrieval->took_ms = (double)(monotonic_us() - chat->began_us) / 1000;
    if (reach_holds(&research->reach, &chat->detour.caller))
        use_passages(chat, research);
    detour_go_on(&chat->detour, (struct sink){pass_result, chat});
}

static void find_turns(struct research *research, const struct task *task, bool are_implied)
{
    for (size_t i = task->n_messages; i-- > 0 && research->n_turns < MAX_TURNS;) {
        if (!is_from(&task->messages[i], "user"))
            continue;
        struct mentions mentions = (are_implied ? mentions_implied : mentions_in)(
            task->messages[i].content, &research->reach);
        if (mentions.count > 0)
            research->turns[research->n_turns++] = (struct turn){i, mentions, NULL};
    }
}

struct run *chat_retrieve(const struct detour *detour, const struct model *model,
                          struct reach *reach, struct err *err)
{
    struct research *research = xmalloc(sizeof *research);
    *research = (struct research){
        .errand = {.work = search_turns, .done = take_turns, .release = research_free},
        .reach = *reach,
        .budget_tokens = retrieval_chat_budget(model),
    };
    find_turns(research, &detour->task, detour->retrieval->source != NULL);
    if (research->n_turns == 0) {
        struct task task = detour->task;
        research_free(&research->errand);
        return typing_submit(model, &task, detour->sink, err);
    }
    struct chat *chat = research->chat = xmalloc(sizeof *chat);
    *chat = (struct chat){.detour = *detour,
                          .research = research,
                          .context = retrieval_context(model),
                          .began_us = monotonic_us()};
    chat->detour.run.cancel = chat_free;
    errand_start(&research->errand, LANE_SEARCH);
    return &chat->detour.run;
}
