#include "webgui/retrieval/quoting.h"

#include <inttypes.h>

#include "lib/prompt/text.h"
#include "webgui/retrieval/snippets.h"

#define OPENING "These passages of our code may help with the message below them.\n\n"
#define CITATIONS "\n\nSources:\n"
/* For a passage's source, line numbers and fences. */
#define FRAME_TOKENS 16

static int tokens_of(const struct json *passage)
{
    return snippets_passage_tokens(passage) + FRAME_TOKENS;
}

int quoting_tokens(const struct json *passages)
{
    int tokens = json_first(passages) ? FRAME_TOKENS : 0;
    JSON_EACH (passage, passages)
        tokens += tokens_of(passage);
    return tokens;
}

/* Its first lines, or NULL where not one fits. */
static struct json *cut_to_fit(const struct json *passage, int budget_tokens)
{
    struct json *cut = json_copy(passage);
    struct span text = span_of(json_str(passage, "text", ""));
    int64_t first = json_int(passage, "first_line", 1), last = json_int(passage, "last_line", 1);
    while (tokens_of(cut) > budget_tokens && text.len > 0) {
        text.len--;
        text.len -= span_last_line(text).len;
        json_set(cut, "text", json_new_strn(text.text, text.len));
        last--;
    }
    json_set_int(cut, "last_line", MAX(first, last));
    if (text.len > 0)
        return cut;
    json_free(cut);
    return NULL;
}

struct json *quoting_choose(const struct json *passages, int budget_tokens)
{
    struct json *chosen = json_new_array();
    budget_tokens -= FRAME_TOKENS;
    JSON_EACH (passage, passages) {
        bool is_best = passage == json_first(passages);
        struct json *taken = is_best ? cut_to_fit(passage, budget_tokens)
                             : tokens_of(passage) <= budget_tokens ? json_copy(passage)
                                                                   : NULL;
        if (taken)
            budget_tokens -= tokens_of(json_push(chosen, taken));
    }
    return chosen;
}

/* "shop: `cart/total.py:10-24`", on one line whatever the path holds. */
static void add_place(struct buf *out, const struct json *passage)
{
    buf_printf(out, "%s: `", json_str(passage, "source", ""));
    for (const char *at = json_str(passage, "path", ""); *at; at++)
        buf_add_char(out, (char)((unsigned char)*at < ' ' || *at == '`' ? '?' : *at));
    buf_printf(out, ":%" PRId64 "-%" PRId64 "`", json_int(passage, "first_line", 0),
               json_int(passage, "last_line", 0));
}

static void add_fenced(struct buf *out, const char *text)
{
    size_t longest = 2;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    char *fence = memset(xcalloc(longest + 2, 1), '`', longest + 1);
    buf_printf(out, "\n%s\n%s%s%s\n\n", fence, text, str_ends_with(text, "\n") ? "" : "\n", fence);
    free(fence);
}

char *quoting_message(const struct json *passages, const char *message)
{
    struct buf out = {0};
    buf_add_str(&out, json_first(passages) ? OPENING : "");
    JSON_EACH (passage, passages) {
        add_place(&out, passage);
        add_fenced(&out, json_str(passage, "text", ""));
    }
    buf_add_str(&out, message);
    return buf_detach(&out);
}

static bool has_passage_of(const struct json *passages, const char *source)
{
    JSON_EACH (passage, passages)
        if (str_eq(json_str(passage, "source", NULL), source))
            return true;
    return false;
}

char *quoting_citations(const struct json *passages, const struct mentions *mentions,
                        const struct reach *reach)
{
    struct buf out = {0};
    buf_add_str(&out, CITATIONS);
    JSON_EACH (passage, passages) {
        buf_add_str(&out, "- ");
        add_place(&out, passage);
        buf_add_char(&out, '\n');
    }
    for (size_t i = 0; i < mentions->count; i++) {
        const struct reached_source *source = &reach->sources[mentions->places[i]];
        if (!has_passage_of(passages, source->name))
            buf_printf(&out, "- %s: %s\n", source->name,
                       source->version ? "no passage was used" : "not indexed yet");
    }
    buf_truncate(&out, out.len - 1);
    return buf_detach(&out);
}

/* "- NAME: ...", where a name has no space. */
static bool is_citation(struct span line)
{
    struct span name = span_from(span_head(line, span_find(line, span_of(": "))), 2);
    return span_starts_with(line, span_of("- ")) && name.len + 2 < line.len &&
           !span_holds(name, " ");
}

void quoting_remove_citations(char *reply)
{
    char *start = NULL;
    for (char *at = reply; (at = strstr(at, CITATIONS)); at++)
        start = at;
    if (!start)
        return;
    for (struct span rest = span_trim(span_of(start + strlen(CITATIONS))); rest.len > 0;)
        if (!is_citation(span_next_line(&rest)))
            return;
    *start = '\0';
}
