#include "lib/prompt/layout.h"

#include <ctype.h>

#define WORDS_IN_SENTENCE 6
#define LINES_PER_FAULT 24 /* the fewest in a file that is not foreign */

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

bool layout_is_closer(char byte)
{
    return is_one_of(byte, ")]}");
}

bool layout_is_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static char byte_at(struct span text, size_t offset)
{
    return (char)(offset < text.len ? text.text[offset] : 0);
}

static struct span first_word(struct span text)
{
    size_t len = 0;
    while (layout_is_word(byte_at(text, len)))
        len++;
    return span_head(text, len);
}

enum layout_head layout_head_of(struct span line)
{
    static const char *const words[] = {
        [HEAD_IF] = "if unless ",
        [HEAD_ELSE_IF] = "elif elsif elseif ",
        [HEAD_ELSE] = "else ",
        [HEAD_LOOP] = "for foreach while ",
        [HEAD_TRY] = "try ",
        [HEAD_CATCH] = "catch except finally ",
        [HEAD_BLOCK] = "async class def do match switch with ",
        [HEAD_LABEL] = "case default private protected public ",
        [HEAD_JUMP] = "break continue raise return throw ",
    };
    while (is_one_of(byte_at(line, 0), " \t)]}"))
        line = span_from(line, 1);
    struct span word = first_word(line), rest = span_trim(span_from(line, word.len));
    enum layout_head head = HEAD_JUMP;
    while (head > HEAD_PLAIN && !span_is_among(word, words[head]))
        head--;
    if (head == HEAD_ELSE && span_is_among(first_word(rest), "if "))
        return HEAD_ELSE_IF;
    if (head == HEAD_LABEL && word.text[0] != 'c' && byte_at(rest, 0) != ':')
        return HEAD_PLAIN;
    return head;
}

static struct layout_opener *innermost(struct layout *layout)
{
    return layout->depth > 0 ? &layout->open[layout->depth - 1] : NULL;
}

static bool in_list(const struct layout *layout)
{
    return layout->depth > 0 && layout->open[layout->depth - 1].lists;
}

/* A new line, as the checks between lines see it. */
struct line {
    struct span code;
    unsigned indent;
    enum layout_head head;
    bool closes, is_label;
    bool joins; /* it starts with what may continue the line above */
};

static struct line line_of(struct span text)
{
    struct line line = {span_trim(text), span_indent(text), .head = layout_head_of(text)};
    struct span word = first_word(line.code);
    line.closes = layout_is_closer(line.code.text[0]);
    line.is_label =
        line.head == HEAD_LABEL || (line.head == HEAD_PLAIN && word.len > 0 &&
                                    span_eq(span_from(line.code, word.len), span_of(":")));
    line.joins = is_one_of(line.code.text[0], ".?:&|+-*/%=<>,") ||
                 span_is_among(word, "and or extends implements where ");
    return line;
}

/* A bracket's lines are indented more than its statement, and its closer as much. */
static void check_brackets(struct layout *layout, const struct line *line)
{
    struct layout_opener *opener;
    while ((opener = innermost(layout)) && line->indent < opener->statement_indent &&
           !line->is_label) {
        layout->depth--;
        layout->line_faults++;
    }
    if (opener && line->closes) {
        layout->line_faults += opener->closer == '}' && line->indent > opener->line_indent;
    } else if (opener && line->indent == opener->statement_indent && !line->is_label) {
        layout->line_faults += !opener->flat;
        opener->flat = true;
    } else if (line->closes) { /* its opener is above the window, or is missing */
        layout->line_faults += layout->n_levels > 0 && layout->levels[0].indent <= line->indent;
    }
}

static bool may_follow_value(const struct layout *layout, const struct line *line)
{
    char first = line->code.text[0];
    bool wants_body = layout->head >= HEAD_IF && layout->head <= HEAD_LOOP;
    if (line->closes || line->joins)
        return line->joins || in_list(layout) || !wants_body || first != '}';
    bool has_commas = span_ends_with(line->code, span_of(",")) ||
                      (in_list(layout) && layout->open[layout->depth - 1].commas);
    if (in_list(layout) && !has_commas) /* as Go's imports */
        return true;
    if (in_list(layout) || (layout->follows_comma && line->indent == layout->indent))
        return (layout->last == TOKEN_STRING && span_holds(span_head(line->code, 2), "\"")) ||
               (layout->last == TOKEN_STRING && span_holds(span_head(line->code, 2), "'")) ||
               span_is_among(first_word(line->code), "for if else in not ");
    if (line->indent > layout->indent) /* a body without braces */
        return layout->semicolons && wants_body;
    return !layout->semicolons || first == '{';
}

static bool may_follow(const struct layout *layout, const struct line *line)
{
    bool deeper = line->indent > layout->indent;
    switch (layout->last) {
    case TOKEN_VALUE:
    case TOKEN_STRING:
        return may_follow_value(layout, line);
    case TOKEN_OPERATOR:
        return !line->closes && (deeper || in_list(layout));
    case TOKEN_COLON:
        return in_list(layout) || (deeper ? layout->head != HEAD_PLAIN : line->is_label);
    case TOKEN_SEMICOLON:
    case TOKEN_BLOCK_END:
        return (!deeper || line->joins || in_list(layout)) &&
               (line->indent > 0 || line->code.text[0] != '{');
    default:
        return true;
    }
}

static bool may_succeed(enum layout_head before, const struct line *line)
{
    switch (line->head) {
    case HEAD_ELSE_IF:
        return before == HEAD_IF || before == HEAD_ELSE_IF;
    case HEAD_ELSE:
        return before == HEAD_IF || before == HEAD_ELSE_IF || before == HEAD_LOOP ||
               before == HEAD_CATCH;
    case HEAD_CATCH:
        return before == HEAD_TRY || before == HEAD_CATCH;
    default: /* What follows a jump would never run. */
        return before != HEAD_TRY && (before != HEAD_JUMP || line->is_label);
    }
}

/* Compares a statement with the last one at its level. */
static void check_level(struct layout *layout, const struct line *line)
{
    struct layout_level *levels = layout->levels;
    while (layout->n_levels > 0 && levels[layout->n_levels - 1].indent > line->indent)
        layout->line_faults += levels[--layout->n_levels].head == HEAD_TRY;
    if (line->is_label || ((line->closes || line->code.text[0] == '{') && line->head == HEAD_PLAIN))
        return;
    if (layout->n_levels > 0 && levels[layout->n_levels - 1].indent == line->indent)
        layout->line_faults += !may_succeed(levels[--layout->n_levels].head, line);
    if (layout->n_levels < LAYOUT_MAX_DEPTH)
        levels[layout->n_levels++] = (struct layout_level){line->indent, line->head};
}

static void start_line(struct layout *layout, struct span text)
{
    struct line line = line_of(text);
    check_brackets(layout, &line);
    layout->line_faults += !may_follow(layout, &line);
    bool has_body = layout->last == TOKEN_OPENER || layout->last == TOKEN_COLON;
    bool continues = line.indent > layout->indent &&
                     (layout->last == TOKEN_OPERATOR || (line.joins && !has_body));
    if (!continues) {
        if (!in_list(layout))
            check_level(layout, &line);
        layout->follows_comma = layout->last == TOKEN_COMMA && line.indent == layout->indent;
        layout->indent = line.indent;
        layout->head = line.is_label ? HEAD_LABEL : line.head;
    }
    if (layout->last != TOKEN_OPERATOR)
        layout->last = TOKEN_UNSURE;
}

/* `before` is the line up to the opener. */
static void open_bracket(struct layout *layout, char byte, struct span before)
{
    if (layout->depth == LAYOUT_MAX_DEPTH)
        memmove(layout->open, layout->open + 1, --layout->depth * sizeof(layout->open[0]));
    struct span code = span_trim_end(before);
    char last = byte_at(code, code.len - 1);
    bool is_literal = is_one_of(last, "=([,") || (last == ':' && in_list(layout)) ||
                      span_ends_with(code, span_of("return"));
    layout->open[layout->depth++] = (struct layout_opener){
        .closer = (char)(byte == '(' ? ')' : byte + 2),
        .lists = byte != '{' || is_literal,
        .line_indent = MAX(span_indent(before), layout->indent),
        .statement_indent = layout->indent,
        .head = layout->head,
    };
    layout->follows_comma = false;
}

static enum layout_token close_bracket(struct layout *layout, char byte, bool starts_line)
{
    const struct layout_opener *opener = innermost(layout);
    if (!opener || opener->closer != byte) {
        layout->token_faults += opener || !starts_line;
        return TOKEN_UNSURE;
    }
    layout->depth--;
    layout->least_depth = MIN(layout->least_depth, layout->depth);
    layout->indent = opener->statement_indent;
    layout->follows_comma = false;
    if (!starts_line || layout->head == HEAD_PLAIN)
        layout->head = opener->head;
    return opener->lists || in_list(layout) ? TOKEN_VALUE : TOKEN_BLOCK_END;
}

static bool is_directive(struct span code)
{
    return byte_at(code, 0) == '#' &&
           span_is_among(first_word(span_from(code, 1)),
                         "define elif else endif error if ifdef ifndef include pragma undef ");
}

static bool starts_comment(const struct layout *layout, struct span line, size_t at)
{
    struct span rest = span_from(line, at);
    if (layout->comment)
        return span_starts_with(rest, span_of(layout->comment)) &&
               !is_one_of(byte_at(line, at - 1), "${:");
    /* Inside this line's parentheses, // is more likely Python's division. */
    if (span_starts_with(rest, span_of("//")))
        return layout->depth <= layout->least_depth || !in_list(layout) ||
               layout->last != TOKEN_VALUE;
    return rest.text[0] == '#' && !layout_is_word(byte_at(rest, 1)) && byte_at(rest, 1) != '[';
}

/* Not an apostrophe in a word, nor one of Rust's lifetimes; but Python's f'' and the like. */
static bool starts_string(const struct layout *layout, struct span line, size_t at)
{
    char byte = line.text[at], last = byte_at(line, at - 1);
    if (byte == '/') /* a regular expression */
        return (layout->last == TOKEN_OPENER || layout->last == TOKEN_OPERATOR ||
                layout->last == TOKEN_COMMA || layout->last == TOKEN_COLON) &&
               last != '<' && !is_one_of(byte_at(line, at + 1), " ,)>") &&
               span_holds(span_from(line, at + 1), "/");
    if (byte != '\'')
        return byte == '"';
    if (layout_is_word(last))
        return is_one_of(last, "bfruBFRUL") && !layout_is_word(byte_at(line, at - 2));
    return (last != '&' && last != '<') || byte_at(line, at + 2) == '\'';
}

/* The offset past `end`, or SIZE_MAX if the line lacks it. */
static size_t skip_to(struct span line, size_t at, struct span end)
{
    for (; at < line.len; at += 1 + (line.text[at] == '\\' && end.text[0] != '*'))
        if (line.text[at] == end.text[0] && span_starts_with(span_from(line, at), end))
            return at + end.len;
    return SIZE_MAX;
}

static enum layout_token operator_of(struct span text)
{
    if (span_eq(text, span_of(":")))
        return TOKEN_COLON;
    if (span_is_among(text, "++ -- "))
        return TOKEN_VALUE;
    bool unsure = is_one_of(text.text[text.len - 1], "*>?!&/:%") || span_holds(text, "..");
    return unsure && !span_is_among(text, "&& => -> ") ? TOKEN_UNSURE : TOKEN_OPERATOR;
}

static bool may_come_next(struct layout *layout, struct span token)
{
    enum layout_token last = layout->last;
    char first = token.text[0];
    bool lacks_value = last == TOKEN_OPERATOR || last == TOKEN_COMMA || last == TOKEN_OPENER;
    if (first == ';' && layout->depth > 0 && innermost(layout)->closer == ')')
        return layout->head == HEAD_LOOP || layout->head == HEAD_IF;
    if (first == ';' || layout_is_closer(first))
        return last != TOKEN_OPERATOR && (last != TOKEN_COLON || first == ']');
    if (first == ',' || first == '=' || span_is_among(token, "|| && and or "))
        return !lacks_value && last != TOKEN_COLON && last != TOKEN_SEMICOLON;
    if (first == ':')
        return last != TOKEN_COLON && last != TOKEN_SEMICOLON;
    return last != TOKEN_SEMICOLON || !is_one_of(first, ".?<>|%[");
}

/* Reads a token of code, and gives the offset past it. */
static size_t add_token(struct layout *layout, struct span line, size_t at)
{
    static const char operators[] = "+-*/%=<>!&|^~?:.\\";
    char byte = line.text[at];
    size_t end = at + MAX(first_word(span_from(line, at)).len, 1);
    while (is_one_of(byte, operators) && is_one_of(byte_at(line, end), operators) &&
           line.text[end] != '/')
        end++;
    struct span token = span_from(span_head(line, end), at);
    layout->token_faults += !may_come_next(layout, token);

    enum layout_token kind = TOKEN_VALUE;
    if (starts_string(layout, line, at)) {
        end = skip_to(line, at + 1, span_head(token, 1));
        if (end == SIZE_MAX && byte == '"' && span_ends_with(line, span_of("\\")))
            layout->until = "\"";
        layout->token_faults += end == SIZE_MAX && !layout->until;
        kind = TOKEN_STRING;
    } else if (is_one_of(byte, "([{")) {
        open_bracket(layout, byte, span_head(line, at));
        kind = TOKEN_OPENER;
    } else if (layout_is_closer(byte)) {
        kind = close_bracket(layout, byte, at == span_indent(line));
    } else if (byte == ',' || byte == ';') {
        kind = byte == ',' ? TOKEN_COMMA : TOKEN_SEMICOLON;
        if (byte == ',' && in_list(layout))
            innermost(layout)->commas = true;
    } else if (is_one_of(byte, operators)) {
        bool ends_number = byte == '.' && isdigit((unsigned char)byte_at(line, at - 1));
        kind = ends_number ? TOKEN_UNSURE : operator_of(token);
    } else if (span_is_among(token, "and or ")) {
        kind = TOKEN_OPERATOR;
    }
    layout->last = kind;
    layout->n_words = isalpha((unsigned char)byte) ? layout->n_words + 1 : 0;
    layout->n_sentences += layout->n_words == WORDS_IN_SENTENCE;
    return end;
}

/* Each is a start and an end. */
static const char *const long_texts[][2] = {
    {"/*", "*/"}, {"\"\"\"", "\"\"\""}, {"'''", "'''"}, {"```", "```"}, {"`", "`"}};

static const char *const *long_text_at(const struct layout *layout, struct span text)
{
    bool has_block_comments = !layout->comment || layout->comment[0] != '#';
    for (size_t i = !has_block_comments; i < ARRAY_LEN(long_texts); i++)
        if (text.text[0] == long_texts[i][0][0] &&
            span_starts_with(text, span_of(long_texts[i][0])))
            return long_texts[i];
    return NULL;
}

void layout_add_line(struct layout *layout, struct span line)
{
    bool started = layout->until && layout->until[0] != '*';
    layout->had_code = layout->in_comment = false;
    layout->least_depth = layout->depth;
    layout->n_words = 0;
    if (!layout->until && (layout->in_directive || is_directive(span_trim(line)))) {
        layout->in_comment = true;
        layout->in_directive = span_ends_with(line, span_of("\\"));
        return;
    }
    for (size_t at = 0; at < line.len;) {
        if (layout->until) {
            at = skip_to(line, at, span_of(layout->until));
            layout->had_code |= at != SIZE_MAX && layout->until[0] != '*';
            layout->until = at == SIZE_MAX ? layout->until : NULL;
        } else if (isspace((unsigned char)line.text[at])) {
            at++;
        } else if (starts_comment(layout, line, at)) {
            layout->in_comment = true;
            break;
        } else {
            const char *const *text = long_text_at(layout, span_from(line, at));
            if (text != long_texts[0]) {
                if (!started)
                    start_line(layout, line);
                started = layout->had_code = true;
                layout->last = text ? TOKEN_STRING : layout->last;
            }
            layout->until = text ? text[1] : NULL;
            at = text ? at + strlen(text[0]) : add_token(layout, line, at);
        }
    }
    layout->n_lines += layout->had_code;
    if (layout->had_code && layout->last == TOKEN_OPENER && layout->depth > 0)
        innermost(layout)->ends_line = true;
    if (layout->had_code && layout->last == TOKEN_COMMA && layout->depth > 0)
        innermost(layout)->commas = true;
    if (layout->had_code && is_one_of(span_trim(line).text[0], "@#[") &&
        layout->last == TOKEN_VALUE && !in_list(layout)) /* a decorator or an attribute */
        layout->last = TOKEN_UNSURE;
}

struct layout layout_after(struct layout layout, struct span line)
{
    layout_add_line(&layout, line);
    return layout;
}

bool layout_starts_inside(struct span text, const char *until)
{
    size_t end = span_find(text, span_of(until));
    struct span before = span_trim_end(span_head(text, end));
    struct span after = span_trim(span_first_line(span_from(text, end + strlen(until))));
    if (end == text.len || until[0] == '*')
        return end < span_find(text, span_of("/*"));
    /* Quotes that open have text after them, or stand where a value or a docstring may. */
    return (after.len == 0 || is_one_of(after.text[0], ",;)")) &&
           !is_one_of(byte_at(before, before.len - 1), ":=(,\\");
}

/* Whether a fair share of the lines end with it: a stray one in a script or in prose is no style.
 */
static bool lines_end_with(struct span above, struct span below, const char *end, size_t one_in)
{
    size_t n_lines = 0, count = 0;
    while (above.len > 0 || below.len > 0) {
        struct span line = span_trim(span_next_line(above.len > 0 ? &above : &below));
        n_lines += line.len > 0 && !is_one_of(line.text[0], "#/*");
        count += span_ends_with(line, span_of(end));
    }
    return count > 0 && count * one_in >= n_lines;
}

struct layout layout_of_window(const char *comment, struct span above, struct span below)
{
    struct layout layout = {.comment = comment};
    layout.semicolons = lines_end_with(above, below, ";", 6);
    layout.colons = !layout.semicolons && lines_end_with(above, below, ":", 16);
    bool has_blocks = layout.semicolons || layout.colons || lines_end_with(above, below, " {", 16);
    for (size_t i = 0; i < 2; i++) {
        const char *until = long_texts[i][1];
        if (layout_starts_inside(above, until) && span_find(above, span_of(until)) > 0)
            layout.until = until;
    }
    while (above.len > 0)
        layout_add_line(&layout, span_next_line(&above));
    unsigned faults = layout.line_faults + layout.token_faults, odd = faults + layout.n_sentences;
    layout.foreign = odd > 1 && odd * LINES_PER_FAULT > layout.n_lines;
    layout.familiar = has_blocks && faults == 0 && !layout.foreign;
    return layout;
}
