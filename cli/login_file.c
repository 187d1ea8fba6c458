#include "cli/login_file.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/json.h"

#define FILE_MAX_BYTES (4 * MIB)

static bool is_settings_file(const char *file)
{
    static const char *const endings[] = {".json", ".toml", ".yaml", ".yml"};
    const char *ending = strrchr(file, '.');
    return str_starts_with(file, "~/.") && !strstr(file, "..") &&
           str_index(endings, ARRAY_LEN(endings), ending) >= 0;
}

static bool has_only_comments(const char *text)
{
    while (*(text += strspn(text, " \t\n")) == '#')
        text += strcspn(text, "\n");
    return !*text;
}

static void merge(struct json *into, const struct json *from)
{
    JSON_EACH (member, from) {
        struct json *old = json_edit(into, json_key(member));
        if (json_type(old) == JSON_OBJECT && json_type(member) == JSON_OBJECT)
            merge(old, member);
        else
            json_set(into, json_key(member), json_copy(member));
    }
}

static int combine(const char *file, const char *old, const char *settings, struct buf *out,
                   struct err *err)
{
    if (has_only_comments(old)) {
        buf_printf(out, "%s%s%s", old, *old ? "\n" : "", settings);
        return 0;
    }
    if (!str_ends_with(file, ".json"))
        return fail(err, "%s has settings already" REMEDY "add these to them by hand", file);
    struct json *ours = json_parse(settings, strlen(settings), err);
    struct json *theirs = json_parse(old, strlen(old), err);
    bool can_merge = ours && json_type(theirs) == JSON_OBJECT;
    if (can_merge) {
        merge(theirs, ours);
        json_print_indented(out, theirs);
    }
    json_free(theirs);
    json_free(ours);
    return can_merge ? 0
                     : fail(err, "%s is not a plain JSON object" REMEDY "add these by hand", file);
}

/* A second login keeps the first copy, which is the one from before Kennel. */
static int keep_copy(const char *path, const struct buf *old, struct err *err)
{
    char *copy = xasprintf("%s.before-kennel", path);
    int rc = old->len && !file_exists(copy)
                 ? file_publish(copy, old->data, old->len, PUBLISH_SECRET, err)
                 : 0;
    free(copy);
    return rc;
}

int login_file_write(const char *file, const char *settings, struct err *err)
{
    if (!is_settings_file(file) || str_empty(getenv("HOME")))
        return fail(err, "\"%.200s\" is no settings file under $HOME", file);
    char *named = xasprintf("%s%s", getenv("HOME"), file + 1), *target = realpath(named, NULL);
    const char *path = target ? target : named; /* a link stays one */
    char *folder = path_folder(path);
    struct buf old = {0}, text = {0};
    bool is_ready = (!target || file_read_text(path, FILE_MAX_BYTES, &old, err) == 0) &&
                    combine(file, buf_str(&old), settings, &text, err) == 0 &&
                    folder_create(folder, err) == 0 && keep_copy(path, &old, err) == 0;
    buf_add_char(&text, '\n');
    int rc = is_ready ? file_publish(path, text.data, text.len, PUBLISH_SECRET, err) : -1;
    buf_release(&text);
    buf_release(&old);
    free(folder);
    free(target);
    free(named);
    return rc;
}
