#include "lib/prompt/brackets.h"

#include <ctype.h>

static char closer_of(char byte)
{
    return byte == '(' ? ')' : byte == '[' ? ']' : byte == '{' ? '}' : 0;
}

bool brackets_is_closer(char byte)
{
    return byte == ')' || byte == ']' || byte == '}';
}

bool brackets_would_close(const struct brackets *brackets, char byte)
{
    return brackets_is_closer(byte) && !brackets->quote && !brackets->in_comment;
}

bool brackets_would_unquote(const struct brackets *brackets, char byte)
{
    return brackets->quote && byte == brackets->quote && !brackets->escaped;
}

/* Not an apostrophe in a word, nor one of Rust's lifetimes; but Python's f'' and the like. */
static bool opens_string(const struct brackets *brackets, char byte)
{
    if (byte != '\'')
        return byte == '"' || byte == '`';
    unsigned char last = brackets->recent[0], before_last = brackets->recent[1];
    if (isalnum(last))
        return strchr("bfruBFRU", last) && !isalnum(before_last);
    return last != '&' && last != '<';
}

/* Inside this line's parentheses, // is more likely Python's division. */
static bool opens_comment(const struct brackets *brackets, char byte)
{
    if (brackets->recent[0] == '#' && byte == ' ')
        return true;
    bool in_parentheses =
        brackets->depth > brackets->line_depth && brackets->open[brackets->depth - 1].closer != '}';
    return brackets->recent[0] == '/' && byte == '/' && !in_parentheses;
}

static void push(struct brackets *brackets, char closer)
{
    if (brackets->depth == BRACKETS_MAX_DEPTH) {
        brackets->depth--;
        memmove(brackets->open, brackets->open + 1, brackets->depth * sizeof(brackets->open[0]));
    }
    brackets->open[brackets->depth++] = (struct opener){closer, brackets->indent};
}

/* The depth at which the innermost opener of that kind stands, or 0 for none. */
static size_t depth_of(const struct brackets *brackets, char closer)
{
    size_t depth = brackets->depth;
    while (depth > 0 && brackets->open[depth - 1].closer != closer)
        depth--;
    return depth;
}

static void add_code(struct brackets *brackets, char byte)
{
    size_t closed = brackets_is_closer(byte) ? depth_of(brackets, byte) : 0;
    if (closed > 0)
        brackets->depth = closed - 1;
    else if (closer_of(byte))
        push(brackets, closer_of(byte));
    else if (opens_string(brackets, byte))
        brackets->quote = byte;
    else
        brackets->in_comment = opens_comment(brackets, byte);
    brackets->line_depth = MIN(brackets->line_depth, brackets->depth);
}

static void start_line(struct brackets *brackets)
{
    brackets->quote = 0;
    brackets->in_comment = brackets->escaped = brackets->past_indent = false;
    brackets->indent = 0;
    brackets->line_depth = brackets->depth;
}

void brackets_add(struct brackets *brackets, char byte)
{
    brackets->past_indent |= byte != ' ' && byte != '\t';
    brackets->indent += !brackets->past_indent;
    if (byte == '\n')
        start_line(brackets);
    else if (brackets_would_unquote(brackets, byte))
        brackets->quote = 0;
    else if (brackets->quote)
        brackets->escaped = byte == '\\' && !brackets->escaped;
    else if (!brackets->in_comment)
        add_code(brackets, byte);
    brackets->recent[1] = brackets->recent[0];
    brackets->recent[0] = byte;
}

void brackets_add_text(struct brackets *brackets, struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        brackets_add(brackets, text.text[i]);
}

static size_t count_unopened(struct brackets *scan, struct span line, char closer)
{
    size_t count = 0;
    for (size_t i = 0; i < line.len; i++) {
        count += line.text[i] == closer && brackets_would_close(scan, closer) &&
                 depth_of(scan, closer) == 0;
        brackets_add(scan, line.text[i]);
    }
    brackets_add(scan, '\n');
    return count;
}

/* Counts in the rest of the statement that began at `indent`: the cursor's line, the deeper lines
 * below it, and those at its own level that start by closing it. */
static size_t count_closers(struct span after, char quote, char closer, size_t indent)
{
    struct brackets scan = {.quote = quote};
    size_t count = count_unopened(&scan, span_next_line(&after), closer);
    while (after.len > 0) {
        struct span line = span_next_line(&after);
        size_t line_indent = span_indent(line);
        if (span_is_blank(line))
            continue;
        if (line_indent < indent ||
            (line_indent == indent && !brackets_is_closer(line.text[line_indent])))
            break;
        count += count_unopened(&scan, line, closer);
    }
    return count;
}

bool brackets_closed_by(const struct brackets *brackets, char closer, struct span after, char quote)
{
    size_t depth = depth_of(brackets, closer);
    if (depth == 0) /* it was opened above the window, if at all */
        return count_closers(after, quote, closer, SIZE_MAX) > 0;

    size_t indent = brackets->open[depth - 1].indent, n_open = 0;
    for (; depth > 0 && brackets->open[depth - 1].indent >= indent; depth--)
        n_open += brackets->open[depth - 1].closer == closer;
    return count_closers(after, quote, closer, indent) >= n_open;
}
