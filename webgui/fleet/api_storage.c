/* What models take on the disk, and the hub token. */
#include <ctype.h>
#include <dirent.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "lib/common/file.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/api.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/removal.h"
#include "webgui/http/deferred.h"

#define MAX_TOKEN_BYTES 1024

struct survey {
    struct deferred reply;
    struct json *models, *disk;
};

struct token_change {
    struct deferred reply;
    char *token; /* NULL deletes it */
    int rc;
    struct err err;
};

static void add_sizes(char *folder, struct json *json)
{
    char *roots[] = {folder, NULL};
    int64_t bytes = 0, partial_bytes = 0;
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        int64_t size = entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0;
        bytes += size;
        partial_bytes += str_ends_with(entry->fts_name, ".partial") ? size : 0;
    }
    if (walk)
        fts_close(walk);
    json_set_int(json, "bytes", bytes);
    json_set_int(json, "partial_bytes", partial_bytes);
}

static void add_folder(const char *name, struct json *models)
{
    struct card card;
    struct err err;
    char *folder = model_folder(config.data_dir, name);
    if (model_name_check(name, &err) == 0 && is_folder(folder)) {
        bool whole = card_read(config.data_dir, name, &card, &err) == 0;
        struct json *json = json_push_object(models);
        json_set_str(json, "name", name);
        json_set_str(json, "source", whole ? card.source : NULL);
        json_set_bool(json, "partial", !whole);
        add_sizes(folder, json);
    }
    free(folder);
}

static void take_survey(void *context)
{
    struct survey *survey = context;
    char *path = data_path("models");
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        add_folder(entries[i]->d_name, survey->models);
        free(entries[i]);
    }
    struct statvfs disk = {0};
    if (statvfs(path, &disk) < 0)
        statvfs(config.data_dir, &disk);
    json_set_str(survey->disk, "path", path);
    json_set_int(survey->disk, "total_bytes", disk.f_blocks * disk.f_frsize);
    json_set_int(survey->disk, "free_bytes", disk.f_bavail * disk.f_frsize);
    free(entries);
    free(path);
}

static void on_surveyed(void *context)
{
    struct survey *survey = context;
    struct json *json = survey->disk, *models = json_set_array(json, "models");
    int64_t used_bytes = 0;
    JSON_EACH (found, survey->models) {
        struct json *model = json_push(models, json_copy(found));
        json_set_bool(model, "assigned", member_named(json_str(found, "name", NULL)));
        used_bytes += json_int(found, "bytes", 0);
    }
    json_set_int(json, "used_bytes", used_bytes);
    deferred_reply(&survey->reply, 200, json);
    json_free(survey->models);
    free(survey);
}

void api_get_storage(struct http_call *call)
{
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->models = json_new_array();
    survey->disk = json_new_object();
    deferred_begin(&survey->reply, call);
    run_in_background(take_survey, on_surveyed, survey);
}

static int check_deletable(const char *name, struct err *err)
{
    if (model_name_check(name, err) < 0)
        return -1;
    if (member_named(name) || removal_is_under_way(name))
        return fail_as(err, ERR_CONFLICT,
                       "%s is assigned" REMEDY "remove the model, with its files", name);
    char *folder = model_folder(config.data_dir, name);
    int rc = is_folder(folder) ? 0 : fail_as(err, ERR_NOT_FOUND, "there is no folder %s", folder);
    free(folder);
    return rc;
}

void api_delete_storage(struct http_call *call)
{
    struct err err;
    if (check_deletable(http_path_parameter(call), &err) < 0)
        http_fail(call, &err);
    else
        removal_begin_files(http_path_parameter(call), call);
}

struct json *api_hub_json(void)
{
    char *path = data_path("hub.token");
    const char *from = !str_empty(getenv("HF_TOKEN")) ? "HF_TOKEN"
                       : file_exists(path)            ? "file"
                                                      : NULL;
    struct json *json = json_new_object();
    json_set_bool(json, "token_set", from);
    json_set_str(json, "token_from", from);
    free(path);
    return json;
}

static void write_token(void *context)
{
    struct token_change *change = context;
    char *path = data_path("hub.token");
    change->rc = change->token ? file_publish(path, change->token, strlen(change->token),
                                              PUBLISH_SECRET, &change->err)
                               : file_remove_tree(path, &change->err);
    free(path);
}

static void retry_refused_models(void)
{
    MEMBER_EACH (member) {
        if (member->removed)
            continue;
        if (member->stand_in_note[0])
            defaults_ask(member->default_roles);
        if (replica_traits(member->local).failed && member->local->failure.code == ERR_HUB_REFUSED)
            member_retry(member);
    }
}

static void on_token_written(void *context)
{
    struct token_change *change = context;
    if (change->rc < 0)
        deferred_fail(&change->reply, &change->err);
    else
        deferred_reply(&change->reply, 200, api_hub_json());
    if (change->rc == 0 && change->token)
        retry_refused_models();
    free(change->token);
    free(change);
}

static void change_token(struct http_call *call, char *token)
{
    struct token_change *change = xcalloc(1, sizeof *change);
    change->token = token;
    deferred_begin(&change->reply, call);
    run_in_background(write_token, on_token_written, change);
}

/* The token without the white space that a paste brings along, which the caller frees; or NULL. */
static char *read_token(const struct json *body, struct err *err)
{
    static const char space[] = " \t\r\n";
    const char *text = "";
    if (!body || json_read_str(body, "token", &text, err) < 0)
        return NULL;
    text += strspn(text, space);
    size_t len = 0;
    while ((unsigned char)text[len] < 0x80 && isgraph((unsigned char)text[len]))
        len++;
    if (len > 0 && len <= MAX_TOKEN_BYTES && !text[len + strspn(text + len, space)])
        return xstrndup(text, len);
    err_set(err, ERR_INVALID_REQUEST, "token must be 1 to %d ASCII characters, with no spaces",
            MAX_TOKEN_BYTES);
    return NULL;
}

void api_set_hub_token(struct http_call *call)
{
    struct err err;
    char *token = read_token(http_json(call, &err), &err);
    if (token)
        change_token(call, token);
    else
        http_fail(call, &err);
}

void api_delete_hub_token(struct http_call *call)
{
    change_token(call, NULL);
}
