#include "webgui/fleet/aliases.h"

#include <ctype.h>
#include <strings.h>

#include "lib/common/clock.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/member.h"
#include "webgui/records/events.h"

#define ALIAS_MAX_NAME_BYTES 100

/* Case is ignored, and * stands for any text. Of two patterns that match, the one with more literal
 * bytes is closer. */
static int alias_name_check(const char *name, struct err *err)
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

static bool alias_is_pattern(const char *name)
{
    return strchr(name, '*');
}

/* Only the last star is ever gone back to, so the time is at most the product of the lengths. */
static bool alias_matches(const char *pattern, const char *name)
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

static bool alias_is_closer(const char *a, const char *b)
{
    if (literal_len(a) != literal_len(b))
        return literal_len(a) > literal_len(b);
    return strcasecmp(a, b) < 0;
}

static struct alias aliases[ALIASES_MAX];
static size_t n_aliases;

#define ALIAS_EACH(alias)                                                                          \
    for (struct alias * (alias) = aliases; (alias) < aliases + n_aliases; (alias)++)

struct target_text {
    char text[sizeof(struct alias_target)];
};

static struct target_text spell(const struct alias_target *target)
{
    struct target_text spelt;
    char *text = xasprintf("%s%s%s", target->model, target->adapter[0] ? ":" : "", target->adapter);
    STR_COPY(spelt.text, text);
    free(text);
    return spelt;
}

size_t aliases_count(void)
{
    return n_aliases;
}

const struct alias *aliases_at(size_t index)
{
    return &aliases[index];
}

static struct alias *find(const char *name)
{
    ALIAS_EACH (alias)
        if (name && strcasecmp(alias->name, name) == 0)
            return alias;
    return NULL;
}

const struct alias *aliases_named(const char *name)
{
    return find(name);
}

const struct alias *aliases_matching(const char *name)
{
    const struct alias *best = NULL;
    if (str_empty(name) || strlen(name) > 4 * sizeof best->name)
        return NULL;
    ALIAS_EACH (alias)
        if (alias_is_pattern(alias->name) && alias_matches(alias->name, name) &&
            (!best || alias_is_closer(alias->name, best->name)))
            best = alias;
    return best;
}

const struct alias_target *alias_destination(const struct alias *alias)
{
    return alias->current.model[0] ? &alias->current : &alias->next;
}

/* A fallback that is not in memory is loaded only for a model that has failed: one that is starting
 * would have to compete with it for room. */
const char *alias_fall_back(const struct alias *alias)
{
    const char *name = alias_destination(alias)->model;
    const struct model *first = fleet_find(name), *second = fleet_find(alias->fallback);
    struct err ignored;
    if (!second || (first && first->status.phase == PHASE_SERVING))
        return NULL;
    bool is_coming = fleet_admit(name, &ignored) == 0;
    bool answers = second->status.phase == PHASE_SERVING ||
                   (!is_coming && second->card && second->status.phase != PHASE_FAILED);
    return answers ? alias->fallback : NULL;
}

const struct model *alias_listed_model(const struct alias *alias)
{
    const struct member *member = member_assigned(alias_destination(alias)->model);
    bool listed = member && !alias_is_pattern(alias->name) && !member_find(alias->name);
    return listed ? &member->model : NULL;
}

static void save(const struct alias *alias, db_done_fn *done, void *context)
{
    db_run(
        "INSERT INTO aliases (name, model, adapter, next_model, next_adapter, added_ms, fallback) "
        "VALUES "
        "(?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (name) DO UPDATE SET model = ?2, adapter = ?3, "
        "next_model = ?4, next_adapter = ?5, fallback = ?7",
        db_values("sssssis", alias->name, alias->current.model, alias->current.adapter,
                  alias->next.model, alias->next.adapter, wall_ms(), alias->fallback),
        done, context);
    status_changed();
}

/* An evicted model has passed with the settings that it will load with again. */
static bool has_passed(const struct member *member)
{
    enum phase phase = member ? member->model.status.phase : PHASE_FAILED;
    return (phase == PHASE_SERVING || phase == PHASE_IDLE) && member_has_served(member);
}

static bool embeds(const struct member *member)
{
    return member->model.roles & ROLE_BIT(ROLE_EMBEDDING);
}

static int check_same_kind(const struct alias *alias, const struct member *to, struct err *err)
{
    const struct member *from = member_assigned(alias->current.model);
    if (!from || !to || !to->model.card || embeds(from) == embeds(to))
        return 0;
    return fail_as(err, ERR_CONFLICT,
                   "%s points at %s, and only one of that and %s is an embedding model; its "
                   "clients would fail, so remove the alias first if you mean it",
                   alias->name, from->model.name, to->model.name);
}

static bool move_if_passed(struct alias *alias)
{
    const struct member *to = member_assigned(alias->next.model);
    struct err ignored;
    if (!has_passed(to) || check_same_kind(alias, to, &ignored) < 0)
        return false;
    event_add(EVENT_INFO, "alias_moved", to->model.name, NULL, "the alias %s now points at %s%s%s",
              alias->name, spell(&alias->next).text, alias->current.model[0] ? ", not at " : "",
              spell(&alias->current).text);
    alias->current = alias->next;
    alias->next = (struct alias_target){0};
    return true;
}

void aliases_follow(void)
{
    ALIAS_EACH (alias)
        if (alias->next.model[0] && move_if_passed(alias))
            save(alias, NULL, NULL);
}

static int check_new_name(const char *name, struct err *err)
{
    const struct member *member = member_find(name);
    if (alias_name_check(name, err) < 0)
        return -1;
    if (member)
        return fail_as(err, ERR_CONFLICT,
                       "%s already names the model %s" REMEDY
                       "choose another name, or remove that model "
                       "first",
                       name, member->model.name);
    if (n_aliases == ALIASES_MAX)
        return fail_as(err, ERR_CONFLICT,
                       "Kennel keeps at most %d aliases" REMEDY "remove one first", ALIASES_MAX);
    return 0;
}

int aliases_set(const char *name, const struct alias_target *target, const char *fallback,
                db_done_fn *done, void *context, struct err *err)
{
    struct alias *alias = find(name);
    struct member *to = member_assigned(target->model);
    if (alias ? check_same_kind(alias, to, err) < 0 : check_new_name(name, err) < 0)
        return -1;
    const struct member *second = str_empty(fallback) ? NULL : member_assigned(fallback);
    if (second && (second == to || embeds(second) || embeds(to)))
        return fail_invalid(
            err, "%s cannot stand in for %s" REMEDY "%s", fallback, target->model,
            second == to
                ? "name another model"
                : "an embedding model's vectors are its own, so it has no fallback and is none");
    if (!alias) {
        alias = &aliases[n_aliases++];
        *alias = (struct alias){0};
        STR_COPY(alias->name, name);
    }
    if (fallback)
        STR_COPY(alias->fallback, fallback);
    if (to && (embeds(to) || strcasecmp(alias->fallback, target->model) == 0))
        alias->fallback[0] = '\0';
    bool stays = str_eq(spell(target).text, spell(&alias->current).text);
    alias->next = stays ? (struct alias_target){0} : *target;
    if (!stays && !move_if_passed(alias))
        member_demand(to);
    save(alias, done, context);
    return 0;
}

void aliases_remove(const struct alias *alias, db_done_fn *done, void *context)
{
    size_t index = (size_t)(alias - aliases);
    db_run("DELETE FROM aliases WHERE name = ?", db_values("s", alias->name), done, context);
    memmove(&aliases[index], &aliases[index + 1], (--n_aliases - index) * sizeof *aliases);
    status_changed();
}

int aliases_check_model_name(const char *name, struct err *err)
{
    if (!find(name))
        return 0;
    return fail_as(err, ERR_CONFLICT,
                   "the name %s is taken by an alias" REMEDY
                   "give the model another name and point the "
                   "alias at it, or remove the alias",
                   name);
}

int aliases_release_model(const char *model, struct err *err)
{
    struct buf names = {0};
    ALIAS_EACH (alias)
        if (strcasecmp(alias_destination(alias)->model, model) == 0)
            buf_printf(&names, "%s%s", names.len ? ", " : "", alias->name);
    bool in_use = names.len > 0;
    if (in_use)
        err_set(err, ERR_CONFLICT,
                "%s is the target of the alias %.600s" REMEDY
                "first move that with `kennel alias set`, or "
                "remove it",
                model, names.data);
    buf_release(&names);
    ALIAS_EACH (alias) {
        bool is_next = !in_use && strcasecmp(alias->next.model, model) == 0;
        bool is_fallback = !in_use && strcasecmp(alias->fallback, model) == 0;
        if (is_next)
            alias->next = (struct alias_target){0};
        if (is_fallback)
            alias->fallback[0] = '\0';
        if (is_next || is_fallback)
            save(alias, NULL, NULL);
    }
    return in_use ? -1 : 0;
}

/* Says what the alias waits for. Returns -1 where waiting alone will not help. */
static int explain(const struct alias *alias, struct err *why)
{
    const struct alias_target *awaited = alias->next.model[0] ? &alias->next : &alias->current;
    const struct member *member = member_assigned(awaited->model);
    why->message[0] = '\0';
    if (!alias_is_pattern(alias->name) && member_find(alias->name))
        return fail(why, "a model has the same name, and answers in its place");
    if (!member)
        return fail(why, "%s is not assigned" REMEDY "add it, or point the alias elsewhere",
                    awaited->model);
    if (awaited->adapter[0] && fleet.hooks.check_adapter(&member->model, awaited->adapter, why) < 0)
        return -1;
    if (!alias->next.model[0] && !member_is_down(member))
        return 0;
    if (!alias->next.model[0]) {
        const struct member *second = member_assigned(alias->fallback);
        member_explain(member, why);
        if (!second || member_is_down(second))
            return -1;
        err_prefix(why, "%s answers in its place", alias->fallback);
        return 0;
    }
    if (check_same_kind(alias, member, why) < 0)
        return -1;
    member_explain(member, why);
    err_prefix(why, "it moves to %s once that has passed its test batch", spell(awaited).text);
    return member_is_down(member) ? -1 : 0;
}

struct json *alias_to_json(const struct alias *alias)
{
    struct json *json = json_new_object();
    struct err why;
    bool stuck = explain(alias, &why) < 0;
    json_set_str(json, "name", alias->name);
    json_set_str(json, "target", alias->current.model[0] ? spell(&alias->current).text : NULL);
    json_set_str(json, "pending", alias->next.model[0] ? spell(&alias->next).text : NULL);
    json_set_str(json, "fallback", alias->fallback[0] ? alias->fallback : NULL);
    json_set_str(json, "message", why.message[0] ? why.message : NULL);
    json_set_str(json, "error", stuck ? why.message : NULL);
    return json;
}

struct json *aliases_to_json(void)
{
    struct json *list = json_new_array();
    ALIAS_EACH (alias)
        json_push(list, alias_to_json(alias));
    return list;
}

int aliases_start(struct err *err)
{
    struct json *rows = db_run_now("SELECT * FROM aliases ORDER BY added_ms, name", NULL, err);
    if (!rows)
        return -1;
    for (const struct json *row = json_first(rows); row && n_aliases < ALIASES_MAX;
         row = json_next(row)) {
        struct alias *alias = &aliases[n_aliases++];
        STR_COPY(alias->name, json_str(row, "name", ""));
        STR_COPY(alias->current.model, json_str(row, "model", ""));
        STR_COPY(alias->current.adapter, json_str(row, "adapter", ""));
        STR_COPY(alias->fallback, json_str(row, "fallback", ""));
        STR_COPY(alias->next.model, json_str(row, "next_model", ""));
        STR_COPY(alias->next.adapter, json_str(row, "next_adapter", ""));
    }
    json_free(rows);
    return 0;
}
