#include "lib/engine/gpus.h"

#include "lib/common/buf.h"

#include <stdio.h>

static bool is_gpu(ggml_backend_dev_t device)
{
    enum ggml_backend_dev_type type = ggml_backend_dev_type(device);
    return type == GGML_BACKEND_DEVICE_TYPE_GPU || type == GGML_BACKEND_DEVICE_TYPE_IGPU;
}

/* CUDA numbers its devices in the order of CUDA_VISIBLE_DEVICES, where the watchdog lists UUIDs. */
static ggml_backend_dev_t find_by_uuid(const char *uuid)
{
    const char *at = getenv("CUDA_VISIBLE_DEVICES");
    for (int index = 0; !str_empty(at); index++) {
        size_t len = strcspn(at, ",");
        if (len == strlen(uuid) && memcmp(at, uuid, len) == 0) {
            char name[32];
            snprintf(name, sizeof name, "CUDA%d", index);
            return ggml_backend_dev_by_name(name);
        }
        at += len + (at[len] == ',');
    }
    return NULL;
}

ggml_backend_dev_t engine_find_gpu(const char *id, struct err *err)
{
    ggml_backend_dev_t found = find_by_uuid(id);
    struct buf seen = {0};
    for (size_t i = 0; !found && i < ggml_backend_dev_count(); i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        if (!is_gpu(device))
            continue;
        struct ggml_backend_dev_props about;
        ggml_backend_dev_get_props(device, &about);
        if (str_eq(id, about.name) || str_eq(id, about.device_id))
            found = device;
        buf_printf(&seen, "%s%s (%s)", seen.len ? ", " : "", about.name, about.description);
    }
    if (!found)
        err_set(err, ERR_NOT_FOUND, "the GPU %s is missing: the engine sees %s", id,
                seen.len ? buf_str(&seen) : "no GPU");
    buf_release(&seen);
    return found;
}
