/* Which names are likely to be written at a cursor, and what each is likely to mean. */
#pragma once

#include "lib/index/scene.h"

/* What speaks for or against a name, in the order of the weights in odds.c. */
enum sign {
    SIGN_FIRST_CHANCE,
    SIGN_WINDOW,
    SIGN_PARALLELS,
    SIGN_PASSAGES, /* with the next: use by many passages counts, and many uses by one do not */
    SIGN_KINDRED,
    SIGN_LOCAL,
    SIGN_SHORT,
    SIGN_UNUSED_IMPORT,
    SIGN_MISSING_IMPORT,
    SIGN_TYPED_PARTS, /* `prefix = ` speaks for `get_prefix` */
    SIGN_NEAR_PARTS,
    N_SIGNS
};

struct expected_definition {
    struct definition definition;
    double chance; /* that it is the one, if the line needs a definition */
    double signs[N_SIGNS];
};

/* {0} is empty. The likeliest is first. */
struct expectation {
    struct expected_definition *items;
    size_t count;
};

/* The scene's parallels must have been found. */
struct expectation expectation_of(const struct scene *scene);
void expectation_release(struct expectation *expectation);
