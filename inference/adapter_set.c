#include "inference/adapter_set.h"

#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/engine/engine.h"
#include "lib/plan/oom.h"

static void apply(struct adapter_set *set, struct llama_adapter_lora *lora)
{
    if (lora != set->applied)
        runner_set_adapter(set->runner, lora);
    set->applied = lora;
}

static void drop_oldest(struct adapter_set *set)
{
    struct llama_adapter_lora *lora = set->held[--set->n_held].lora;
    if (lora == set->applied)
        apply(set, NULL);
    llama_adapter_lora_free(lora);
}

static int64_t spare_bytes(const struct adapter_set *set)
{
    const struct load_settings *settings = &set->runner->settings;
    int64_t bytes = settings->adapter_bytes ? settings->adapter_bytes : settings->host_cache_bytes;
    for (int i = 0; i < set->n_held; i++)
        bytes -= set->held[i].facts.bytes;
    return bytes;
}

static void leave_to_host_cache(struct adapter_set *set, int64_t bytes)
{
    const struct load_settings *settings = &set->runner->settings;
    if (!settings->adapter_bytes && load_settings_swap(settings))
        shelf_set_limit(set->shelf, MAX(bytes, 0));
}

/* One adapter is loaded whatever its size, since the alternative is to fail every request. */
static void make_room(struct adapter_set *set, const char *name, int64_t bytes)
{
    while (set->n_held == ADAPTER_SET_MAX_HELD || (set->n_held > 0 && spare_bytes(set) < bytes))
        drop_oldest(set);
    int64_t left = spare_bytes(set) - bytes;
    if (left < 0)
        log_warning("the adapter %s takes the worker %s past its planned memory", name,
                    format_size(-left).text);
    leave_to_host_cache(set, left);
}

/* Where memory runs out all the same, the others go. */
static struct llama_adapter_lora *read_weights(struct adapter_set *set, const char *path)
{
    for (;; drop_oldest(set)) {
        engine_forget_complaints();
        struct llama_adapter_lora *lora = llama_adapter_lora_init(set->runner->model, path);
        if (lora || set->n_held == 0 || !oom_recognize(engine_complaints(), NULL))
            return lora;
    }
}

static int explain_refusal(int64_t bytes, struct err *err)
{
    struct oom_evidence evidence;
    if (!oom_recognize(engine_complaints(), &evidence))
        return fail(err, "the engine refuses it: %.400s", engine_complaints());
    return fail_as(err, ERR_OUT_OF_MEMORY, "the %s has no room for its %s",
                   evidence.on_gpu ? "GPU" : "host", format_size(bytes).text);
}

static int load_file(struct adapter_set *set, const struct task *task, const char *path,
                     struct err *err)
{
    struct held_adapter held;
    if (adapter_check(path, set->model_path, &held.facts, err) < 0)
        return -1;
    if (!str_eq(held.facts.digest, task->adapter_digest))
        return fail_as(err, ERR_MODEL_INVALID, "its file has changed since it was added");
    make_room(set, task->adapter, held.facts.bytes);
    held.lora = read_weights(set, path);
    if (!held.lora) {
        leave_to_host_cache(set, spare_bytes(set));
        return explain_refusal(held.facts.bytes, err);
    }
    set->held[set->n_held++] = held;
    log_info("loaded the adapter %s: rank %d, %s", task->adapter, held.facts.rank,
             format_size(held.facts.bytes).text);
    return 0;
}

static int load(struct adapter_set *set, const struct task *task, struct err *err)
{
    if (adapter_check_name(task->adapter, err) < 0)
        return -1;
    char *path = adapter_path(set->data_dir, task->adapter);
    int rc = load_file(set, task, path, err);
    free(path);
    if (rc == 0)
        return 0;
    const char *remedy = err->code == ERR_OUT_OF_MEMORY
                             ? "free some memory, or lower the model's --context"
                             : "roll it back, or remove it and import a good copy";
    return fail_as(err, ERR_MODEL_FAILED, "the adapter %s cannot be served: %s" REMEDY "%s",
                   task->adapter, err->message, remedy);
}

int adapter_set_hold(struct adapter_set *set, const struct task *task, struct err *err)
{
    if (!task->adapter)
        return 0;
    int at = 0;
    while (at < set->n_held && !str_eq(set->held[at].facts.digest, task->adapter_digest))
        at++;
    if (at == set->n_held) {
        if (load(set, task, err) < 0)
            return -1;
        at = set->n_held - 1;
    }
    struct held_adapter found = set->held[at];
    memmove(set->held + 1, set->held, at * sizeof found);
    set->held[0] = found;
    return 0;
}

int adapter_set_apply(struct adapter_set *set, const struct task *task, struct err *err)
{
    if (adapter_set_hold(set, task, err) < 0)
        return -1;
    apply(set, task->adapter ? set->held[0].lora : NULL);
    return 0;
}

void adapter_set_release(struct adapter_set *set)
{
    while (set->n_held > 0)
        drop_oldest(set);
}
