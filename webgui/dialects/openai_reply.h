/* OpenAI's replies. Completions and chats also carry `timings`, and Refact's `caps_version`. */
#pragma once

#include "webgui/dialects/answer.h"

struct json *openai_text_whole(const struct answer *answer);
struct json *openai_text_piece(const struct answer *answer, const struct choice *choice);
void openai_text_ending(const struct answer *answer, struct json *frames);

struct json *openai_chat_whole(const struct answer *answer);
struct json *openai_chat_piece(const struct answer *answer, const struct choice *choice);
void openai_chat_ending(const struct answer *answer, struct json *frames);

struct json *openai_vector(const struct answer *answer, size_t index);
struct json *openai_embeddings(const struct answer *answer);

/* OpenAI's error, with the message again in `detail`, where Refact looks for it. */
struct json *openai_error(const struct err *err);
