#include "webgui/access/grants.h"

#include "webgui/access/audience.h"
#include "webgui/access/people_routes.h"
#include "webgui/http/http.h"

#include <strings.h>

static const char *const kind_names[N_GRANT_KINDS] = {"model", "adapter"};

static struct grant {
    enum grant_kind kind;
    char *name;
    struct audience audience;
} * grants;
static size_t n_grants;
static bool (*is_known)(enum grant_kind kind, const char *name);

static struct grant *find(enum grant_kind kind, const char *name)
{
    for (size_t i = 0; i < n_grants; i++)
        if (grants[i].kind == kind && strcasecmp(grants[i].name, name) == 0)
            return &grants[i];
    return NULL;
}

static struct grant *add(enum grant_kind kind, const char *name)
{
    struct grant *grant = ARRAY_PUSH(grants, n_grants);
    *grant = (struct grant){kind, xstrdup(name)};
    return grant;
}

int grants_start(bool (*exists)(enum grant_kind kind, const char *name), struct err *err)
{
    is_known = exists;
    struct json *rows = db_run_now("SELECT * FROM grants", NULL, err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows) {
        const char *text = json_str(row, "record", "");
        struct json *record = json_parse(text, strlen(text), err); /* if damaged, admins only */
        int kind = str_index(kind_names, N_GRANT_KINDS, json_str(row, "kind", ""));
        add(kind, json_str(row, "name", ""))->audience = audience_load(record);
        json_free(record);
    }
    json_free(rows);
    return 0;
}

bool grants_admit(enum grant_kind kind, const char *name, const struct caller *caller)
{
    const struct grant *grant = find(kind, name);
    return !grant || audience_admits(&grant->audience, caller);
}

static struct json *grant_to_json(const struct grant *grant)
{
    struct json *object = json_new_object();
    json_set_str(object, "kind", kind_names[grant->kind]);
    json_set_str(object, "name", grant->name);
    audience_show(&grant->audience, object);
    return object;
}

static void get_grants(struct http_call *call)
{
    struct json *body = json_new_object(), *list = json_set_array(body, "grants");
    for (size_t i = 0; i < n_grants; i++)
        if (grants[i].audience.limited)
            json_push(list, grant_to_json(&grants[i]));
    http_reply_json(call, 200, body);
}

static void change_grant(struct http_call *call, enum grant_kind kind)
{
    const char *name = http_path_parameter(call), *what = kind_names[kind];
    struct grant *grant = find(kind, name);
    if (!grant && !is_known(kind, name)) {
        http_fail_as(call, ERR_NOT_FOUND,
                     "there is no %s \"%.200s\"" REMEDY "`kennel %s list` shows them", what, name,
                     kind == GRANT_MODEL ? "model" : "finetune");
        return;
    }
    grant = grant ? grant : add(kind, name);
    struct err err;
    struct audience audience = {0};
    const struct json *body = http_json(call, &err);
    if (!body || audience_read(body, &grant->audience, &audience, &err) < 0) {
        audience_release(&audience);
        http_fail(call, &err);
        return;
    }
    audience_replace(&grant->audience, audience, http_caller(call), what, grant->name);
    struct json *record = json_new_object();
    audience_store(&grant->audience, record);
    db_run("INSERT OR REPLACE INTO grants VALUES (?, ?, ?)",
           db_values("ssj", what, grant->name, record), saving_done,
           saving_begin(call, 200, grant_to_json(grant)));
    json_free(record);
}

static void change_model(struct http_call *call)
{
    change_grant(call, GRANT_MODEL);
}

static void change_adapter(struct http_call *call)
{
    change_grant(call, GRANT_ADAPTER);
}

const struct route grant_routes[] = {
    {"GET", "/admin/api/grants", ACCESS_VIEWER, get_grants, NULL, NULL},
    {"PATCH", "/admin/api/grants/model/{name...}", ACCESS_ADMIN, change_model, NULL,
     "model_limit_changed", AUDIENCE_FIELDS},
    {"PATCH", "/admin/api/grants/adapter/{name}", ACCESS_ADMIN, change_adapter, NULL,
     "adapter_limit_changed", AUDIENCE_FIELDS},
    {0},
};
