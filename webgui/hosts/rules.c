#include "webgui/hosts/rules.h"

#include "lib/common/list.h"
#include "lib/common/log.h"

#include <strings.h>

struct kept_rule {
    struct link link;
    char model[128];
    struct spread_rule rule;
};

static struct list rules;

static struct kept_rule *find(const char *model)
{
    LIST_EACH (kept, &rules, struct kept_rule, link)
        if (strcasecmp(kept->model, model) == 0)
            return kept;
    return NULL;
}

static void keep(const char *model, const struct spread_rule *rule)
{
    struct kept_rule *kept = find(model);
    if (!kept) {
        kept = xcalloc(1, sizeof *kept);
        STR_COPY(kept->model, model);
        list_append(&rules, &kept->link);
    }
    kept->rule = *rule;
}

static void load_row(const struct json *row)
{
    const char *model = json_str(row, "model", ""), *text = json_str(row, "rule", "");
    struct spread_rule rule = {0};
    struct err err;
    struct json *json = json_parse(text, strlen(text), &err);
    if (json && spread_rule_read(json, &rule, &err) == 0)
        keep(model, &rule);
    else
        log_error("passing over the stored hosts of %s: %s", model, err.message);
    json_free(json);
}

int rules_load(struct err *err)
{
    struct json *rows = db_run_now("SELECT model, rule FROM placements", NULL, err);
    int rc = rows ? 0 : -1;
    JSON_EACH (row, rows)
        load_row(row);
    json_free(rows);
    return rc;
}

const struct spread_rule *rule_of(const char *model)
{
    static const struct spread_rule everywhere;
    const struct kept_rule *kept = find(model);
    return kept ? &kept->rule : &everywhere;
}

void rule_set(const char *model, const struct spread_rule *rule, db_done_fn *done, void *context)
{
    struct json *json = spread_rule_to_json(rule);
    keep(model, rule);
    db_run("INSERT OR REPLACE INTO placements (model, rule) VALUES (?, ?)",
           db_values("sj", model, json), done, context);
    json_free(json);
}

void rule_forget(const char *model)
{
    struct kept_rule *kept = find(model);
    if (!kept)
        return;
    db_run("DELETE FROM placements WHERE model = ?", db_values("s", model), NULL, NULL);
    list_remove(&rules, &kept->link);
    free(kept);
}
