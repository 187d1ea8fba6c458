#include "webgui/fleet/spread.h"

#include <fnmatch.h>
#include <strings.h>

#include "lib/common/log.h"
#include "webgui/fleet/engine.h"

static int read_pattern(const char *pattern, char out[HOST_NAME_SIZE], struct err *err)
{
    char *plain = xasprintf("%s", pattern);
    for (char *at = plain; (at = strpbrk(at, "*?"));)
        *at = 'x';
    int rc = host_name_check(plain, "apart from * and ?, each of \"hosts\"", err);
    str_copy(out, HOST_NAME_SIZE, pattern);
    free(plain);
    return rc;
}

static int read_patterns(const struct json *list, struct spread_rule *rule, struct err *err)
{
    if ((json_type(list) != JSON_ARRAY && json_type(list) != JSON_NULL) ||
        json_count(list) > RULE_MAX_PATTERNS)
        return fail_invalid(err, "\"hosts\" must be a list of up to %d names, such as [\"gpu-*\"]",
                            RULE_MAX_PATTERNS);
    rule->n_patterns = 0;
    JSON_EACH (pattern, list)
        if (read_pattern(json_as_str(pattern, ""), rule->patterns[rule->n_patterns++], err) < 0)
            return -1;
    return 0;
}

int spread_rule_read(const struct json *json, struct spread_rule *rule, struct err *err)
{
    JSON_EACH (member, json) {
        if (str_eq(json_key(member), "replicas"))
            rule->n_replicas = 0;
        else if (!str_eq(json_key(member), "hosts"))
            return fail_invalid(err,
                                "\"%.60s\" is unknown here" REMEDY "use \"hosts\" and \"replicas\"",
                                json_key(member));
        else if (read_patterns(member, rule, err) < 0)
            return -1;
    }
    return json_read_int(json, "replicas", 0, HOSTS_MAX, &rule->n_replicas, err);
}

struct json *spread_rule_to_json(const struct spread_rule *rule)
{
    struct json *json = json_new_object();
    struct json *hosts = json_set(json, "hosts", rule->n_patterns ? json_new_array() : NULL);
    for (int i = 0; i < rule->n_patterns; i++)
        json_push(hosts, json_new_str(rule->patterns[i]));
    json_set(json, "replicas", rule->n_replicas ? json_new_int(rule->n_replicas) : NULL);
    return json;
}

bool spread_rule_allows(const struct spread_rule *rule, const char *host)
{
    for (int i = 0; i < rule->n_patterns; i++)
        if (fnmatch(rule->patterns[i], host, FNM_CASEFOLD) == 0)
            return true;
    return rule->n_patterns == 0;
}

/* The better comes first, and of equals the earlier. */
static int compare(const void *first, const void *second)
{
    const struct candidate *a = *(struct candidate *const *)first;
    const struct candidate *b = *(struct candidate *const *)second;
    int rank_a = 4 * a->serving + 2 * a->chosen + a->has_gpu;
    int rank_b = 4 * b->serving + 2 * b->chosen + b->has_gpu;
    if (rank_a != rank_b)
        return rank_b - rank_a;
    if (a->free_bytes != b->free_bytes)
        return a->free_bytes > b->free_bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

void spread_choose(struct candidate *candidates, size_t n_candidates, size_t count)
{
    struct candidate **able = xcalloc(n_candidates + 1, sizeof(struct candidate *));
    size_t n_able = 0;
    for (size_t i = 0; i < n_candidates; i++) {
        candidates[i].chosen &= candidates[i].able;
        if (candidates[i].able)
            able[n_able++] = &candidates[i];
    }
    if (count < n_able)
        qsort(able, n_able, sizeof(struct candidate *), compare);
    for (size_t i = 0; i < n_able; i++)
        able[i]->chosen = i < count;
    free(able);
}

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

bool spread_rule_admits(const struct spread_rule *rule, const struct host *host)
{
    return !(host_is_server(host) && fleet.no_local_models) && spread_rule_allows(rule, host->name);
}

bool spread_allows(const struct member *member, const struct host *host)
{
    if (!engine_of(member)->runs_on_hosts)
        return host_is_server(host);
    return !member->removed && spread_rule_admits(rule_of(member->model.name), host);
}
