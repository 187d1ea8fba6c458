#include "lib/prompt/scope.h"

#include "lib/prompt/layout.h"

struct scope scope_at(struct span line_before, struct span line_after)
{
    struct scope scope = {.kind = SCOPE_BLOCK};
    scope.cursor_indent = scope.floor = span_indent(line_before);
    struct span before = span_trim(line_before), after = span_trim(line_after);
    if (before.len > 0 && after.len > 0) {
        scope.kind = SCOPE_LINE;
        scope.between_brackets =
            strchr("([{", before.text[before.len - 1]) && layout_is_closer(after.text[0]);
    } else if (before.len > 0) {
        scope.kind = SCOPE_STATEMENT;
    }
    return scope;
}

void scope_start_on_cursor_line(struct scope *scope, size_t indent)
{
    scope->started = true;
    scope->cursor_indent = scope->floor = indent;
}

void scope_go_on(struct scope *scope, size_t indent)
{
    *scope = (struct scope){SCOPE_STATEMENT, indent, indent, .started = true};
}

/* Whether the line ends a block in a language that does so with a word or a tag. */
static enum scope_verdict judge_closing_word(struct span code, bool complete)
{
    static const char *const words[] = {"end",  "endif", "endfor", "endfunction", "fi",
                                        "done", "esac",  "until",  "</"};
    enum scope_verdict verdict = SCOPE_OUTSIDE;
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        struct span word = span_of(words[i]), rest = span_from(code, word.len);
        if (!complete && span_starts_with(word, code))
            verdict = SCOPE_UNDECIDED;
        else if (span_starts_with(code, word) &&
                 (rest.len == 0 || word.text[0] == '<' || !layout_is_word(rest.text[0])))
            return SCOPE_INSIDE;
    }
    return verdict;
}

/* A line at the statement's own level belongs to it only as the start or the end of its body. */
static enum scope_verdict judge_level_line(const struct scope *scope, struct scope_line line)
{
    struct span code = span_from(line.text, span_indent(line.text));
    if (layout_is_closer(code.text[0]) || (code.text[0] == '{' && line.follows_head))
        return SCOPE_INSIDE;
    return scope->last_was_deeper ? judge_closing_word(code, line.complete) : SCOPE_OUTSIDE;
}

static enum scope_verdict judge_in_block(struct scope *scope, struct scope_line line, size_t indent)
{
    /* The top level has no end, so there a paragraph is the block. */
    if (indent >= scope->floor)
        return indent == 0 && line.follows_blank_line ? SCOPE_OUTSIDE : SCOPE_INSIDE;
    if (indent < scope->cursor_indent)
        return SCOPE_OUTSIDE;
    /* The block is the body of the cursor's line, and may be closed. */
    scope->kind = SCOPE_STATEMENT;
    scope->floor = scope->cursor_indent;
    scope->last_was_deeper = true;
    return SCOPE_UNDECIDED;
}

static enum scope_verdict judge_first_line(struct scope *scope, size_t indent)
{
    if ((scope->kind == SCOPE_LINE && !scope->between_brackets) || indent < scope->floor)
        return SCOPE_OUTSIDE;
    scope->started = true;
    scope->kind = SCOPE_BLOCK;
    scope->floor = indent;
    return SCOPE_INSIDE;
}

static enum scope_verdict judge_in_statement(const struct scope *scope, struct scope_line line,
                                             size_t indent)
{
    if (indent != scope->floor)
        return indent > scope->floor ? SCOPE_INSIDE : SCOPE_OUTSIDE;
    return judge_level_line(scope, line);
}

enum scope_verdict scope_judge(struct scope *scope, struct scope_line line)
{
    size_t indent = span_indent(line.text);
    enum scope_verdict verdict = SCOPE_OUTSIDE;
    if (!scope->started)
        verdict = judge_first_line(scope, indent);
    else if (line.in_own_brackets && indent >= scope->cursor_indent)
        verdict = SCOPE_INSIDE;
    else if (scope->kind == SCOPE_BLOCK)
        verdict = judge_in_block(scope, line, indent);
    else if (scope->kind == SCOPE_STATEMENT)
        verdict = SCOPE_UNDECIDED;

    if (verdict == SCOPE_UNDECIDED)
        verdict = judge_in_statement(scope, line, indent);
    if (verdict == SCOPE_INSIDE)
        scope->last_was_deeper = indent > scope->floor;
    return verdict;
}
