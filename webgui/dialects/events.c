#include "webgui/dialects/events.h"

struct json *events_add(struct json *events, const char *type)
{
    struct json *event = json_push_object(events);
    json_set_str(event, "type", type);
    return event;
}

void events_advance(const struct event_protocol *protocol, struct answer *answer, bool ended,
                    struct json *events)
{
    struct parts *parts = &answer->choices->parts;
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        if (!parts->items[i].announced)
            protocol->opened(answer, i, events);
        if (*part_news(&parts->items[i]))
            protocol->grew(answer, i, events);
        if (ended || i + 1 < parts->count)
            protocol->closed(answer, i, events);
    }
    parts_mark_sent(parts);
}
