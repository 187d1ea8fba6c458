#include "webgui/retrieval/chat_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "lib/prompt/text.h"

/* Only so many words that start with @ are looked up, and so much text is searched for. */
#define MAX_CANDIDATES 256
#define MAX_QUESTION_BYTES 4096
#define MAX_EARLIER_BYTES 1024
#define MAX_NAME_BYTES 128

#define OPENING "These passages of our code may help with the message below them.\n\n"
#define CITATIONS "\n\nSources:\n"
/* For a passage's source, line numbers and fences. */
#define FRAME_TOKENS 16

struct reader {
    const struct source_set *sources;
    struct query found;
    struct buf above, below; /* the text before the first mention's line, and from there on */
    int n_candidates;
    char fence; /* the character of the code fence that is open, or 0 */
};

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || (byte && strchr("._-", byte));
}

/* Whether the text after a name makes it a call, a package, an address or a longer word. */
static bool runs_on(struct span after)
{
    if (after.len == 0)
        return false;
    unsigned char next = (unsigned char)after.text[0];
    /* These bytes lead letters with accents, Greek and Cyrillic; quotes and dashes have others. */
    return strchr("(/@={", next) || (next >= 0xC3 && next <= 0xD5);
}

static bool starts_declaration(struct span text)
{
    static const char *const starts[] = {
        "@",      "def ",      "class ",     "async ",   "function ", "export ",    "fun ",
        "func ",  "public ",   "protected ", "private ", "static ",   "interface ", "abstract ",
        "final ", "override ", "val ",       "var ",     "void ",     "struct ",    "enum "};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (span_starts_with(text, span_of(starts[i])))
            return true;
    return false;
}

/* A lone @word that is indented, or stands above a declaration, is code that has no fence. */
static bool is_decorator(struct span line, struct span below)
{
    struct span word = span_trim(line);
    if (word.len == 0 || word.text[0] != '@')
        return false;
    for (size_t i = 1; i < word.len; i++)
        if (!is_name_byte(word.text[i]))
            return false;
    return span_indent(line) > 1 || starts_declaration(span_trim(span_first_line(below)));
}

static void add_mention(struct query *found, size_t place)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->places[i] == place)
            return;
    if (found->count < QUERY_MAX_SOURCES)
        found->places[found->count++] = place;
}

/* The place of the source that is called so, in any case; or -1. */
static int find_source(const struct source_set *sources, const char *name, size_t len)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strncasecmp(sources->items[i].name, name, len) == 0 && !sources->items[i].name[len])
            return (int)i;
    return -1;
}

/* `text` follows an @. Gives the length of the source's name that it starts with, or 0. */
static size_t take_name(struct reader *reader, struct span text)
{
    size_t len = 0;
    while (len < text.len && is_name_byte(text.text[len]))
        len++;
    if (len == 0 || runs_on(span_from(text, len)) || ++reader->n_candidates > MAX_CANDIDATES)
        return 0;
    int place = find_source(reader->sources, text.text, len);
    /* A sentence may end after it. */
    while (place < 0 && len > 1 && len < MAX_NAME_BYTES && strchr(".-", text.text[len - 1]))
        place = find_source(reader->sources, text.text, --len);
    if (place < 0)
        return 0;
    add_mention(&reader->found, (size_t)place);
    return len;
}

static bool may_precede(char byte)
{
    return isspace((unsigned char)byte) || strchr("([,;:!?*\"'", byte);
}

static void keep(struct reader *reader, struct span text)
{
    struct buf *out = reader->found.count ? &reader->below : &reader->above;
    if (out->len < MAX_QUESTION_BYTES)
        buf_add(out, text.text, span_char_start(text, MAX_QUESTION_BYTES - out->len));
}

static void read_prose(struct reader *reader, struct span line)
{
    size_t n_kept = 0;
    bool in_code = false;
    for (size_t at = 0; at < line.len; at++) {
        if (line.text[at] == '`' && (at == 0 || line.text[at - 1] != '`'))
            in_code = !in_code;
        if (line.text[at] != '@' || in_code || (at > 0 && !may_precede(line.text[at - 1])))
            continue;
        size_t len = take_name(reader, span_from(line, at + 1));
        if (len == 0)
            continue;
        keep(reader, span_from(span_head(line, at), n_kept));
        n_kept = at + 1 + len;
    }
    keep(reader, span_from(line, n_kept));
}

/* Whether the line opens or closes a fence, or lies inside one. */
static bool is_fenced(struct reader *reader, struct span line)
{
    struct span text = span_trim(line);
    bool is_mark =
        (span_starts_with(text, span_of("```")) && !span_holds(span_from(text, 8), "```")) ||
        span_starts_with(text, span_of("~~~"));
    if (is_mark && (!reader->fence || reader->fence == text.text[0])) {
        reader->fence = (char)(reader->fence ? 0 : text.text[0]);
        return true;
    }
    return reader->fence != 0;
}

struct query mentions_in(const char *message, const struct source_set *sources, bool is_implied)
{
    if (!is_implied && (!message || !strchr(message, '@')))
        return (struct query){0};
    struct reader reader = {.sources = sources, .found.count = is_implied};
    for (struct span rest = span_of(message); rest.len > 0;) {
        struct span line = span_next_line(&rest);
        if (is_fenced(&reader, line) || is_decorator(line, rest))
            keep(&reader, line);
        else
            read_prose(&reader, line);
        keep(&reader, span_of("\n"));
    }
    if (reader.found.count > 0)
        reader.found.text = xasprintf("%s%s", buf_str(&reader.below), buf_str(&reader.above));
    buf_release(&reader.above);
    buf_release(&reader.below);
    return reader.found;
}

void query_follow(struct query *query, const struct query *before)
{
    char *both = xasprintf("%s%s", before->text, span_of(before->earlier).text);
    both[span_char_start(span_of(both), MAX_EARLIER_BYTES)] = '\0';
    query->earlier = both;
    memcpy(query->places, before->places, sizeof query->places);
    query->count = before->count;
}

static int tokens_of(const struct json *passage)
{
    return lookup_tokens(json_str(passage, "path", NULL), json_str(passage, "text", NULL)) +
           FRAME_TOKENS;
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

/* "shop: `cart/total.py:10-24`", on one line whatever the path holds. `url` may be NULL. */
static void add_place(struct buf *out, const struct json *passage, const char *url)
{
    buf_printf(out, "%s: %s`", json_str(passage, "source", ""), url ? "[" : "");
    for (const char *at = json_str(passage, "path", ""); *at; at++)
        buf_add_char(out, (char)((unsigned char)*at < ' ' || *at == '`' ? '?' : *at));
    buf_printf(out, ":%" PRId64 "-%" PRId64 "`", json_int(passage, "first_line", 0),
               json_int(passage, "last_line", 0));
    if (url)
        buf_printf(out, "](%s)", url);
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

struct json *quoting_take_new(const struct json *passages, struct json *quoted)
{
    struct json *fresh = json_new_array();
    JSON_EACH (passage, passages) {
        bool is_quoted = false;
        JSON_EACH (earlier, quoted)
            is_quoted = is_quoted || json_equal(earlier, passage);
        if (!is_quoted)
            json_push(quoted, json_copy(json_push(fresh, json_copy(passage))));
    }
    return fresh;
}

char *quoting_message(const struct json *passages, const char *message)
{
    struct buf out = {0};
    buf_add_str(&out, json_first(passages) ? OPENING : "");
    JSON_EACH (passage, passages) {
        add_place(&out, passage, NULL);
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

char *quoting_citations(const struct json *passages, const struct query *mentions,
                        const struct source_set *sources)
{
    struct buf out = {0};
    buf_add_str(&out, CITATIONS);
    JSON_EACH (passage, passages) {
        buf_add_str(&out, "- ");
        add_place(&out, passage, json_str(passage, "url", NULL));
        buf_add_char(&out, '\n');
    }
    for (size_t i = 0; i < mentions->count; i++) {
        const struct source_copy *source = &sources->items[mentions->places[i]];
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
