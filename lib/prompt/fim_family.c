#include "lib/prompt/fim_family.h"

#include "lib/common/buf.h"

/* SentencePiece's, U+2581. */
#define LOW_MARK "▁"

const struct fim_family *fim_family_find(const char *name)
{
    const struct fim_family *family;
    for (size_t i = 0; (family = fim_family_at(i)) && !str_eq(family->name, name); i++)
        continue;
    return family;
}

int fim_family_check(const char *name, struct err *err)
{
    if (fim_family_find(name))
        return 0;
    struct buf names = {0};
    for (size_t i = 0; fim_family_at(i); i++)
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", fim_family_at(i)->name);
    err_set(err, ERR_INVALID_REQUEST, "fim_family must be one of %s", buf_str(&names));
    buf_release(&names);
    return -1;
}

static bool has_marker(fim_has_token_fn *has_token, void *context, const char *marker)
{
    if (has_token(context, marker))
        return true;
    if (marker[0] != ' ')
        return false;
    char *as_stored = xasprintf(LOW_MARK "%s", marker + 1);
    bool found = has_token(context, as_stored);
    free(as_stored);
    return found;
}

const struct fim_family *fim_family_detect(fim_has_token_fn *has_token, void *context)
{
    const struct fim_family *family;
    for (size_t i = 0; (family = fim_family_at(i)); i++) {
        if (family->telltale && !has_token(context, family->telltale))
            continue;
        if (has_marker(has_token, context, family->prefix) &&
            has_marker(has_token, context, family->suffix) &&
            (!family->middle || has_marker(has_token, context, family->middle)))
            return family;
    }
    return NULL;
}
