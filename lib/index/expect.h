/* Which names are likely to be written at a cursor, and what each is likely to mean. */
#pragma once

#include "lib/index/scene.h"

struct expected_definition {
    struct definition definition;
    double chance; /* only for comparing them */
};

/* {0} is empty. The likeliest is first. */
struct expectation {
    struct expected_definition *items;
    size_t count;
};

/* The scene's parallels must have been found. */
struct expectation expectation_of(const struct scene *scene);
void expectation_release(struct expectation *expectation);
