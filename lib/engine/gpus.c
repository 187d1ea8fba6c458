#include "lib/engine/gpus.h"

#include "lib/common/file.h"

#include <glob.h>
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

/* Vulkan knows an NVIDIA GPU only by its PCI address, which names the driver's folder for it. */
static void find_pci_address(const char *uuid, char *address, size_t size)
{
    glob_t files;
    int rc = glob("/proc/driver/nvidia/gpus/*/information", 0, NULL, &files);
    for (size_t i = 0; rc == 0 && i < files.gl_pathc; i++) {
        struct buf text = {0};
        struct err ignored;
        char *folder = path_folder(files.gl_pathv[i]);
        if (file_read(files.gl_pathv[i], MIB, &text, &ignored) == 0 && strstr(buf_str(&text), uuid))
            str_copy(address, size, path_base_name(folder));
        free(folder);
        buf_release(&text);
    }
    globfree(&files);
}

ggml_backend_dev_t engine_find_gpu(const char *id, struct err *err)
{
    ggml_backend_dev_t found = find_by_uuid(id);
    char address[64];
    STR_COPY(address, id);
    if (!found && str_starts_with(id, "GPU-"))
        find_pci_address(id, address, sizeof(address));
    struct buf seen = {0};
    for (size_t i = 0; !found && i < ggml_backend_dev_count(); i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        if (!is_gpu(device))
            continue;
        struct ggml_backend_dev_props about;
        ggml_backend_dev_get_props(device, &about);
        if (str_eq(id, about.name) || str_eq(address, about.device_id))
            found = device;
        buf_printf(&seen, "%s%s (%s)", seen.len ? ", " : "", about.name, about.description);
    }
    if (!found)
        err_set(err, ERR_NOT_FOUND, "the GPU %s is missing: the engine sees %s", id,
                seen.len ? buf_str(&seen) : "no GPU");
    buf_release(&seen);
    return found;
}
