/* Code as lines of names, and names as the terms of the full-text index. No language's grammar is
 * known here. Stored terms are deleted by making them again, so a change to words_add_terms()
 * needs a new INDEX_FORMAT. */
#pragma once

#include "lib/prompt/text.h"

#define MAX_NAME_BYTES 80

/* A run of letters, digits, underscores and bytes of other scripts. */
struct word {
    struct span text;
    struct span qualifier; /* the name before its "." or "->" or "::", if there is one */
    uint32_t hash;
    bool is_member; /* it follows one of those marks */
    bool is_prose;  /* in a string or a comment, as far as one line shows */
    bool is_bound;  /* it is being declared or assigned, as far as its neighbours show */
};

struct code_line {
    struct span text; /* with its indentation */
    int number;       /* blank lines count, though they are not listed */
    uint32_t hash;    /* of what is not white space */
    size_t first_word, n_words;
};

/* {0} is empty. It points into the text. */
struct code {
    struct code_line *lines;
    struct word *words;
    size_t n_lines, n_words;
};

#define LINE_EACH_WORD(name, code, line)                                                           \
    for (const struct word *(name) = (code)->words + (line)->first_word,                           \
                           *name##_end = (name) + (line)->n_words;                                 \
         (name) < name##_end; (name)++)

static inline bool words_is_name_byte(char byte)
{
    unsigned char folded = (unsigned char)byte | 0x20;
    return (folded >= 'a' && folded <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' ||
           (unsigned char)byte >= 0x80;
}

struct code code_read(struct span text, int first_number);
void code_release(struct code *code);
/* Whether it starts with "import", "from" or "use". `line` may be NULL. */
bool code_line_imports(const struct code_line *line);
/* Never 0. White space does not count. */
uint32_t words_hash(struct span text);
/* The name that ends the text; it may be empty. */
struct span words_last_name(struct span text);
/* How many bytes of ".", "->" or "::" end the text. */
size_t words_member_mark_len(struct span text);

struct term {
    char text[MAX_NAME_BYTES + 1];
};

/* In lower case and without underscores, so that `parse_url` and `parseUrl` are one term. */
struct term term_of_name(struct span name);
/* For two names that follow each other on a line, which are far rarer together than apart. */
struct term term_of_pair(const struct word *first, const struct word *second);
/* Takes the next part off *name: `HTTPServer_v2` gives HTTP, Server and v2. Empty at the end. */
struct span words_next_part(struct span *name);
/* Appends the text's names, their parts and their pairs, each followed by a space. */
void words_add_terms(struct buf *out, struct span text);
