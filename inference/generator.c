/* The service that generates text: plan a step, compute it, and hand each part its logits. */
#include "inference/generation.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/prompt/fill.h"

#define CPU_BRISK_CHUNK 32
#define GLANCE_PRODUCTS_A_THREAD INT64_C(100000000000)
#define SHORTEST_GLANCE 512
#define REMEMBERED_USERS 256
#define REMEMBERED_TOKENS 96

struct generator {
    struct service service;
    struct generation_tools tools;
    struct list generations;
    int *batch_indices; /* of each part of the step */
    /* The end of each user's last completion: a suggestion often returns after a keystroke that
     * departed from it, so it is a good source of drafts. */
    struct cached_text last_replies[REMEMBERED_USERS];
    int n_users_seen;
};

#define EACH_GENERATION(item, generator)                                                           \
    LIST_EACH (item, &(generator)->generations, struct generation, link)

static struct generator *generator_of(struct service *service)
{
    return CONTAINER_OF(service, struct generator, service);
}

static bool is_completion(const struct generation *generation)
{
    return task_priority(&generation->task) == PRIORITY_COMPLETION;
}

static struct cached_text *last_reply_of(struct generator *generator, const char *user)
{
    for (int i = 0; i < MIN(generator->n_users_seen, REMEMBERED_USERS); i++) {
        if (str_eq(generator->last_replies[i].user, user))
            return &generator->last_replies[i];
    }
    return NULL;
}

static void remember_reply(struct generator *generator, const struct generation *generation)
{
    const struct cached_text *text = &generation->choices[0].sequence.text;
    struct cached_text *kept = last_reply_of(generator, text->user);
    if (!kept)
        kept = &generator->last_replies[generator->n_users_seen++ % REMEMBERED_USERS];
    str_assign(&kept->user, text->user);
    free(kept->tokens);
    kept->n_tokens = MIN(text->n_tokens, REMEMBERED_TOKENS);
    kept->tokens = xmemdup(text->tokens + text->n_tokens - kept->n_tokens,
                           kept->n_tokens * sizeof *kept->tokens);
}

static void *prepare(struct service *service, struct lease lease, struct task *task,
                     struct err *err)
{
    if (task->kind != TASK_EMBED)
        return generation_new(&generator_of(service)->tools, lease, task, err);
    err_set(err, ERR_INVALID_REQUEST,
            "this model is loaded to generate text" REMEDY "add one with `kennel model add NAME "
            "--role embedding`");
    return NULL;
}

static void discard(void *generation)
{
    generation_free(generation);
}

static void end_generation(struct generator *generator, struct generation *generation)
{
    if (generation->task.kind != TASK_CHAT && generation->prompt_read_us &&
        !generation->is_widening)
        remember_reply(generator, generation);
    list_remove(&generator->generations, &generation->link);
    generator->service.n_requests--;
    generator->service.n_completions -= is_completion(generation);
    generation_free(generation);
}

static int start(struct service *service, void *prepared, struct err *err)
{
    struct generator *generator = generator_of(service);
    struct generation *generation = prepared;
    if (adapter_set_hold(&generator->tools.adapters, &generation->task, err) < 0)
        return -1;
    /* What it has read stays cached, and the next glance takes it up. */
    EACH_GENERATION (other, generator) {
        if (other->is_widening && str_eq(other->owner, generation->owner))
            end_generation(generator, other);
    }
    generation_start(generation);
    const struct cached_text *last = last_reply_of(generator, generation->owner);
    for (int i = 0; last && i < last->n_tokens; i++)
        tokens_add(&generation->earlier, last->tokens[i]);
    list_append(&generator->generations, &generation->link);
    service->n_requests++;
    service->n_completions += is_completion(generation);
    return 0;
}

static void cancel(struct service *service, int64_t id)
{
    EACH_GENERATION (generation, generator_of(service)) {
        if (id == EVERY_REQUEST || (id == generation->lease.id && !generation->is_widening))
            end_generation(generator_of(service), generation);
    }
}

static enum outcome compute(struct generator *generator, const struct step *step)
{
    struct generation_tools *tools = &generator->tools;
    struct runner *runner = &tools->workshop->runner;
    runner_add_step(runner, step, &tools->scheduler.cache, generator->batch_indices);
    int64_t began_us = monotonic_us();
    enum outcome outcome = runner_compute(runner);
    if (outcome != OUTCOME_COMPUTED)
        return outcome;
    int64_t took_us = monotonic_us() - began_us;
    runner_drop_filler(runner, step, &tools->scheduler.cache);
    scheduler_time_step(&tools->scheduler, took_us);
    if (step->n_outputs == MAX(step->n_tokens, step->block.width * step->block.height))
        drafter_time_step(&tools->drafter, step->n_tokens, took_us);
    return outcome;
}

/* An adapter that was dropped for others is loaded again, and by then its file may be gone. */
static bool apply_adapter(struct generator *generator, const struct step *step)
{
    struct generation_tools *tools = &generator->tools;
    struct generation *generation = choice_of(step->parts[0].sequence)->generation;
    struct err err;
    if (adapter_set_apply(&tools->adapters, &generation->task, &err) == 0)
        return true;
    scheduler_abandon_step(&tools->scheduler);
    if (!generation->is_widening)
        outbox_add(&tools->workshop->outbox, generation->lease,
                   (struct result){RESULT_ERROR, .error = &err}, true);
    end_generation(generator, generation);
    return false;
}

/* A busy worker has no time to widen, and the slot would be somebody else's. */
static void conclude(struct generator *generator, struct generation *generation)
{
    if (!generation->is_glance || generator->service.n_completions > 1) {
        end_generation(generator, generation);
        return;
    }
    remember_reply(generator, generation);
    generator->service.n_completions--;
    generation_widen(generation);
}

static enum outcome take_step(struct service *service)
{
    struct generator *generator = generator_of(service);
    struct generation_tools *tools = &generator->tools;
    int n_sequences =
        MIN((int)tools->scheduler.sequences.count, tools->scheduler.cache.limits.layout.n_slots);
    if (tools->pages.vault.folder)
        scheduler_admit(&tools->scheduler, monotonic_us());
    EACH_GENERATION (generation, generator) {
        generation_turn_pages(generation);
        if (tools->drafting)
            generation_draft(generation, n_sequences);
    }
    const struct step *step = scheduler_plan(&tools->scheduler, monotonic_us());
    if (step->n_parts == 0 || !apply_adapter(generator, step))
        return OUTCOME_ABANDONED;
    enum outcome outcome = compute(generator, step);
    if (outcome != OUTCOME_COMPUTED) {
        scheduler_abandon_step(&tools->scheduler);
        return outcome;
    }
    for (int i = 0; i < step->n_parts; i++)
        generation_advance(&step->parts[i], generator->batch_indices[i]);
    EACH_GENERATION (generation, generator) {
        if (generation->n_unfinished == 0)
            conclude(generator, generation);
    }
    return outcome;
}

/* A cancelled completion's step is finished, since the next keystroke will want that prefill. */
static bool should_abandon(struct service *service, unsigned news)
{
    struct generation_tools *tools = &generator_of(service)->tools;
    const struct step *step = &tools->scheduler.step;
    if (!step->may_abandon || !(news & (NEWS_COMPLETION | NEWS_CANCEL)))
        return false;
    bool all_cancelled = true;
    for (int i = 0; i < step->n_parts && all_cancelled; i++) {
        int64_t id = choice_of(step->parts[i].sequence)->generation->lease.id;
        all_cancelled = worker_client_will_cancel(tools->workshop->outbox.client, id);
    }
    bool is_awaited = news & NEWS_COMPLETION;
    return step->has_completion ? is_awaited && !all_cancelled : is_awaited || all_cancelled;
}

static void free_generator(struct service *service)
{
    struct generator *generator = generator_of(service);
    cancel(service, EVERY_REQUEST);
    for (int i = 0; i < REMEMBERED_USERS; i++) {
        free(generator->last_replies[i].user);
        free(generator->last_replies[i].tokens);
    }
    vault_close(&generator->tools.pages.vault);
    adapter_set_release(&generator->tools.adapters);
    scheduler_release(&generator->tools.scheduler);
    free(generator->tools.candidates);
    free(generator->tools.raw_logits);
    free(generator->batch_indices);
    free(generator);
}

static void init_scheduler(struct scheduler *scheduler, struct runner *runner)
{
    const struct load_settings *settings = &runner->settings;
    struct scheduler_limits limits = {.batch_tokens = settings->micro_batch,
                                      .batch_outputs = settings->max_outputs,
                                      .brisk_chunk = CPU_BRISK_CHUNK,
                                      .is_paced = settings->n_gpus > 0};
    struct cache_limits cache = {.layout = runner->layout,
                                 .host_bytes =
                                     load_settings_swap(settings) ? settings->host_cache_bytes : 0,
                                 .whole_only = runner->is_recurrent};
    scheduler_init(scheduler, limits, cache, runner_cache_engine(runner));
}

/* About what the cores read in a second. A GPU reads any prompt soon enough, and a
 * recurrent model could not reuse what was read for the keystrokes to come. */
static int glance_tokens(const struct runner *runner)
{
    const char *text = getenv("KENNEL_GLANCE_TOKENS");
    int64_t n_tokens = GLANCE_PRODUCTS_A_THREAD * runner->settings.threads /
                       (int64_t)MAX(llama_model_n_params(runner->model), 1);
    n_tokens = runner->settings.n_gpus || runner->is_recurrent
                   ? 0
                   : CLAMP(n_tokens, SHORTEST_GLANCE, INT32_MAX);
    struct err err;
    if (!str_empty(text) && parse_int(text, 0, INT32_MAX, &n_tokens, &err) < 0)
        log_warning("KENNEL_GLANCE_TOKENS: %s", err.message);
    return n_tokens > 0 ? (int)MAX(n_tokens, FILL_MIN_CONTEXT) : 0;
}

struct service *generator_new(struct workshop *workshop)
{
    struct generator *generator = xcalloc(1, sizeof *generator);
    generator->service = (struct service){
        prepare, discard, start, cancel, take_step, should_abandon, .free = free_generator};
    generator->batch_indices = xcalloc(workshop->runner.layout.n_slots, sizeof(int));
    generator->tools = (struct generation_tools){
        .workshop = workshop,
        .adapters = {workshop->data_dir, workshop->model_path, &workshop->runner,
                     &generator->tools.scheduler.cache.shelf},
        .drafter = drafter_new(),
        .drafting = !str_eq(getenv("KENNEL_DRAFT"), "0"),
        .glance_tokens = glance_tokens(&workshop->runner),
        .candidates = xcalloc(workshop->runner.n_vocab, sizeof(struct candidate)),
        .raw_logits = xcalloc(workshop->runner.n_vocab, sizeof(float))};
    init_scheduler(&generator->tools.scheduler, &workshop->runner);
    generator->tools.pages = chat_pages_open(workshop->data_dir, workshop->model_path,
                                             &workshop->runner, &generator->tools.scheduler.cache);
    return &generator->service;
}
