#include "webgui/retrieval/snippets.h"

#include "lib/index/passage.h"
#include "lib/prompt/fill.h"
#include "lib/prompt/text.h"

static int tokens_of(const char *path, const char *text)
{
    struct span name = span_of(path), body = span_of(text);
    return passage_estimate_tokens(name.text, name.len) +
           passage_estimate_tokens(body.text, body.len);
}

int snippets_passage_tokens(const struct json *passage)
{
    return tokens_of(json_str(passage, "path", NULL), json_str(passage, "text", NULL));
}

int snippets_room(const struct fill *fill, int context)
{
    int room = (int)fill_snippet_tokens(context);
    /* Tokens are only estimated here, and too many would push the plugin's own snippets out. */
    if (fill->n_snippets > 0)
        room -= room / 5;
    for (size_t i = 0; i < fill->n_snippets && room > 0; i++)
        room -= tokens_of(fill->snippets[i].path, fill->snippets[i].text);
    return room;
}

/* Line by line, since a passage may be an outline, and the plugin's copy may have CRLF. */
static bool holds_every_line(const char *snippet, struct span lines)
{
    struct span text = span_of(snippet);
    while (lines.len > 0) {
        struct span line = span_trim(span_next_line(&lines));
        if (line.len > 0 && span_find(text, line) == text.len)
            return false;
    }
    return true;
}

static bool is_sent(const struct fill *fill, const struct json *passage)
{
    for (size_t i = 0; i < fill->n_snippets; i++)
        if (holds_every_line(fill->snippets[i].text, span_of(json_str(passage, "text", ""))))
            return true;
    return false;
}

static void add_best_last(struct task *task, const struct json *passage)
{
    if (!passage)
        return;
    add_best_last(task, json_next(passage));
    task_add_snippet(task, json_str(passage, "path", ""), json_str(passage, "text", ""));
}

struct json *snippets_add(struct task *task, const struct json *passages, int room)
{
    struct json *added = json_new_array();
    size_t count = task->fill.n_snippets;
    JSON_EACH (passage, passages) {
        int tokens = snippets_passage_tokens(passage);
        if (count >= TASK_MAX_SNIPPETS || tokens > room || is_sent(&task->fill, passage))
            continue;
        json_push(added, json_copy(passage));
        room -= tokens;
        count++;
    }
    add_best_last(task, json_first(added));
    return added;
}
