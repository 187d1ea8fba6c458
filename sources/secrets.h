/* Spotting credentials in text of any syntax, since search and adapters repeat what they are given.
 * bench/secrets.js measures what it finds and what it mistakes. */
#pragma once

#include <stddef.h>

struct secret_find {
    const char *kind; /* "a private key"; NULL if there is none */
    size_t line;
};

/* Takes time in proportion to the text. */
struct secret_find secret_find(const char *text);
