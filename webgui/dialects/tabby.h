/* Tabby shares /v1/completions with OpenAI, whose handler asks here first. */
#pragma once

#include "webgui/http/http.h"

bool tabby_owns_completion(const struct json *body);
void tabby_complete(struct http_call *call);
