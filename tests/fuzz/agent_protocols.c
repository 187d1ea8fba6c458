/* The readers of chats, Responses and Messages, and the events that answer the last two. The input
 * is a request's body, with a worker's "results" beside its own fields. */
#include "tests/fuzz/support/fuzz.h"
#include "webgui/dialects/anthropic/anthropic.h"
#include "webgui/dialects/chat.h"
#include "webgui/dialects/responses/responses.h"

typedef int prompt_reader(const struct json *body, struct task *task, struct err *err);

/* What a reader and task_check() accept, a worker must accept too. */
static bool reads(prompt_reader *read, const struct json *body)
{
    struct err err = {0};
    struct task task = task_new(TASK_CHAT), leased;
    bool accepted = read(body, &task, &err) == 0 && task_check(&task, &err) == 0;
    if (accepted) {
        struct json *sent = task_to_json(&task);
        REQUIRE(task_from_json(sent, &leased, &err) == 0);
        REQUIRE(leased.n_messages == task.n_messages && leased.n_tools == task.n_tools);
        task_release(&leased);
        json_free(sent);
    } else {
        require_explained(&err);
    }
    task_release(&task);
    return accepted;
}

static void receive(void *answer, const struct result *result)
{
    answer_add(answer, 0, result);
}

static size_t count_type(const struct json *events, const char *type)
{
    size_t count = 0;
    JSON_EACH (event, events)
        count += str_eq(json_str(event, "type", NULL), type);
    return count;
}

/* Whatever a worker sends, each part is opened once and closed once. */
static void stream(const struct event_protocol *protocol, const struct json *body,
                   const char *opening, const char *closing)
{
    struct answer answer = {.request = body, .id = "id_0"};
    struct json *events = json_new_array();
    answer_add_choices(&answer, 1, false);
    protocol->began(&answer, events);
    JSON_EACH (result, json_get(body, "results")) {
        result_from_json(result, receive, &answer, &(struct err){0});
        events_advance(protocol, &answer, false, events);
    }
    events_advance(protocol, &answer, true, events);
    protocol->ended(&answer, events);
    REQUIRE(count_type(events, opening) == answer.choices->parts.count);
    REQUIRE(count_type(events, closing) == answer.choices->parts.count);
    json_free(anthropic_message(&answer));
    json_free(events);
    answer_release(&answer);
}

FUZZ_JSON_TARGET(body)
{
    reads(chat_read, body);
    if (reads(anthropic_read_prompt, body))
        stream(&anthropic_events, body, "content_block_start", "content_block_stop");
    if (reads(responses_read_prompt, body))
        stream(&responses_events, body, "response.output_item.added", "response.output_item.done");
}
