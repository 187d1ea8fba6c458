/* What ggml sees: one registry entry, one accelerator device on host memory, and its back ends. */
#include "lib/kernels/backend.h"

#include <ggml-cpu.h>

#include "lib/common/log.h"
#include "lib/kernels/choose.h"
#include "lib/kernels/ggml_abi.h"
#include "lib/kernels/graph.h"
#include "lib/kernels/kernels.h"

#define NAME "Kennel"
#define GPUS_MAX 16 /* ggml's scheduler takes no more back ends than this */

struct instance {
    struct ggml_backend backend;
    struct runner runner;
    ggml_abort_callback should_abort;
    void *abort_context;
};

static struct ggml_backend_reg registry_entry;
static struct ggml_backend_device our_device;
static const struct isa *registered_isa;
static kernels_between_ops_fn *between_ops;
static void *between_ops_context;
static bool is_rehearsal;
static ggml_backend_dev_t gpus[GPUS_MAX];
static size_t n_gpus;

void kernels_set_between_ops(kernels_between_ops_fn *callback, void *context)
{
    between_ops = callback;
    between_ops_context = context;
}

void kernels_set_rehearsal(bool is_on)
{
    is_rehearsal = is_on;
}

void kernels_set_gpus(struct ggml_backend_device *const *devices, size_t count)
{
    n_gpus = MIN(count, GPUS_MAX);
    for (size_t i = 0; i < n_gpus; i++)
        gpus[i] = devices[i];
}

static bool should_stop(void *context)
{
    const struct instance *instance = context;
    if (between_ops && between_ops(between_ops_context))
        return true;
    return instance->should_abort && instance->should_abort(instance->abort_context);
}

static const char *backend_name(UNUSED ggml_backend_t backend)
{
    return NAME;
}

static void backend_free(ggml_backend_t backend)
{
    struct instance *instance = backend->context;
    kernels_runner_release(&instance->runner);
    free(instance);
}

static enum ggml_status backend_compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
    struct instance *instance = backend->context;
    instance->runner.rehearses = is_rehearsal;
    return kernels_run_graph(&instance->runner, graph);
}

void kernels_backend_set_threads(ggml_backend_t backend, int n_threads)
{
    struct instance *instance = backend->context;
    pool_set_threads(instance->runner.pool, n_threads);
}

static void backend_set_abort(ggml_backend_t backend, ggml_abort_callback callback, void *context)
{
    struct instance *instance = backend->context;
    instance->should_abort = callback;
    instance->abort_context = context;
}

ggml_backend_t kernels_backend_new(const struct isa *isa)
{
    static ggml_guid guid = "kennel kernels";
    struct instance *instance = xcalloc(1, sizeof(*instance));
    instance->runner = (struct runner){.isa = isa, .pool = pool_new(should_stop, instance)};
    instance->backend = (struct ggml_backend){
        .guid = &guid,
        .get_name = backend_name,
        .free = backend_free,
        .graph_compute = backend_compute,
        .device = &our_device,
        .context = instance,
    };
    return &instance->backend;
}

static const char *device_name(UNUSED ggml_backend_dev_t device)
{
    return NAME;
}

static const char *device_description(UNUSED ggml_backend_dev_t device)
{
    return "Kennel's vector kernels";
}

static void device_memory(UNUSED ggml_backend_dev_t device, size_t *available, size_t *total)
{
    *available = *total = 0;
}

static enum ggml_backend_dev_type device_type(UNUSED ggml_backend_dev_t device)
{
    return GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

static void device_props(ggml_backend_dev_t device, struct ggml_backend_dev_props *props)
{
    *props = (struct ggml_backend_dev_props){
        .name = device_name(device),
        .description = device_description(device),
        .type = device_type(device),
    };
}

static ggml_backend_t device_init(UNUSED ggml_backend_dev_t device, UNUSED const char *params)
{
    return kernels_backend_new(registered_isa);
}

static ggml_backend_buffer_type_t device_buffer_type(UNUSED ggml_backend_dev_t device)
{
    return ggml_backend_cpu_buffer_type();
}

static bool reads_weights(const struct ggml_tensor *op)
{
    for (int i = 0; i < GGML_MAX_SRC; i++) {
        ggml_backend_buffer_t buffer = op->src[i] ? op->src[i]->buffer : NULL;
        if (buffer && ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
            return true;
    }
    return false;
}

/* The scheduler offers a GPU only those ops on host weights that fell to ggml's own CPU back end.
 * It also spreads any other back end over neighbouring ops, so the embedding's lookup would draw
 * the first layer to us, and a large write to the KV cache the attention that follows it. */
static bool gpu_has_first_claim(const struct ggml_tensor *op)
{
    for (size_t i = 0; i < n_gpus; i++) {
        if (op->op == GGML_OP_GET_ROWS)
            return true;
        if (op->op == GGML_OP_SET_ROWS && ggml_backend_dev_offload_op(gpus[i], op->src[0]))
            return true;
        if (op->op != GGML_OP_ROPE && reads_weights(op) &&
            ggml_backend_dev_supports_op(gpus[i], op) && ggml_backend_dev_offload_op(gpus[i], op))
            return true;
    }
    return false;
}

static bool device_supports_op(UNUSED ggml_backend_dev_t device, const struct ggml_tensor *op)
{
    return kernels_can_run(op) && !gpu_has_first_claim(op);
}

static bool device_supports_buffers(UNUSED ggml_backend_dev_t device,
                                    ggml_backend_buffer_type_t type)
{
    return ggml_backend_buft_is_host(type);
}

static struct ggml_backend_device our_device = {
    .get_name = device_name,
    .get_description = device_description,
    .get_memory = device_memory,
    .get_type = device_type,
    .get_props = device_props,
    .init_backend = device_init,
    .get_buffer_type = device_buffer_type,
    .supports_op = device_supports_op,
    .supports_buft = device_supports_buffers,
    .reg = &registry_entry,
};

static const char *entry_name(UNUSED ggml_backend_reg_t entry)
{
    return NAME;
}

static size_t entry_device_count(UNUSED ggml_backend_reg_t entry)
{
    return 1;
}

static ggml_backend_dev_t entry_device(UNUSED ggml_backend_reg_t entry, UNUSED size_t index)
{
    return &our_device;
}

static void *entry_function(UNUSED ggml_backend_reg_t entry, const char *name)
{
    if (str_eq(name, "ggml_backend_set_n_threads"))
        return (void *)kernels_backend_set_threads;
    if (str_eq(name, "ggml_backend_set_abort_callback"))
        return (void *)backend_set_abort;
    return NULL;
}

static struct ggml_backend_reg registry_entry = {
    .api_version = GGML_ABI_VERSION,
    .get_name = entry_name,
    .get_device_count = entry_device_count,
    .get_device = entry_device,
    .get_proc_address = entry_function,
};

const char *kernels_register(void)
{
    static bool decided;
    if (!decided) {
        decided = true;
        struct kernels_host host = kernels_detect_host();
        const char *warning;
        registered_isa = kernels_choose(&host, &warning);
        if (warning)
            log_warning("ignoring KENNEL_KERNELS=%s: %s", host.setting, warning);
        if (registered_isa)
            ggml_backend_register(&registry_entry);
    }
    return registered_isa ? registered_isa->name : NULL;
}
