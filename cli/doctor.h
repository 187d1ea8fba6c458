/* The checks of `kennel doctor`. Each looks, changes nothing, and gives one finding. */
#pragma once

#include "lib/plan/devices.h"

enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_FAILED };

struct finding {
    enum verdict verdict;
    char text[1024];
    const char *remedy; /* static; NULL where all is well, or where the text holds it */
};

/* The server that would start, and its host. */
struct patient {
    const char *data_dir, *host;
    int port;
    int64_t memory_cap;                  /* 0 for none */
    const struct device_report *devices; /* NULL where kennel-devices failed */
};

struct finding doctor_find(enum verdict verdict, const char *remedy, const char *format, ...)
    PRINTF_LIKE(3, 4);

typedef struct finding doctor_check_fn(const struct patient *patient);

/* doctor_devices.c; these need patient->devices. */
doctor_check_fn doctor_driver, doctor_engine, doctor_cpu, doctor_memory;
/* doctor_host.c */
doctor_check_fn doctor_disk, doctor_port, doctor_permissions;
/* doctor_hub.c */
doctor_check_fn doctor_hub;
