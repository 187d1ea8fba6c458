/* One search for an HTTP call, under its caller's access and counted against their key. */
#pragma once

#include "webgui/retrieval/lookup.h"
#include "webgui/sources/source.h"

#define SEARCH_MAX_LIMIT 100

/* Its strings are borrowed. */
struct search_request {
    enum query_kind kind;
    const char *text;
    int first_line, limit;
    const char *sources[MAX_SOURCES]; /* none is all that the caller may read */
    size_t n_sources;
};

/* Reads a text that must be there, and the list "sources". */
int search_read_text(const struct json *body, const char *key, const char **text, struct err *err);
int search_read_sources(const struct json *body, struct search_request *request, struct err *err);

/* Must end the call. With no look-up, `err` says why. */
typedef void search_reply_fn(struct http_call *call, const struct lookup *lookup,
                             const struct err *err);
/* Calls `reply`, at once or later, unless the client leaves. */
void search_start(struct http_call *call, const struct search_request *request,
                  search_reply_fn *reply);
