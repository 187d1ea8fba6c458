#include "inference/upstream/calls.h"

#include "lib/worker/task.h"

struct streamed_call {
    int64_t index; /* the server's, or -1 */
    char *id, *name;
    struct buf unsent;
    bool announced;
    /* Enough of JSON to tell where the arguments end. */
    size_t depth;
    bool begun, in_string, escaped;
};

static void add_arguments(struct streamed_call *call, const char *text)
{
    buf_add_str(&call->unsent, text);
    for (; *text; text++) {
        if (call->escaped || call->in_string) {
            call->in_string = call->escaped || *text != '"';
            call->escaped = !call->escaped && *text == '\\';
            continue;
        }
        call->begun |= !strchr(" \t\r\n", *text);
        call->in_string = *text == '"';
        call->depth += *text == '{';
        call->depth -= *text == '}' && call->depth > 0;
    }
}

static bool is_whole(const struct streamed_call *call)
{
    return call->begun && call->depth == 0 && !call->in_string;
}

/* Some servers number no call, and some number each one 0, so a new id means a new call too. */
static struct streamed_call *call_meant(const struct streamed_calls *calls, int64_t index,
                                        const char *id, const char *name)
{
    for (size_t i = calls->count; i-- > 0;) {
        struct streamed_call *call = &calls->items[i];
        if (call->index != index)
            continue;
        bool is_another = !str_empty(name) && call->name &&
                          (str_empty(id) ? is_whole(call) && index < 0 : !str_eq(id, call->id));
        return is_another ? NULL : call;
    }
    return NULL;
}

static void send_unsent(struct streamed_calls *calls, const struct choice_sink *sink)
{
    struct streamed_call *call = &calls->items[calls->n_closed];
    if (call->announced && !call->unsent.len)
        return;
    struct result piece = {RESULT_CALL,
                           .index = sink->index,
                           .call = (int)calls->n_closed,
                           .text = buf_str(&call->unsent),
                           .name = call->announced ? NULL : call->name,
                           .call_id = call->announced ? NULL : call->id};
    sink->receive(sink->context, &piece);
    call->announced = true;
    buf_truncate(&call->unsent, 0);
}

/* A later call waits until the one before it is whole. */
static void send_in_order(struct streamed_calls *calls, bool at_end, const struct choice_sink *sink)
{
    for (; calls->n_closed < calls->count; calls->n_closed++) {
        struct streamed_call *call = &calls->items[calls->n_closed];
        if (!call->name)
            return;
        if (at_end && !call->begun)
            add_arguments(call, "{}");
        send_unsent(calls, sink);
        if (!at_end && (!is_whole(call) || calls->n_closed + 1 == calls->count))
            return;
    }
}

int streamed_calls_add(struct streamed_calls *calls, const struct json *piece,
                       const struct choice_sink *sink, struct err *err)
{
    const struct json *function = json_get(piece, "function");
    const struct json *arguments = json_get(function, "arguments");
    const char *id = json_str(piece, "id", NULL), *name = json_str(function, "name", NULL);
    int64_t index = json_int(piece, "index", -1);
    struct streamed_call *call = call_meant(calls, index, id, name);
    if ((!call && calls->count == TASK_MAX_CALLS) || calls->bytes > CALLS_MAX_BYTES ||
        (name && strlen(name) > TASK_MAX_TOOL_NAME_BYTES) ||
        (id && strlen(id) > TASK_MAX_TOOL_NAME_BYTES))
        return fail_as(err, ERR_UPSTREAM, "it has more than %d tool calls, or one that is too long",
                       TASK_MAX_CALLS);
    if (!call)
        (call = ARRAY_PUSH(calls->items, calls->count))->index = index;
    if (!call->id && !str_empty(id))
        call->id = xstrdup(id);
    if (!call->name && !str_empty(name))
        call->name = xstrdup(name);

    struct buf text = {0};
    if (json_type(arguments) == JSON_OBJECT)
        json_print(&text, arguments);
    else
        buf_add_str(&text, json_as_str(arguments, ""));
    calls->bytes += text.len;
    add_arguments(call, buf_str(&text));
    buf_release(&text);
    send_in_order(calls, false, sink);
    return 0;
}

int streamed_calls_end(struct streamed_calls *calls, const struct choice_sink *sink,
                       struct err *err)
{
    send_in_order(calls, true, sink);
    return calls->n_closed == calls->count
               ? 0
               : fail_as(err, ERR_UPSTREAM, "it has a tool call with no name");
}

void streamed_calls_release(struct streamed_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        free(calls->items[i].id);
        free(calls->items[i].name);
        buf_release(&calls->items[i].unsent);
    }
    free(calls->items);
    *calls = (struct streamed_calls){0};
}
