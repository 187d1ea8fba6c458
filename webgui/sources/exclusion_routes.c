/* Reading and changing the list of content exclusions. */
#include "lib/prompt/text.h"
#include "webgui/sources/exclusions.h"
#include "webgui/sources/source.h"

#define MAX_PATTERN_BYTES 256

static bool has(const struct json *list, const char *pattern)
{
    JSON_EACH (each, list)
        if (str_eq(json_as_str(each, NULL), pattern))
            return true;
    return false;
}

/* What git would skip or trim would exclude nothing here, and nobody would notice. */
static int check_pattern(const char *pattern, struct err *err)
{
    struct span text = span_of(pattern + (*pattern == '!'));
    if (text.len > 0 && text.len <= MAX_PATTERN_BYTES && span_trim(text).len == text.len &&
        !strpbrk(pattern, "\r\n") && *pattern != '#' && text.text[strspn(text.text, "./")])
        return 0;
    return fail_invalid(err,
                        "\"%.300s\" is not a pattern" REMEDY "write one line of a .gitignore, such "
                        "as *.pem or /billing/, of up to %d bytes and with no space around it",
                        pattern, MAX_PATTERN_BYTES);
}

/* The last pattern that matches decides, so one that is added again moves to the end. */
static int change_list(const struct json *body, struct json *list, struct buf *changes,
                       struct err *err)
{
    const struct json *added = NULL, *removed = NULL;
    if (json_read_typed(body, "add", JSON_ARRAY, &added, err) < 0 ||
        json_read_typed(body, "remove", JSON_ARRAY, &removed, err) < 0)
        return -1;
    bool is_few = json_count(added) <= MAX_EXCLUSIONS && json_count(removed) <= MAX_EXCLUSIONS;
    JSON_EACH (each, is_few ? removed : NULL) {
        if (!has(exclusions_list(), json_as_str(each, "")))
            return fail_as(err, ERR_NOT_FOUND,
                           "\"%.300s\" is not on the list" REMEDY "see `kennel exclusion list`",
                           json_as_str(each, ""));
        buf_printf(changes, "%sremoved %s", changes->len ? ", " : "", json_as_str(each, ""));
    }
    JSON_EACH (each, is_few ? exclusions_list() : NULL)
        if (!has(removed, json_as_str(each, "")) && !has(added, json_as_str(each, "")))
            json_push(list, json_copy(each));
    JSON_EACH (each, is_few ? added : NULL) {
        if (check_pattern(json_as_str(each, ""), err) < 0)
            return -1;
        if (!has(list, json_as_str(each, "")))
            json_push(list, json_copy(each));
        buf_printf(changes, "%sadded %s", changes->len ? ", " : "", json_as_str(each, ""));
    }
    if (!is_few || json_count(list) > MAX_EXCLUSIONS)
        return fail_invalid(err, "the list takes at most %d patterns" REMEDY "use globs",
                            MAX_EXCLUSIONS);
    return changes->len ? 0 : fail_invalid(err, "name patterns in \"add\" or \"remove\"");
}

static struct json *list_reply(const struct json *list)
{
    return json_wrap("patterns", list ? json_copy(list) : json_new_array());
}

static void patch_exclusions(struct http_call *call)
{
    struct err err;
    struct buf changes = {0};
    struct json *list = json_new_array();
    const struct json *body = http_json(call, &err);
    if (!body || change_list(body, list, &changes, &err) < 0) {
        json_free(list);
        http_fail(call, &err);
    } else {
        SOURCE_EACH (source) {
            if (source->removed || !(source->summary || source_is_busy(source)))
                continue;
            source_read_folder(source, true);
            source_ask(source, WISH_SCAN);
            source_save(source, (struct receipt){0});
        }
        http_audit_subject(call, changes.data);
        exclusions_replace(list, (struct receipt){call, 200, list_reply(list)});
    }
    buf_release(&changes);
}

static void get_exclusions(struct http_call *call)
{
    http_reply_json(call, 200, list_reply(exclusions_list()));
}

static void get_match(struct http_call *call)
{
    const char *path = http_path_parameter(call);
    http_reply_json(call, 200,
                    json_wrap("excluded_by", json_new_str(exclusions_match_sent(
                                                 exclusions_list(), path, strlen(path)))));
}

#define EXCLUSIONS "/admin/api/exclusions"

const struct route exclusion_routes[] = {
    {"GET", EXCLUSIONS, ACCESS_VIEWER, get_exclusions, NULL, NULL},
    {"PATCH", EXCLUSIONS, ACCESS_ADMIN, patch_exclusions, NULL, "exclusions_changed", "add remove"},
    {"GET", EXCLUSIONS "/{path...}", ACCESS_VIEWER, get_match, NULL, NULL},
    {0},
};
