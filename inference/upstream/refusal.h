/* Another server's error as one of Kennel's. Pure. */
#pragma once

#include "inference/upstream/target.h"
#include "lib/common/json.h"

#define REFUSAL_MAX_RETRY_AFTER_S 86400

/* Reads the shapes of OpenAI, vLLM, TGI, LocalAI, llama-server and Ollama, and plain text. `status`
 * is 0 for an error inside a stream. The server's refusal of Kennel's own key is ERR_UPSTREAM, so
 * that a client does not doubt its own. */
void refusal_read(const struct target *target, int status, const char *body, size_t len,
                  struct err *err);
/* Whether a value in a reply of status 200 is an error all the same. */
bool refusal_is_in(const struct json *value);
/* Whether the error is about the one request, and says nothing of the server's health. */
bool refusal_blames_request(const struct err *err);
