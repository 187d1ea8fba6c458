#include "webgui/dialects/models.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "webgui/access/grants.h"

struct model_spelling models_spelling(const struct model *model, const char *divider)
{
    struct buf name = {0};
    for (const char *at = model->name; *at; at++) {
        if (*at == ':' || *at == '/')
            buf_add_str(&name, divider);
        else
            buf_add_char(&name, *at);
    }
    struct model_spelling spelling;
    STR_COPY(spelling.text, buf_str(&name));
    buf_release(&name);
    return spelling;
}

static const char *real_name(const char *name)
{
    if (str_empty(name) || fleet_find(name))
        return name;
    for (size_t i = 0; i < fleet_count(); i++) {
        const struct model *model = fleet_at(i);
        if (str_eq(name, models_spelling(model, "/").text) ||
            str_eq(name, models_spelling(model, "--").text))
            return model->name;
    }
    return name;
}

/* What a request's name stands for. */
struct meaning {
    const char *model;
    const char *adapter;       /* NULL is the active one */
    const struct alias *alias; /* that it went through, or NULL */
};

static struct meaning through(const struct alias *alias, const char *adapter)
{
    const struct alias_target *target = alias_destination(alias);
    return (struct meaning){target->model,
                            adapter              ? adapter
                            : target->adapter[0] ? target->adapter
                                                 : NULL,
                            alias};
}

static struct meaning meaning_of(const char *name)
{
    if (str_empty(name) || fleet_find(real_name(name)))
        return (struct meaning){.model = real_name(name)};
    if (aliases_named(name))
        return through(aliases_named(name), NULL);

    const char *colon = strrchr(name, ':');
    char *stem = colon ? xstrndup(name, colon - name) : NULL;
    const struct model *model = fleet_find(real_name(stem));
    const struct alias *alias = aliases_named(stem);
    free(stem);
    if (colon && model)
        return (struct meaning){.model = model->name, .adapter = colon + 1};
    if (colon && alias)
        return through(alias, strcasecmp(colon, ":latest") == 0 ? NULL : colon + 1);
    alias = aliases_matching(name);
    return alias ? through(alias, NULL) : (struct meaning){.model = name};
}

bool models_admit(const struct model *model, const struct caller *caller)
{
    return model && (!caller || grants_admit(GRANT_MODEL, model->name, caller));
}

static const struct model *check_admits(const struct model *model, const struct caller *caller,
                                        struct err *err)
{
    if (!model || models_admit(model, caller))
        return model;
    err_set(err, ERR_FORBIDDEN,
            "the model %s is limited to certain people and groups" REMEDY
            "ask the admin for it, or choose one from /v1/models",
            model->name);
    return NULL;
}

static const struct model *resolve(struct meaning meaning, enum role role,
                                   const struct caller *caller, struct err *err)
{
    const struct model *model = fleet_resolve(meaning.model, role, err);
    if (!model && role == ROLE_EDIT)
        return resolve(meaning, ROLE_COMPLETION, caller, err);
    if (!model && meaning.alias)
        err_prefix(err, "the alias %s points at %s", meaning.alias->name, meaning.model);
    /* Whoever may not use the default gets another, but their code is not sent out unasked. */
    bool may_swap = model && !models_admit(model, caller) && !fleet_find(meaning.model);
    for (size_t i = 0; may_swap && i < fleet_count(); i++) {
        const struct model *other = fleet_at(i);
        if (models_has_role(other, role) && other->engine != ENGINE_UPSTREAM &&
            models_admit(other, caller))
            return other;
    }
    return check_admits(model, caller, err);
}

/* An alias is a name for the whole team, so it keeps working for those whom its adapter is not for.
 */
static int pick_adapter(const struct model *model, struct meaning meaning, enum role role,
                        const struct caller *caller, const struct adapter **adapter,
                        struct err *err)
{
    *adapter =
        role == ROLE_EDIT && !meaning.adapter ? adapters_active(model->name, ADAPTER_EDITS) : NULL;
    if (*adapter && adapters_admit(*adapter, caller))
        return 0;
    bool is_aliased = meaning.alias && meaning.adapter == alias_destination(meaning.alias)->adapter;
    const struct adapter *aliased = is_aliased ? adapters_find(meaning.adapter) : NULL;
    bool is_closed = aliased && !adapters_admit(aliased, caller);
    return adapters_pick(model->name, is_closed ? ADAPTER_NONE : meaning.adapter, caller, adapter,
                         err);
}

const struct model *models_resolve(const char *name, enum role role, const struct caller *caller,
                                   const struct adapter **adapter, struct err *err)
{
    struct meaning meaning = meaning_of(name);
    const struct model *model = resolve(meaning, role, caller, err);
    /* A fallback opens no model to somebody who may not use both. */
    bool may_fall_back = meaning.alias && (model || !fleet_find(meaning.model));
    const struct model *second = may_fall_back ? fleet_find(alias_fall_back(meaning.alias)) : NULL;
    if (second && models_admit(second, caller)) {
        meaning = (struct meaning){.model = second->name};
        model = resolve(meaning, role, caller, err);
    }
    return model && pick_adapter(model, meaning, role, caller, adapter, err) == 0 ? model : NULL;
}

const struct model *models_resolve_any(const char *name, const struct caller *caller,
                                       struct err *err)
{
    struct meaning meaning = meaning_of(name);
    const struct adapter *adapter;
    const struct model *model = fleet_find(meaning.model);
    if (model && (!check_admits(model, caller, err) ||
                  pick_adapter(model, meaning, ROLE_COMPLETION, caller, &adapter, err) < 0))
        return NULL;
    for (enum role role = 0; str_empty(name) && !model && role < N_ROLES; role++)
        model = models_default(role, caller);
    /* Where there is none, the fleet words the refusal. */
    return model ? model : resolve(meaning, ROLE_COMPLETION, caller, err);
}

const struct adapter *models_named_adapter(const char *name)
{
    return adapters_find(meaning_of(name).adapter);
}

const struct model *models_default(enum role role, const struct caller *caller)
{
    struct err ignored;
    return resolve((struct meaning){0}, role, caller, &ignored);
}

enum edit_format models_edit_format(const struct model *model, const struct adapter *adapter)
{
    if (adapter && adapter->facts.task == ADAPTER_EDITS)
        return EDIT_TRAINED_FORMAT;
    if (!models_has_role(model, ROLE_EDIT))
        return EDIT_NONE;
    enum edit_format by_name = edit_format_of_model(model->name);
    return by_name != EDIT_TRAINED_FORMAT ? by_name
                                          : edit_format_of_model(models_card(model)->source);
}

struct listed_model *models_list(const struct caller *caller)
{
    size_t n_models = fleet_count(), n_adapters = adapters_count();
    size_t count = n_models + n_adapters + aliases_count();
    struct listed_model *list = xcalloc(count + 1, sizeof *list), *end = list;
    for (size_t i = 0; i < count; i++) {
        struct listed_model next = {0};
        if (i < n_models)
            next.model = fleet_at(i);
        else if (i < n_models + n_adapters)
            next.model = fleet_find((next.adapter = adapters_at(i - n_models))->model);
        else
            next.model = alias_listed_model(next.alias = aliases_at(i - n_models - n_adapters));
        if (models_admit(next.model, caller) &&
            (!next.adapter || adapters_admit(next.adapter, caller)))
            *end++ = next;
    }
    return list;
}

struct served_name listed_model_name(const struct listed_model *listed)
{
    const char *name = listed->alias ? listed->alias->name : listed->model->name;
    return adapters_served_name(name, listed->adapter);
}

bool models_has_role(const struct model *model, enum role role)
{
    return model->roles & ROLE_BIT(role);
}

bool models_calls_tools(const struct model *model)
{
    const struct card *card = models_card(model);
    bool is_foreign = card->misfit == MISFIT_TOOLS || card->misfit == MISFIT_TEMPLATE;
    bool uses_our_formats = model->engine == ENGINE_KENNEL || model->engine == ENGINE_VLLM;
    return card->has_chat_template && (!uses_our_formats || !is_foreign);
}

bool models_reasons(const struct model *model)
{
    return models_card(model)->reasons;
}

const struct card *models_card(const struct model *model)
{
    static const struct card blank;
    return model->card ? model->card : &blank;
}

int64_t models_version(void)
{
    static struct buf described;
    static int64_t version;
    struct buf now = {0};
    for (size_t i = 0; i < fleet_count(); i++) {
        const struct model *model = fleet_at(i);
        buf_printf(&now, "%s %u %d %d %s\n", model->name, model->roles, model->context,
                   model->card != NULL, models_card(model)->fim_family);
    }
    if (!version || !str_eq(buf_str(&now), buf_str(&described)))
        version = MAX(version + 1, wall_ms() / 1000);
    buf_release(&described);
    described = now;
    return version;
}
