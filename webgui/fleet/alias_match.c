#include "webgui/fleet/alias_match.h"

#include <ctype.h>
#include <strings.h>

#include "lib/card/model_source.h"

int alias_name_check(const char *name, struct err *err)
{
    char *plain = xasprintf("%s", name ? name : "");
    for (char *at = plain; *at; at++)
        if (*at == '*' || (at > plain && (*at == '/' || *at == '@')))
            *at = 'x';
    int rc = model_name_check(plain, err);
    free(plain);
    if (rc < 0)
        return fail_invalid(err,
                            "an alias starts with a letter, a digit or *, holds only those and "
                            "\". _ : - / @\", and is at most %d bytes long",
                            ALIAS_MAX_NAME_BYTES);
    return 0;
}

bool alias_is_pattern(const char *name)
{
    return strchr(name, '*');
}

/* Only the last star is ever gone back to, so the time is at most the product of the lengths. */
bool alias_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *resume = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (tolower((unsigned char)*pattern) == tolower((unsigned char)*name)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static size_t literal_len(const char *pattern)
{
    size_t len = 0;
    for (; *pattern; pattern++)
        len += *pattern != '*';
    return len;
}

bool alias_is_closer(const char *a, const char *b)
{
    if (literal_len(a) != literal_len(b))
        return literal_len(a) > literal_len(b);
    return strcasecmp(a, b) < 0;
}
