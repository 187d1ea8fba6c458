/* Spotting credentials in code, since an adapter can repeat what it was trained on. */
#pragma once

#include <stddef.h>

struct secret_find {
    const char *kind; /* "a private key"; NULL if there is none */
    size_t line;
};

struct secret_find secret_find(const char *text);
