/* Writes GBNF, llama.cpp's notation for grammars, for JSON that a schema accepts.
 *
 * The matcher follows every reading of a text at once, and drops those past its limits. These
 * grammars stay within them: no rule starts with itself, and only a pattern can give a text more
 * than a few thousand readings. */
#pragma once

#include "lib/prompt/grammar/schema.h"
#include "lib/prompt/text.h"

#define GRAMMAR_MAX_PROPERTIES 256 /* of one object */
#define GRAMMAR_MAX_REPEATS 1024   /* minLength, maxLength, minItems and maxItems */
#define GRAMMAR_MAX_CONTAINERS 4096

struct grammar {
    struct buf text;
    char problem[160]; /* the first thing that is looser than its schema, or "" */
    /* While this is set, values are not JSON but CALL_AS_LITERAL's, with this around strings. The
     * caller writes the rules literal-value, -object, -array, -string and -key. */
    const char *quote;
    size_t n_steps;
    struct grammar_container *containers;
    size_t n_containers, n_written;
};

/* Starts with the rules ws, value, object, array, string, number and integer. */
struct grammar grammar_new(void);
void grammar_release(struct grammar *grammar);

/* Appends an expression for the values of a schema inside `root`, and writes the rules that it
 * needs. With `objects_only`, only objects. What is outside the subset or past a limit is loosened,
 * and noted in `problem`. The root must outlive the grammar. */
void grammar_add_schema(struct grammar *grammar, const struct json *root, const struct json *node,
                        bool objects_only, struct buf *out);
/* Appends an expression for exactly this text. */
void grammar_add_literal(struct buf *out, struct span text);
/* Whether it has grown too large for more schemas. */
bool grammar_is_full(const struct grammar *grammar);

struct grammar_property {
    const char *name;
    const struct json *schema;
    bool is_required;
};

/* An object's properties in their order, then those that are only required. Gives up after
 * GRAMMAR_MAX_PROPERTIES + 1. The caller frees the list. */
struct grammar_property *grammar_properties(const struct json *object, size_t *count);
