/* Chooses settings for a budget. It starts from the least that serves the goal and buys back what
 * the budget allows, the most valuable first. So a model fits exactly when its least settings do,
 * which is why asking for less can never fail where asking for more worked. */
#include "lib/plan/costs.h"
#include "lib/plan/range.h"

#define CONTEXT_STEP 256

struct fitting {
    const struct model_shape *shape;
    const struct plan_goal *goal;
    const struct plan_budget *budget;
    struct load_settings wanted;
};

/* Gives each GPU in turn the layers that fit in `share` of its bytes; false if some are left. */
static bool deal_layers(const struct fitting *fit, const struct plan_costs *costs, double share,
                        struct load_settings *settings)
{
    int end = fit->shape->n_layers + 1, first = end - settings->gpu_layers;
    for (int i = 0; i < settings->n_gpus; i++) {
        double room = share * (double)fit->budget->gpus[i].bytes;
        int count = 0;
        while (first + count < end &&
               (double)plan_gpu(fit->shape, settings, costs, i, first, count + 1).total <= room)
            count++;
        settings->split[i] = count;
        first += count;
    }
    return first == end;
}

/* Splits the layers so that the fullest GPU is as empty as can be. */
static void balance(const struct fitting *fit, struct load_settings *settings)
{
    struct plan_costs costs = plan_costs(fit->shape, settings);
    struct load_settings trial = *settings;
    double low = 0, high = 1;
    if (settings->n_gpus < 2 || !deal_layers(fit, &costs, high, &trial))
        return;
    for (int round = 0; round < 8; round++) {
        double middle = (low + high) / 2;
        *(deal_layers(fit, &costs, middle, &trial) ? &high : &low) = middle;
    }
    deal_layers(fit, &costs, high, settings);
}

/* Completes the settings, and says whether they fit. */
static bool fits(const struct fitting *fit, struct load_settings *settings)
{
    plan_derive(fit->shape, settings);
    balance(fit, settings);
    struct plan plan = plan_memory(fit->shape, settings);
    return plan_shortfall(&plan, fit->budget) == 0;
}

/* Moves as little as it can off the GPUs: experts first, then whole layers, then everything. */
static bool fits_in_part(const struct fitting *fit, struct load_settings *settings)
{
    int n_layers = fit->shape->n_layers;
    while (settings->n_gpus && !fit->shape->under_vllm && !fits(fit, settings)) {
        if (fit->shape->expert_bytes && settings->cpu_expert_layers < n_layers)
            settings->cpu_expert_layers++;
        else if (settings->gpu_layers > 1)
            settings->gpu_layers--;
        else
            settings->n_gpus = settings->gpu_layers = settings->cpu_expert_layers = 0;
    }
    return fits(fit, settings);
}

/* Each target is a ceiling for one setting, which never passes the wanted value either. */
enum setting { CONTEXT, CACHE_TOKENS, PARALLEL, MICRO_BATCH, KV_PRECISION };
struct target {
    enum setting setting;
    int value;
};

/* A quantized cache is slow on a CPU, so a modest context at full precision comes before a long
 * one without. The first N_ESSENTIAL targets are worth moving layers off a GPU for. */
static const struct target targets[] = {
    {KV_PRECISION, KV_Q8_0}, {MICRO_BATCH, 64},         {PARALLEL, 4},
    {CONTEXT, 4096},         {MICRO_BATCH, 256},        {KV_PRECISION, KV_F16},
    {PARALLEL, INT32_MAX},   {CONTEXT, 8192},           {MICRO_BATCH, INT32_MAX},
    {CONTEXT, INT32_MAX},    {CACHE_TOKENS, INT32_MAX},
};
#define N_ESSENTIAL 5

/* One step towards the target; false once it is reached. */
static bool step_up(const struct fitting *fit, struct target target, struct load_settings *to)
{
    const struct load_settings *wanted = &fit->wanted, from = *to;
    switch (target.setting) {
    case CONTEXT:
        to->context = MIN(MIN(target.value, wanted->context), from.context * 2);
        to->cache_tokens = plan_least_cache_tokens(fit->shape, fit->goal, to->context);
        return to->context > from.context;
    case CACHE_TOKENS:
        to->cache_tokens = MIN(wanted->cache_tokens, from.cache_tokens + CONTEXT_STEP);
        to->cache_tokens =
            MIN(to->cache_tokens, plan_cache_tokens(fit->shape, from.context, from.parallel));
        return to->cache_tokens > from.cache_tokens;
    case PARALLEL:
        to->parallel = MIN(MIN(target.value, wanted->parallel), from.parallel * 2);
        return to->parallel > from.parallel;
    case MICRO_BATCH:
        to->micro_batch = MIN(MIN(target.value, wanted->micro_batch), from.micro_batch * 2);
        return to->micro_batch > from.micro_batch && !fit->shape->is_encoder;
    case KV_PRECISION:
        to->kv_type = (enum kv_type)MAX(target.value, (int)from.kv_type - 1);
        return to->kv_type < from.kv_type;
    }
    return false;
}

typedef bool fits_fn(const struct fitting *fit, struct load_settings *settings);

static void buy_back(const struct fitting *fit, size_t n_targets, fits_fn *still_fits,
                     struct load_settings *settings)
{
    for (size_t i = 0; i < n_targets; i++) {
        struct load_settings next = *settings;
        while (step_up(fit, targets[i], &next) && still_fits(fit, &next))
            *settings = next;
    }
}

static int refuse(const struct fitting *fit, struct load_settings least, struct plan *plan,
                  struct err *err)
{
    /* Where the GPUs cannot take the whole model, the host is what it is short of. */
    struct plan_budget roomy_host = *fit->budget;
    roomy_host.host_bytes = INT64_MAX;
    struct fitting on_gpus = {fit->shape, fit->goal, &roomy_host, fit->wanted};
    fits_in_part(&on_gpus, &least);
    *plan = plan_memory(fit->shape, &least);
    plan_check(plan, fit->budget, err);

    int largest = plan_largest_context(fit->shape, fit->goal, fit->budget);
    if (largest)
        return fail_as(err, ERR_OUT_OF_MEMORY,
                       "a context of %d tokens %s" REMEDY "the largest that fits is %d",
                       least.context, err->message, largest);
    return fail_as(err, ERR_OUT_OF_MEMORY,
                   "even at its smallest settings the model %s" REMEDY
                   "free some memory, raise --memory, "
                   "or choose a smaller model or quantization",
                   err->message);
}

int plan_fit(const struct model_shape *shape, const struct plan_goal *goal,
             const struct plan_budget *budget, struct plan *plan, struct err *err)
{
    struct fitting fit = {shape, goal, budget, plan_wanted(shape, goal, budget)};
    const struct load_settings least = plan_least(shape, goal, &fit.wanted);
    struct load_settings settings = least;
    if (!fits(&fit, &settings)) {
        if (!fits_in_part(&fit, &settings))
            return refuse(&fit, least, plan, err);
        buy_back(&fit, N_ESSENTIAL, fits_in_part, &settings);
    }
    buy_back(&fit, ARRAY_LEN(targets), fits, &settings);

    int64_t spare = budget->host_bytes - plan_memory(shape, &settings).host.total;
    settings.host_cache_bytes = MIN(fit.wanted.host_cache_bytes, spare / MIB * MIB);
    *plan = plan_memory(shape, &settings);
    return 0;
}

static bool context_fits(const struct model_shape *shape, struct plan_goal goal,
                         const struct plan_budget *budget, int context)
{
    goal.context = goal.min_context = context;
    struct fitting fit = {shape, &goal, budget, plan_wanted(shape, &goal, budget)};
    struct load_settings least = plan_least(shape, &goal, &fit.wanted);
    return fits_in_part(&fit, &least);
}

int plan_largest_context(const struct model_shape *shape, const struct plan_goal *goal,
                         const struct plan_budget *budget)
{
    struct plan_goal longest = {.context = PLAN_MAX_CONTEXT};
    int most = plan_wanted(shape, &longest, budget).context;
    if (context_fits(shape, *goal, budget, most))
        return most;
    int low = 0, high = most / PLAN_MIN_CONTEXT + 1; /* low fits, and high does not */
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(context_fits(shape, *goal, budget, middle * PLAN_MIN_CONTEXT) ? &low : &high) = middle;
    }
    return low * PLAN_MIN_CONTEXT;
}

struct plan_budget plan_choose_gpus(const struct model_shape *shape, const struct plan_goal *goal,
                                    const struct plan_budget *offered)
{
    struct plan_budget chosen = *offered;
    bool taken[MAX_GPUS] = {false};
    int n_enough = MIN(offered->n_gpus, 1);
    for (chosen.n_gpus = 0; chosen.n_gpus < offered->n_gpus;) {
        int roomiest = -1;
        for (int i = 0; i < offered->n_gpus; i++) {
            if (!taken[i] &&
                (roomiest < 0 || offered->gpus[i].bytes > offered->gpus[roomiest].bytes))
                roomiest = i;
        }
        taken[roomiest] = true;
        chosen.gpus[chosen.n_gpus++] = offered->gpus[roomiest];

        struct plan_budget gpus_alone = chosen;
        gpus_alone.host_bytes = INT64_MAX;
        struct fitting fit = {shape, goal, &gpus_alone, plan_wanted(shape, goal, &chosen)};
        if (plan_costs(shape, &fit.wanted).gpu_process >= offered->gpus[roomiest].bytes) {
            chosen.n_gpus--; /* it cannot hold even the runtime, and nor can the rest */
            break;
        }
        if (fits(&fit, &fit.wanted))
            return chosen;
        struct load_settings least = plan_least(shape, goal, &fit.wanted);
        n_enough = fits(&fit, &least) ? chosen.n_gpus : n_enough;
    }
    /* vLLM's parts are equal, so one more GPU with little room can make it fit no longer. */
    chosen.n_gpus = shape->under_vllm ? n_enough : chosen.n_gpus;
    return chosen;
}
