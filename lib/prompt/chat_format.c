#include "lib/prompt/chat_format.h"

/* Many templates share ChatML's turns and differ in how they call tools or reason. */
static enum chat_format chatml_variant(const char *template)
{
    bool reasons = strstr(template, "</think>");
    if (strstr(template, "<function="))
        return reasons ? CHAT_FORMAT_OTHER : CHAT_FORMAT_QWEN3_CODER;
    if (strstr(template, "tools") && !strstr(template, "<tool_call>"))
        return CHAT_FORMAT_OTHER;
    if (strstr(template, "<arg_key>") || strstr(template, "/no_think"))
        return CHAT_FORMAT_OTHER;
    return reasons ? CHAT_FORMAT_QWEN3 : CHAT_FORMAT_CHATML;
}

enum chat_format chat_format_of(const char *template)
{
    if (str_empty(template) || strstr(template, "<|im_sep|>"))
        return CHAT_FORMAT_OTHER;
    if (strstr(template, "<|im_start|>"))
        return chatml_variant(template);
    if (strstr(template, "<|start_header_id|>") &&
        (!strstr(template, "tools") || strstr(template, "Respond in the format {")))
        return CHAT_FORMAT_LLAMA3;
    return CHAT_FORMAT_OTHER;
}

bool chat_format_is_handled(const char *template)
{
    return chat_format_of(template) != CHAT_FORMAT_OTHER;
}
