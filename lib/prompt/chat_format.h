/* Which of Kennel's own chat formats a model's Jinja template stands for. */
#pragma once

#include "lib/common/base.h"

#define CALL_OPENER "<tool_call>"
#define CALL_CLOSER "</tool_call>"
#define REASONING_OPENER "<think>"
#define REASONING_CLOSER "</think>"

/* Qwen3-Coder's template has been reworded more than once, so two passages are read from the
 * model's own copy. These words find them. */
#define CODER_TOOLS_HEADING "You have access to the following"
#define CODER_CALL_GUIDANCE "If you choose to call a"

enum chat_format {
    CHAT_FORMAT_OTHER,  /* none: plain turns may still work through the engine, but no tools */
    CHAT_FORMAT_CHATML, /* Qwen2.5, and ChatML models that never learnt tools */
    CHAT_FORMAT_QWEN3,
    CHAT_FORMAT_QWEN3_CODER,
    CHAT_FORMAT_LLAMA3,
};

/* No template (NULL or "") is CHAT_FORMAT_OTHER. */
enum chat_format chat_format_of(const char *template);
/* Whether Kennel's own worker gives this template's conversations, tools and reasoning. */
bool chat_format_is_handled(const char *template);
