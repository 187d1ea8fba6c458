/* A vLLM that kennel-upstream starts. */
#include "lib/card/vllm.h"
#include "lib/plan/vllm.h"
#include "webgui/core/config.h"
#include "webgui/fleet/engine_kind.h"

/* Its weights are twice as large, so `auto` leaves as much again for other models and training. */
#define AUTO_SHARE_OF_GPUS 2

static void plan(struct member *member)
{
    member->claim.shape =
        vllm_shape(&member->card.shape, member->card.n_parameters, member->assignment.options.fp8);
}

const struct engine_kind vllm_engine = {
    "upstream", "its vLLM", "vLLM", .takes_adapters = true, .runs_on_hosts = true, .plan = plan};

bool engine_vllm_has_weights(const struct card *card)
{
    char *folder = vllm_weights_folder(config.data_dir, card);
    bool has = folder;
    free(folder);
    return has;
}

static bool fits_with_room(const struct model_shape *shape, const struct plan_goal *goal)
{
    const struct host *server = &fleet.server;
    struct plan_budget budget = server->capacity.limit;
    budget.n_gpus = server->capacity.n_offered_gpus;
    for (int g = 0; g < budget.n_gpus; g++) {
        const struct gpu_device *gpu = device_find_gpu(&server->report, budget.gpus[g].id);
        if (!gpu || !gpu->nvidia)
            return false;
        budget.gpus[g].bytes /= AUTO_SHARE_OF_GPUS;
    }
    budget = plan_choose_gpus(shape, goal, &budget);
    struct load_settings wanted = plan_wanted(shape, goal, &budget);
    struct plan whole = plan_memory(shape, &wanted);
    return budget.n_gpus > 0 && plan_shortfall(&whole, &budget) == 0;
}

bool engine_vllm_suits(const struct member *member)
{
    const struct card *card = member->model.card;
    const struct catalogue_entry *entry = assignment_entry(&member->assignment);
    const struct plan_goal *goal = &member->claim.goal;
    if (goal->embedding || fleet.no_local_models || member->assignment.options.gpus.cpu_only ||
        !fleet.server.capacity.n_offered_gpus || !vllm_is_present(config.data_dir))
        return false;
    if (card) {
        struct model_shape shape = vllm_shape(&card->shape, card->n_parameters, false);
        return card->misfit == MISFIT_NONE && engine_vllm_has_weights(card) &&
               fits_with_room(&shape, goal);
    }
    if (!entry || !entry->safetensors)
        return false;
    /* Such an entry is in Q8_0, which has about a byte for each parameter. */
    struct model_shape shape = vllm_shape(&entry->shape, entry->shape.weight_bytes, false);
    return fits_with_room(&shape, goal);
}
