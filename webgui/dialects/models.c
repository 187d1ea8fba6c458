#include "webgui/dialects/models.h"

#include "lib/common/clock.h"

struct model_alias models_alias(const struct model *model, const char *divider)
{
    struct buf name = {0};
    for (const char *at = model->name; *at; at++) {
        if (*at == ':' || *at == '/')
            buf_add_str(&name, divider);
        else
            buf_add_char(&name, *at);
    }
    struct model_alias alias;
    STR_COPY(alias.text, buf_str(&name));
    buf_release(&name);
    return alias;
}

static const char *real_name(const char *name)
{
    if (str_empty(name) || fleet_find(name))
        return name;
    for (size_t i = 0; i < fleet_count(); i++) {
        const struct model *model = fleet_at(i);
        if (str_eq(name, models_alias(model, "/").text) ||
            str_eq(name, models_alias(model, "--").text))
            return model->name;
    }
    return name;
}

/* The model's part of a name. *wanted is the adapter's, or NULL. */
static const char *split_name(const char *name, const char **wanted)
{
    const char *colon = name && !fleet_find(real_name(name)) ? strrchr(name, ':') : NULL;
    char *stem = colon ? xstrndup(name, colon - name) : NULL;
    const struct model *model = fleet_find(real_name(stem));
    free(stem);
    *wanted = model ? colon + 1 : NULL;
    return model ? model->name : real_name(name);
}

const struct model *models_resolve(const char *name, enum role role, const struct adapter **adapter,
                                   struct err *err)
{
    const char *wanted;
    const struct model *model = fleet_resolve(split_name(name, &wanted), role, err);
    return model && adapters_choose(model, wanted, adapter, err) == 0 ? model : NULL;
}

const struct model *models_resolve_any(const char *name, struct err *err)
{
    const char *wanted;
    const struct adapter *adapter;
    const struct model *model = fleet_find(split_name(name, &wanted));
    if (model && adapters_choose(model, wanted, &adapter, err) < 0)
        return NULL;
    for (enum role role = 0; str_empty(name) && !model && role < N_ROLES; role++)
        model = models_default(role);
    /* Where there is none, the fleet words the refusal. */
    return model ? model : fleet_resolve(name, ROLE_COMPLETION, err);
}

const struct adapter *models_named_adapter(const char *name)
{
    const char *wanted;
    split_name(name, &wanted);
    return adapters_find(wanted);
}

const struct model *models_default(enum role role)
{
    struct err ignored;
    return fleet_resolve(NULL, role, &ignored);
}

bool models_has_role(const struct model *model, enum role role)
{
    return model->roles & ROLE_BIT(role);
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
