/* A query's rows as the reply to a call. */
#pragma once

#include "webgui/http/http.h"

/* Answers {NAME: [rows]}, or with ?format=csv a download called kennel-NAME.csv. `name` is a
 * literal, and `parameters` are taken. */
void reply_with_rows(struct http_call *call, const char *name, const char *sql,
                     struct json *parameters);
