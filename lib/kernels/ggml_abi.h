/* The layout of ggml's back-end interface, version 2, which its packages do not install.
 * Slots that we leave empty are declared as `unused_slot`. */
#pragma once

#include <ggml-backend.h>

#define GGML_ABI_VERSION 2
/* The release of ggml that this layout, and the meaning of each op's parameters, were read from. */
#define GGML_ABI_RELEASE "0.12.0"

typedef void (*unused_slot)(void);

struct ggml_backend {
    ggml_guid_t guid;
    const char *(*get_name)(ggml_backend_t backend);
    void (*free)(ggml_backend_t backend);
    unused_slot asynchronous_copies[5], synchronize, graph_plans[4];
    enum ggml_status (*graph_compute)(ggml_backend_t backend, struct ggml_cgraph *graph);
    unused_slot events[2], graph_optimize;
    ggml_backend_dev_t device;
    void *context;
};

struct ggml_backend_device {
    const char *(*get_name)(ggml_backend_dev_t device);
    const char *(*get_description)(ggml_backend_dev_t device);
    void (*get_memory)(ggml_backend_dev_t device, size_t *available, size_t *total);
    enum ggml_backend_dev_type (*get_type)(ggml_backend_dev_t device);
    void (*get_props)(ggml_backend_dev_t device, struct ggml_backend_dev_props *props);
    ggml_backend_t (*init_backend)(ggml_backend_dev_t device, const char *params);
    ggml_backend_buffer_type_t (*get_buffer_type)(ggml_backend_dev_t device);
    unused_slot get_host_buffer_type, buffer_from_host_ptr;
    bool (*supports_op)(ggml_backend_dev_t device, const struct ggml_tensor *op);
    bool (*supports_buft)(ggml_backend_dev_t device, ggml_backend_buffer_type_t type);
    unused_slot offload_op, events[3];
    ggml_backend_reg_t reg;
    void *context;
};

struct ggml_backend_reg {
    int api_version;
    const char *(*get_name)(ggml_backend_reg_t reg);
    size_t (*get_device_count)(ggml_backend_reg_t reg);
    ggml_backend_dev_t (*get_device)(ggml_backend_reg_t reg, size_t index);
    void *(*get_proc_address)(ggml_backend_reg_t reg, const char *name);
    void *context;
};
