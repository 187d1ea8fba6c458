#include "webgui/fleet/engine.h"

#include <strings.h>
#include <unistd.h>

#include "lib/card/vllm.h"
#include "webgui/core/config.h"

static void plan_llama_server(struct member *member)
{
    member->claim.shape.under_llama_server = true;
}

static const struct engine_kind own = {.job_template = "infer",
                                       .process = "its worker",
                                       .takes_adapters = true,
                                       .runs_on_hosts = true};
static const struct engine_kind *const engines[N_ENGINES] = {
    [ENGINE_AUTO] = &own,
    [ENGINE_KENNEL] = &own,
    [ENGINE_LLAMA_SERVER] = &(const struct engine_kind){"upstream", "its llama-server",
                                                        "llama-server", .plan = plan_llama_server},
    [ENGINE_VLLM] = &vllm_engine,
    [ENGINE_UPSTREAM] = &endpoint_engine,
};

const struct engine_kind *engine_of(const struct member *member)
{
    return engines[member->model.engine];
}

static bool has_llama_server(void)
{
    char *path = llama_server_path();
    bool has = !llama_server_is_packaged() || access(path, X_OK) == 0;
    free(path);
    return has;
}

static bool find_adapter(const char *model, bool active, struct model_adapter *adapter)
{
    for (size_t i = 0; fleet.hooks.adapter_at(i, adapter); i++)
        if (strcasecmp(adapter->model, model) == 0 && (adapter->active || !active))
            return true;
    return false;
}

enum engine engine_for(const struct member *member)
{
    const struct model *model = &member->model;
    struct model_adapter adapter;
    if (member_is_endpoint(member))
        return ENGINE_UPSTREAM;
    if (member->assignment.options.engine != ENGINE_AUTO)
        return member->assignment.options.engine;
    if (engine_vllm_suits(member))
        return ENGINE_VLLM;
    if (!model->card || model->card->misfit == MISFIT_NONE)
        return ENGINE_KENNEL;
    /* A new card, as after a restore, must not take a model from its adapters' engine. */
    if (model->card->misfit != MISFIT_ARCHITECTURE && find_adapter(model->name, false, &adapter))
        return ENGINE_KENNEL;
    return engine_choose(model->card, model->roles, has_llama_server());
}

const char *engine_note(const struct member *member)
{
    const struct model *model = &member->model;
    if (!model->card || member_is_endpoint(member))
        return NULL;
    if (member->assignment.options.engine == ENGINE_LLAMA_SERVER)
        return "Served by llama-server, as its engine option says.";
    if (member->assignment.options.engine == ENGINE_VLLM)
        return "Served by vLLM, as its engine option says.";
    if (model->engine == ENGINE_VLLM)
        return "Served by vLLM, which is faster for a team: it is installed, and the model's "
               "safetensors fit in half of the GPUs' memory.";
    return engine_choice_note(model->card, model->roles, model->engine);
}

int engine_check_takes_adapters(const struct model *model, struct err *err)
{
    const char *server = engines[model->engine]->server;
    if (model->engine == ENGINE_UPSTREAM)
        return fail_as(err, ERR_CONFLICT,
                       "an endpoint serves %s, and adapters need Kennel's own engine" REMEDY
                       "choose a "
                       "model that runs here",
                       model->name);
    return engines[model->engine]->takes_adapters
               ? 0
               : fail_as(err, ERR_CONFLICT,
                         "%s serves %s, and adapters need Kennel's own engine" REMEDY
                         "`kennel model "
                         "set %s --engine kennel` moves it there",
                         server, model->name, model->name);
}

int engine_check_change(const char *model, enum model_source_kind kind, enum engine wanted,
                        struct err *err)
{
    struct model_adapter active;
    if (wanted == ENGINE_VLLM && !vllm_is_present(config.data_dir) && !fleet.no_local_models &&
        fleet.hosts.count == 1)
        return fail_as(err, ERR_CONFLICT, "vLLM is not installed" REMEDY VLLM_REMEDY);
    if ((kind != SOURCE_UPSTREAM && engines[wanted]->takes_adapters) ||
        !find_adapter(model, true, &active))
        return 0;
    return fail_as(
        err, ERR_CONFLICT,
        "the adapter %s is active on %s, and only Kennel's own engine and vLLM apply it" REMEDY
        "roll "
        "it back first",
        active.name, active.model);
}
