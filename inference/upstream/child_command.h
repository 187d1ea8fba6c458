/* A plan as llama-server's command line and environment. Pure. */
#pragma once

#include "lib/card/card.h"
#include "lib/plan/settings.h"

#define CHILD_SOCKET_NAME "llama.sock"

/* A list that ends with NULL once it has any word. */
struct words {
    char **items;
    size_t count;
};

void words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);
void words_release(struct words *words);

/* Everything after the program's name. The server is to start in its socket's folder. */
void child_add_arguments(const struct card *card, const struct load_settings *settings,
                         struct words *arguments);
/* Options whose flags come and go between releases. A server passes over a variable that it does
 * not know, where an unknown flag would stop it. */
void child_add_variables(const struct load_settings *settings, struct words *variables);
