#include "lib/index/words.h"

#include <ctype.h>

#define FNV_START 2166136261U
#define FNV_PRIME 16777619U

uint32_t words_hash(struct span text)
{
    uint32_t hash = FNV_START;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = text.text[i];
        if (byte > ' ')
            hash = (hash ^ byte) * FNV_PRIME;
    }
    return hash ? hash : 1;
}

struct span words_last_name(struct span text)
{
    size_t start = text.len;
    while (start > 0 && words_is_name_byte(text.text[start - 1]))
        start--;
    return span_from(text, start);
}

size_t words_member_mark_len(struct span text)
{
    char last = text.len > 0 ? text.text[text.len - 1] : '\0';
    char before = text.len > 1 ? text.text[text.len - 2] : '\0';
    if (last == '.')
        return before != '.';
    return (last == '>' && before == '-') || (last == ':' && before == ':') ? 2 : 0;
}

static bool declares(struct span name)
{
    static const char *const keywords[] = {"def", "class", "func", "function", "fn",
                                           "var", "let",   "for",  "as"};
    for (size_t i = 0; name.len <= strlen("function") && i < ARRAY_LEN(keywords); i++) {
        if (name.text[0] == keywords[i][0] && span_eq(name, span_of(keywords[i])))
            return true;
    }
    return false;
}

/* Whether "=", ":=" or an annotation's colon follows. */
static bool is_assigned(struct span rest)
{
    size_t at = span_indent(rest);
    if (at + 1 >= rest.len)
        return false;
    char mark = rest.text[at], next = rest.text[at + 1];
    return (mark == '=' && next != '=') || (mark == ':' && next != ':');
}

static void add_word(struct code *code, struct code_line *line, struct span text, bool is_prose)
{
    size_t start = text.text - line->text.text;
    struct span before = span_head(line->text, start);
    size_t mark_len = words_member_mark_len(before);
    struct word word = {text, .hash = words_hash(text), .is_member = mark_len > 0,
                        .is_prose = is_prose};
    if (word.is_member)
        word.qualifier = words_last_name(span_head(before, start - mark_len));
    word.is_bound = is_assigned(span_from(line->text, start + text.len));
    if (line->n_words++ > 0) {
        struct span last = code->words[code->n_words - 1].text;
        word.is_bound |= last.text + last.len + 1 == text.text && declares(last);
    }
    *ARRAY_PUSH(code->words, code->n_words) = word;
}

static bool starts_comment(struct span line, size_t at)
{
    char mark = line.text[at], next = at + 1 < line.len ? line.text[at + 1] : ' ';
    return (mark == '/' && (next == '/' || next == '*')) || (mark == '#' && next == ' ') ||
           (mark == '*' && next == ' ' && at == span_indent(line));
}

static void read_words(struct code *code, struct code_line *line)
{
    const char *text = line->text.text;
    char quote = '\0';
    bool in_comment = false;
    for (size_t at = 0, end; at < line->text.len; at = end) {
        end = at + 1;
        if (words_is_name_byte(text[at])) {
            while (end < line->text.len && words_is_name_byte(text[end]))
                end++;
            if (end - at <= MAX_NAME_BYTES)
                add_word(code, line, (struct span){text + at, end - at}, quote || in_comment);
        } else if (text[at] == quote) {
            quote = '\0';
        } else if (!quote && (text[at] == '"' || text[at] == '\'')) {
            /* Alone, it is an apostrophe or a lifetime of Rust. */
            quote = memchr(text + end, text[at], line->text.len - end) ? text[at] : '\0';
        } else if (!quote && !in_comment) {
            in_comment = starts_comment(line->text, at);
        }
    }
}

struct code code_read(struct span text, int first_number)
{
    struct code code = {0};
    /* Allocated even for no words, so that a line's first word always has an address. */
    code.words = array_grow(NULL, 0, sizeof *code.words);
    for (int number = first_number; text.len > 0; number++) {
        struct span trimmed = span_trim_end(span_next_line(&text));
        if (trimmed.len == 0)
            continue;
        struct code_line *line = ARRAY_PUSH(code.lines, code.n_lines);
        *line = (struct code_line){trimmed, number, words_hash(trimmed), code.n_words, 0};
        read_words(&code, line);
    }
    return code;
}

void code_release(struct code *code)
{
    free(code->lines);
    free(code->words);
    *code = (struct code){0};
}

bool code_line_imports(const struct code_line *line)
{
    struct span text = line ? span_trim(line->text) : span_of("");
    return span_starts_with(text, span_of("import ")) || span_starts_with(text, span_of("from ")) ||
           span_starts_with(text, span_of("use "));
}

static bool is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

struct term term_of_name(struct span name)
{
    struct term term;
    size_t len = 0;
    for (size_t i = 0; i < name.len && len < MAX_NAME_BYTES; i++) {
        char byte = name.text[i];
        if (byte != '_' && words_is_name_byte(byte))
            term.text[len++] = (char)(is_upper(byte) ? byte | 0x20 : byte);
    }
    term.text[len] = '\0';
    return term;
}

struct term term_of_pair(const struct word *first, const struct word *second)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuv";
    uint32_t hash = (first->hash * FNV_PRIME ^ second->hash) * FNV_PRIME;
    struct term term = {"0"}; /* as no name starts */
    for (size_t i = 1; i <= 6; i++, hash <<= 5)
        term.text[i] = digits[hash >> 27];
    return term;
}

static bool starts_part(struct span name, size_t at)
{
    bool lower_follows = at + 1 < name.len && islower((unsigned char)name.text[at + 1]);
    return name.text[at] == '_' ||
           (is_upper(name.text[at]) && (!is_upper(name.text[at - 1]) || lower_follows));
}

struct span words_next_part(struct span *name)
{
    while (name->len > 0 && name->text[0] == '_')
        *name = span_from(*name, 1);
    size_t len = MIN(name->len, 1);
    while (len < name->len && !starts_part(*name, len))
        len++;
    struct span part = span_head(*name, len);
    *name = span_from(*name, len);
    return part;
}

static void add_term(struct buf *out, struct term term)
{
    buf_add_str(out, term.text);
    buf_add_char(out, ' ');
}

static void add_name_terms(struct buf *out, struct span name)
{
    add_term(out, term_of_name(name));
    struct span rest = name;
    for (struct span part; (part = words_next_part(&rest)).len > 0;) {
        if (part.len > 1 && part.len < name.len)
            add_term(out, term_of_name(part));
    }
}

void words_add_terms(struct buf *out, struct span text)
{
    struct code code = code_read(text, 1);
    for (const struct code_line *line = code.lines; line && line < code.lines + code.n_lines;
         line++) {
        LINE_EACH_WORD (word, &code, line) {
            add_name_terms(out, word->text);
            if (word > code.words + line->first_word && !word->is_prose)
                add_term(out, term_of_pair(word - 1, word));
        }
    }
    code_release(&code);
}
