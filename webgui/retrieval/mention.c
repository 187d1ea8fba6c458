#include "webgui/retrieval/mention.h"

#include <ctype.h>

#include "lib/prompt/text.h"

/* Only so many words that start with @ are looked up, and so much text is searched for. */
#define MAX_CANDIDATES 256
#define MAX_QUESTION_BYTES 4096

struct reader {
    const struct reach *reach;
    struct mentions found;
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

static void add_place(struct mentions *found, size_t place)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->places[i] == place)
            return;
    if (found->count < MENTION_MAX_SOURCES)
        found->places[found->count++] = place;
}

/* `text` follows an @. Gives the length of the source's name that it starts with, or 0. */
static size_t take_name(struct reader *reader, struct span text)
{
    size_t len = 0;
    while (len < text.len && is_name_byte(text.text[len]))
        len++;
    if (len == 0 || runs_on(span_from(text, len)) || ++reader->n_candidates > MAX_CANDIDATES)
        return 0;
    int place = reach_find(reader->reach, text.text, len);
    /* A sentence may end after it. */
    while (place < 0 && len > 1 && len < LEDGER_NAME_BYTES && strchr(".-", text.text[len - 1]))
        place = reach_find(reader->reach, text.text, --len);
    if (place < 0)
        return 0;
    add_place(&reader->found, (size_t)place);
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

static struct mentions read_message(struct reader *reader, const char *message)
{
    for (struct span rest = span_of(message); rest.len > 0;) {
        struct span line = span_next_line(&rest);
        if (is_fenced(reader, line) || is_decorator(line, rest))
            keep(reader, line);
        else
            read_prose(reader, line);
        keep(reader, span_of("\n"));
    }
    if (reader->found.count > 0)
        reader->found.question =
            xasprintf("%s%s", buf_str(&reader->below), buf_str(&reader->above));
    buf_release(&reader->above);
    buf_release(&reader->below);
    return reader->found;
}

struct mentions mentions_in(const char *message, const struct reach *reach)
{
    if (!message || !strchr(message, '@'))
        return (struct mentions){0};
    return read_message(&(struct reader){.reach = reach}, message);
}

struct mentions mentions_implied(const char *message, const struct reach *reach)
{
    return read_message(&(struct reader){.reach = reach, .found.count = 1}, message);
}
