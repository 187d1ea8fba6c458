/* Adds up the costs device by device, with the layers placed as libllama places them. */
#include "lib/plan/plan.h"

#include <inttypes.h>

#include "lib/plan/costs.h"
#include "lib/plan/vllm.h"

static void add_up(struct device_plan *device)
{
    device->total = device->weights + device->kv_cache + device->compute + device->logits +
                    device->host_cache + device->process;
}

/* For a large batch, ggml computes the host's layers on the first GPU, a few matrices at a time. */
static int64_t staging_bytes(const struct model_shape *shape, const struct load_settings *settings,
                             const struct plan_costs *costs)
{
    if (settings->gpu_layers <= shape->n_layers)
        return costs->layer_weights + costs->layer_experts + costs->layer_cache;
    return settings->cpu_expert_layers > 0 ? costs->layer_experts : 0;
}

struct device_plan plan_gpu(const struct model_shape *shape, const struct load_settings *settings,
                            const struct plan_costs *costs, int index, int first, int count)
{
    struct device_plan gpu = {.process = costs->gpu_process};
    int64_t staging = index == 0 ? staging_bytes(shape, settings, costs) : 0;
    int end = MIN(first + count, shape->n_layers), n_layers = MAX(end - first, 0);
    int n_with_experts = MAX(end - MAX(first, settings->cpu_expert_layers), 0);
    gpu.weights = n_layers * (costs->layer_weights + costs->layer_adapters) +
                  n_with_experts * costs->layer_experts;
    gpu.kv_cache = n_layers * costs->layer_cache;
    if (count > 0 || staging > 0)
        gpu.compute = costs->activations + costs->mask + staging;
    if (count > 0 && first + count > shape->n_layers) {
        gpu.weights += costs->output_weights;
        gpu.logits = costs->gpu_logits;
    }
    add_up(&gpu);
    return gpu;
}

/* libllama offloads the last layers, the output among them, and gives the k-th of n to the first
 * GPU whose running share exceeds k / n. It compares floats, so this does too. */
void plan_count_layers(const struct load_settings *settings, int n_offloaded, int *counts)
{
    float running[MAX_GPUS], sum = 0;
    for (int i = 0; i < settings->n_gpus; i++)
        running[i] = sum += (float)settings->split[i];
    for (int k = 0, gpu = 0; k < n_offloaded; k++) {
        while (gpu + 1 < settings->n_gpus && running[gpu] / sum <= (float)k / (float)n_offloaded)
            gpu++;
        counts[gpu]++;
    }
}

static struct device_plan plan_host(const struct model_shape *shape,
                                    const struct load_settings *settings,
                                    const struct plan_costs *costs, int n_offloaded)
{
    int n_layers = MIN(shape->n_layers + 1 - n_offloaded, shape->n_layers);
    int n_with_experts = CLAMP(settings->cpu_expert_layers, n_layers, shape->n_layers);
    bool has_output = n_offloaded == 0, computes = has_output || n_with_experts > 0;
    struct device_plan host = {
        .weights = has_output ? shape->weight_bytes
                              : costs->host_weights + n_layers * costs->layer_weights +
                                    n_with_experts * costs->layer_experts,
        .kv_cache = n_layers * costs->layer_cache,
        .compute = costs->mask + (computes ? costs->activations + costs->host_scratch : 0),
        /* The graph writes the rows in the compute buffer, and libllama then copies them out. */
        .logits = costs->host_logits * (has_output && !shape->is_encoder ? 2 : 1),
        .host_cache = settings->host_cache_bytes,
        .process = costs->host_process,
    };
    add_up(&host);
    return host;
}

struct plan plan_memory(const struct model_shape *shape, const struct load_settings *settings)
{
    if (shape->under_vllm)
        return vllm_plan_memory(shape, settings);
    struct plan plan = {.settings = *settings};
    struct plan_costs costs = plan_costs(shape, settings);
    int n_offloaded = settings->n_gpus ? MIN(settings->gpu_layers, shape->n_layers + 1) : 0;
    int counts[MAX_GPUS] = {0};
    plan_count_layers(settings, n_offloaded, counts);
    plan.host = plan_host(shape, settings, &costs, n_offloaded);
    for (int i = 0, first = shape->n_layers + 1 - n_offloaded; i < settings->n_gpus; i++) {
        plan.gpus[i] = plan_gpu(shape, settings, &costs, i, first, counts[i]);
        plan.gpu_bytes += plan.gpus[i].total;
        first += counts[i];
    }
    return plan;
}

static int check_device(const char *name, int64_t needed, int64_t free_bytes, bool capped,
                        struct err *err)
{
    if (needed <= free_bytes)
        return 0;
    return fail_as(err, ERR_OUT_OF_MEMORY, "needs %" PRId64 " MiB on %s, where %s%" PRId64 " MiB%s",
                   (needed + MIB - 1) / MIB, name, capped ? "--memory leaves " : "",
                   MAX(free_bytes, 0) / MIB, capped ? "" : " are free");
}

int plan_check(const struct plan *plan, const struct plan_budget *budget, struct err *err)
{
    for (int i = 0; i < plan->settings.n_gpus; i++) {
        if (check_device(plan->settings.gpus[i], plan->gpus[i].total, budget->gpus[i].bytes,
                         budget->gpus[i].capped, err))
            return -1;
    }
    return check_device("the CPU", plan->host.total, budget->host_bytes, budget->host_capped, err);
}

int64_t plan_shortfall(const struct plan *plan, const struct plan_budget *budget)
{
    int64_t missing = MAX(plan->host.total - budget->host_bytes, 0);
    for (int i = 0; i < plan->settings.n_gpus; i++)
        missing += MAX(plan->gpus[i].total - budget->gpus[i].bytes, 0);
    return missing;
}

struct plan_budget plan_budget_from_report(const struct device_report *report, int64_t cap_bytes)
{
    int64_t cap = cap_bytes > 0 ? cap_bytes : INT64_MAX;
    struct plan_budget budget = {.cores = report->cpu.cores,
                                 .host_bytes = MIN(report->cpu.free_bytes, cap),
                                 .host_capped = cap < report->cpu.free_bytes};
    for (int i = 0; i < report->n_gpus; i++) {
        if (!report->gpus[i].backend[0] || report->gpus[i].integrated)
            continue;
        STR_COPY(budget.gpus[budget.n_gpus].id, report->gpus[i].id);
        budget.gpus[budget.n_gpus].capped = cap < report->gpus[i].free_bytes;
        budget.gpus[budget.n_gpus++].bytes = MIN(report->gpus[i].free_bytes, cap);
    }
    return budget;
}

static void push_device(struct json *devices, const char *id, const struct device_plan *device,
                        const int64_t *free_bytes)
{
    struct json *json = json_push_object(devices);
    json_set_str(json, "id", id);
    json_set_int(json, "weights_bytes", device->weights);
    json_set_int(json, "kv_cache_bytes", device->kv_cache);
    json_set_int(json, "compute_bytes", device->compute);
    json_set_int(json, "logits_bytes", device->logits);
    json_set_int(json, "host_cache_bytes", device->host_cache);
    json_set_int(json, "process_bytes", device->process);
    json_set_int(json, "total_bytes", device->total);
    if (free_bytes)
        json_set_int(json, "free_bytes", *free_bytes);
}

struct json *plan_to_json(const struct plan *plan, const struct plan_budget *budget)
{
    struct json *json = json_new_object();
    json_set(json, "settings", load_settings_to_json(&plan->settings));
    json_set_int(json, "host_bytes", plan->host.total);
    json_set_int(json, "gpu_bytes", plan->gpu_bytes);
    json_set_int(json, "total_bytes", plan->host.total + plan->gpu_bytes);
    struct json *devices = json_set_array(json, "devices");
    push_device(devices, CPU_DEVICE_ID, &plan->host, budget ? &budget->host_bytes : NULL);
    for (int i = 0; i < plan->settings.n_gpus; i++)
        push_device(devices, plan->settings.gpus[i], &plan->gpus[i],
                    budget ? &budget->gpus[i].bytes : NULL);
    return json;
}
