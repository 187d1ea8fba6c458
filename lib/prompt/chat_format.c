#include "lib/prompt/chat_format.h"

/* Many templates share ChatML's turns and differ in how they call tools or reason. */
static enum chat_format chatml_variant(const char *template)
{
    bool reasons = strstr(template, "</think>");
    bool lists_tools_as_qwen = strstr(template, "You may call one or more functions") &&
                               strstr(template, "<args-json-object>");
    if (strstr(template, "<function="))
        return !reasons && strstr(template, CODER_TOOLS_HEADING) &&
                       strstr(template, CODER_CALL_GUIDANCE)
                   ? CHAT_FORMAT_QWEN3_CODER
                   : CHAT_FORMAT_OTHER;
    if (reasons)
        return lists_tools_as_qwen && strstr(template, "last_query_index") ? CHAT_FORMAT_QWEN3
                                                                           : CHAT_FORMAT_OTHER;
    return lists_tools_as_qwen || !strstr(template, "tools") ? CHAT_FORMAT_CHATML
                                                             : CHAT_FORMAT_OTHER;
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
