#include "lib/common/log.h"

#include <stdio.h>

PRINTF_LIKE(2, 0) static void log_line(const char *level, const char *format, va_list args)
{
    char text[4096]; /* on the stack, so that a lack of memory can be logged */
    vsnprintf(text, sizeof text, format, args);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            *at = ' ';
    fprintf(stderr, "%s%s\n", level, text);
}

#define LOG_ARGUMENTS(level, format)                                                               \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        log_line(level, format, args);                                                             \
        va_end(args);                                                                              \
    } while (0)

void log_info(const char *format, ...)
{
    LOG_ARGUMENTS("", format);
}

void log_warning(const char *format, ...)
{
    LOG_ARGUMENTS("warning: ", format);
}

void log_error(const char *format, ...)
{
    LOG_ARGUMENTS("error: ", format);
}

void die(int status, const char *format, ...)
{
    LOG_ARGUMENTS("error: ", format);
    exit(status);
}
