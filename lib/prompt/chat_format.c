#include "lib/prompt/chat_format.h"

const struct chat_format *chat_format_find(const char *name)
{
    const struct chat_format *format;
    for (size_t i = 0; (format = chat_format_at(i)) && !str_eq(format->name, name); i++)
        continue;
    return format;
}

static bool matches(const struct chat_format *format, const char *template)
{
    for (size_t i = 0; i < CHAT_MAX_MARKS; i++)
        if ((format->marks[i] && !strstr(template, format->marks[i])) ||
            (format->unless[i] && strstr(template, format->unless[i])))
            return false;
    return true;
}

const struct chat_format *chat_format_of(const char *template)
{
    const struct chat_format *format;
    for (size_t i = 0; template && (format = chat_format_at(i)); i++)
        if (matches(format, template))
            return format;
    return NULL;
}

/* Phi-4's turns start as ChatML's do, and go on otherwise. */
const struct chat_format *chat_format_near(const char *template)
{
    const struct chat_format *format = chat_format_of(template);
    if (format || !template || strstr(template, "<|im_sep|>"))
        return format;
    for (size_t i = 0; (format = chat_format_at(i)); i++)
        if (format->stands_in && strstr(template, format->marks[0]))
            break;
    return format;
}
