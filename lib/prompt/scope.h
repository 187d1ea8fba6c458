/* How far a suggestion may reach, by the cursor's place and the indentation of each new line. */
#pragma once

#include "lib/prompt/text.h"

enum scope_kind {
    SCOPE_LINE,      /* code follows the cursor on its line */
    SCOPE_STATEMENT, /* the cursor's line is being finished: with it goes what it opens */
    SCOPE_BLOCK,     /* new lines are being written: until one is indented less */
};

enum scope_verdict { SCOPE_UNDECIDED, SCOPE_INSIDE, SCOPE_OUTSIDE };

struct scope {
    enum scope_kind kind;
    size_t cursor_indent; /* of the cursor's line */
    size_t floor;         /* the indentation of the statement or block */
    bool started;         /* the suggestion has more than white space */
    bool last_was_deeper;
    bool between_brackets; /* nothing but a closer follows an opener: {▮} */
};

/* The two halves of the cursor's line. */
struct scope scope_at(struct span line_before, struct span line_after);

/* The suggestion has put code on the cursor's line, which is indented so. */
void scope_start_on_cursor_line(struct scope *scope, size_t indent);

/* It goes on past its scope, with a statement that is indented so. */
void scope_go_on(struct scope *scope, size_t indent);

/* A later line that is not blank, as far as it is known. */
struct scope_line {
    struct span text;
    bool complete;
    bool follows_blank_line;
    bool follows_head;    /* the line above may be followed by the brace of its body */
    bool in_own_brackets; /* a bracket that the suggestion opened is still open at its start */
};

/* Call it again with more of the line for as long as it is undecided. */
enum scope_verdict scope_judge(struct scope *scope, struct scope_line line);
