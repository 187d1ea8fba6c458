/* Files built into a program by the Makefile's `embed`. A table ends with a NULL name. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name;
    const char *bytes; /* followed by a NUL */
    size_t len;
};
