/* Fields that would change an answer, and that Kennel cannot honour, or not on that route. Any
 * other field that no reader knows is ignored, since clients send many that are only hints. */
#pragma once

#include "lib/common/json.h"

/* The APIs that generate text. Any other route has 0. */
enum api {
    API_OPENAI_TEXT = 1,
    API_OPENAI_CHAT = 2,
    API_RESPONSES = 4,
    API_MESSAGES = 8,
    API_OLLAMA_GENERATE = 16,
    API_OLLAMA_CHAT = 32,
    API_LLAMA = 64,
    API_TABBY = 128,
};

/* Refuses the first such member by its name. One that is false, empty or at its neutral value asks
 * for nothing, and passes. */
int unsupported_check(const struct json *fields, enum api api, struct err *err);
