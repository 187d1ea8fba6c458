/* What sources, runs and evaluations have in common: a name, a row with a JSON record, and files.
 * `table` is "sources", "runs" or "evaluations". */
#pragma once

#include "webgui/http/http.h"

#define ROW_NAME_BYTES 64

/* Such a name is safe in a path, a URL, a command line and after the colon of BASE:RUN. */
int rows_check_name(const char *name, struct err *err);

/* Calls `take` for each row, oldest first. */
int rows_load(const char *table,
              int (*take)(const char *name, const struct json *record, struct err *err),
              struct err *err);

/* The reply that a call gets once its change is on disk. {0} answers nobody. */
struct receipt {
    struct http_call *call;
    int status;
    struct json *body; /* taken */
};

/* Takes `record`. */
void rows_save(const char *table, const char *name, struct json *record, struct receipt receipt);

/* Removes the folder, which is taken, and the row. Then it calls `forget`, and answers *caller if
 * that is not NULL. */
void rows_erase(const char *table, const char *name, char *folder, struct http_call **caller,
                loop_fn *forget, void *owner);
