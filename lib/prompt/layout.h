/* Reads code in any language a line at a time, and counts what no language would accept: brackets
 * that do not pair, a body with no head, an operator with no operand. It has no grammar and sees
 * only a window of the file, so indentation tells which closer belongs to which opener. Unusual
 * style counts too: compare the counts of two texts, and never reject one by its own. */
#pragma once

#include "lib/prompt/text.h"

#define LAYOUT_MAX_DEPTH 32

enum layout_token {
    TOKEN_UNSURE, /* nothing yet, or what may end a statement or not, as `*` and `>` do */
    TOKEN_VALUE,
    TOKEN_STRING,
    TOKEN_OPERATOR,
    TOKEN_OPENER,
    TOKEN_COMMA,
    TOKEN_COLON,
    TOKEN_SEMICOLON,
    TOKEN_BLOCK_END,
};

/* What a statement is, by its first word. */
enum layout_head {
    HEAD_PLAIN,
    HEAD_IF,
    HEAD_ELSE_IF,
    HEAD_ELSE,
    HEAD_LOOP,
    HEAD_TRY,
    HEAD_CATCH,
    HEAD_BLOCK, /* any other that has a body */
    HEAD_LABEL,
    HEAD_JUMP,
};

struct layout_opener {
    char closer;
    bool lists;     /* holds items, and not statements */
    bool ends_line; /* so its closer starts one */
    bool commas;    /* one stood in this list, or ended a line of this block */
    bool flat;      /* its body is not indented */
    unsigned line_indent, statement_indent;
    enum layout_head head;
};

struct layout_level {
    unsigned indent;
    enum layout_head head; /* of the last statement there */
};

/* {0} is the top of a window. It holds nothing that needs releasing, and may be copied. */
struct layout {
    const char *comment; /* what starts a line comment; NULL if the language is unknown */
    bool semicolons;     /* statements end with one */
    bool colons;         /* blocks start with one */
    bool familiar;       /* the window has blocks and no fault, so a new one is a real one */
    bool foreign;        /* it is prose, or so full of faults that they say little */

    /* The innermost last; deeper ones push out the first. */
    struct layout_opener open[LAYOUT_MAX_DEPTH];
    struct layout_level levels[LAYOUT_MAX_DEPTH];
    size_t depth, n_levels;
    size_t least_depth; /* on the last line */
    const char *until;  /* what ends the string or comment that spans lines, or NULL */
    bool had_code;      /* the last line had more than comments and the inside of a string */
    bool in_comment;    /* and it ended in a comment */
    bool in_directive;  /* or in a macro that goes on */

    enum layout_token last;
    enum layout_head head;
    unsigned indent; /* of the last statement, or item of a list */
    bool follows_comma;
    unsigned n_words;     /* in a row, up to the last token */
    unsigned n_sentences; /* such rows that are too long for code */

    unsigned n_lines;      /* that had code */
    unsigned token_faults; /* within lines */
    unsigned line_faults;  /* between them; these depend on style */
};

/* The state after `above`, the whole lines over the cursor. `below` only shows the file's style. */
struct layout layout_of_window(const char *comment, struct span above, struct span below);
/* Takes a line without its newline. */
void layout_add_line(struct layout *layout, struct span line);
/* The same, on a copy. */
struct layout layout_after(struct layout layout, struct span line);

/* Whether the text seems to begin inside a string or comment that `until` ends. */
bool layout_starts_inside(struct span text, const char *until);
bool layout_is_closer(char byte);
bool layout_is_word(char byte);
/* Of a line, after any indentation and closers. */
enum layout_head layout_head_of(struct span line);
