/* The same library is a ggml back end named CUDA, for GGML_BACKEND_PATH. It can only be listed. */
#include "lib/kernels/ggml_abi.h"
#include "tests/fake-nvml/machine.h"

ggml_backend_reg_t ggml_backend_init(void);

static const char *device_name(__attribute__((unused)) ggml_backend_dev_t device)
{
    return "CUDA0";
}

static enum ggml_backend_dev_type device_type(__attribute__((unused)) ggml_backend_dev_t device)
{
    return GGML_BACKEND_DEVICE_TYPE_GPU;
}

static const char *backend_name(__attribute__((unused)) ggml_backend_reg_t backend)
{
    return "CUDA";
}

static size_t count_devices(__attribute__((unused)) ggml_backend_reg_t backend)
{
    const struct json *machine = fake_machine();
    return fake_gpu(0) && !json_get(machine, "fault") && json_bool(machine, "cuda", true);
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t backend,
                                     __attribute__((unused)) size_t index)
{
    static struct ggml_backend_device device = {
        .get_name = device_name, .get_description = device_name, .get_type = device_type};
    device.reg = backend;
    return &device;
}

ggml_backend_reg_t ggml_backend_init(void)
{
    static struct ggml_backend_reg backend = {.api_version = GGML_ABI_VERSION,
                                              .get_name = backend_name,
                                              .get_device_count = count_devices,
                                              .get_device = get_device};
    return &backend;
}
