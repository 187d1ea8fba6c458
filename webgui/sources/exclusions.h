/* Content exclusion: the server's one list of paths that no model is shown, whether a client sends
 * them or a source holds them. It is a list as exclusions_match() in lib/corpus reads it. */
#pragma once

#include "webgui/jobs/rows.h"

#define MAX_EXCLUSIONS 1000

int exclusions_load(struct err *err);
/* It lasts until the list is next replaced. */
const struct json *exclusions_list(void);
/* Takes the list. */
void exclusions_replace(struct json *list, struct receipt receipt);

/* The pattern that excludes a path as editors write it, or NULL: relative, absolute, a URI, or with
 * backslashes. Nobody knows where the repository of an absolute one begins, so every folder above
 * the file is tried. For any thread. */
const char *exclusions_match_sent(const struct json *list, const char *path, size_t len);
