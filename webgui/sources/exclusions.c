#include "webgui/sources/exclusions.h"

#include <limits.h>
#include <microhttpd.h>

#include "lib/corpus/overrides.h"

static struct json *record;

static int take_row(const char *name, const struct json *stored, struct err *err)
{
    (void)name, (void)err;
    record = json_copy(stored);
    return 0;
}

int exclusions_load(struct err *err)
{
    return rows_load("exclusions", take_row, err);
}

const struct json *exclusions_list(void)
{
    return json_get(record, "patterns");
}

void exclusions_replace(struct json *list, struct receipt receipt)
{
    json_free(record);
    record = json_new_object();
    json_set(record, "patterns", list);
    rows_save("exclusions", "server", json_copy(record), receipt);
}

const char *exclusions_match_sent(const struct json *list, const char *path, size_t len)
{
    if (len == 0 || len >= PATH_MAX)
        return NULL;
    char sent[PATH_MAX], plain[PATH_MAX], *end = plain, *rest;
    *(char *)mempcpy(sent, path, len) = '\0';
    bool has_scheme = sent[strcspn(sent, ":/\\")] == ':'; /* or a drive's letter */
    bool is_rootless = has_scheme || strchr("/\\~", *sent) || strstr(sent, "..");
    if (strstr(sent, ":/")) {
        sent[strcspn(sent, "?")] = '\0';
        MHD_http_unescape(sent);
    }
    *end = '\0';
    for (char *part = strtok_r(sent, "/\\", &rest); part; part = strtok_r(NULL, "/\\", &rest))
        if (!str_eq(part, "."))
            end = stpcpy(end > plain ? stpcpy(end, "/") : end, part);
    return exclusions_match(list, plain, is_rootless);
}
