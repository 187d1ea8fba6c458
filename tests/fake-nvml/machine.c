#include "tests/fake-nvml/machine.h"

const struct json *fake_machine(void)
{
    static struct json *machine;
    const char *path = getenv("FAKE_NVML_FILE");
    struct err err;
    if (!machine && !(machine = json_parse_file(path ? path : "", MIB, &err)))
        BUG("FAKE_NVML_FILE: %s", err.message);
    return machine;
}

const struct json *fake_gpu(size_t index)
{
    JSON_EACH (gpu, json_get(fake_machine(), "gpus")) {
        if (index-- == 0)
            return gpu;
    }
    return NULL;
}
