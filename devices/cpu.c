#include "devices/cpu.h"

#include "devices/cgroup.h"
#include "devices/sysfile.h"
#include "lib/common/buf.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* Up to this many threads, a core's second one still adds speed. Beyond, memory is the limit. */
#define FEW_THREADS 4

static void read_identity(const char *root, struct cpu_device *cpu)
{
    static const char *const features[][2] = {
        {"avx2", "AVX2"},       {"fma", "FMA"},    {"f16c", "F16C"},
        {"avx512f", "AVX-512"}, {"asimd", "NEON"},
    };
    char *info = sysfile_read(root, "proc/cpuinfo");
    const char *name = sysfile_value(info, "model name"), *flags = sysfile_value(info, "flags");
    name = name ? name : "CPU";
    flags = flags ? flags : sysfile_value(info, "Features");
    str_copy(cpu->name, MIN(sizeof(cpu->name), strcspn(name, "\n") + 1), name);

    struct buf found = {0};
    for (size_t i = 0; flags && i < ARRAY_LEN(features); i++) {
        if (sysfile_has_word(flags, " ", features[i][0]))
            buf_printf(&found, "%s%s", found.len ? " " : "", features[i][1]);
    }
    STR_COPY(cpu->features, buf_str(&found));
    buf_release(&found);
    free(info);
}

/* A core is known by the first of its threads. */
static int count_physical(const char *root, const cpu_set_t *allowed)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int i = 0; i < CPU_SETSIZE; i++) {
        if (!CPU_ISSET(i, allowed))
            continue;
        char name[96];
        snprintf(name, sizeof(name), "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 i);
        int64_t first = sysfile_number(root, name);
        CPU_SET(first < 0 ? i : first, &cores);
    }
    return CPU_COUNT(&cores);
}

static void count_cores(const char *root, struct cpu_device *cpu)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
    cpu->logical_cores = known ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
    int physical = known ? count_physical(root, &allowed) : cpu->logical_cores;
    cpu->cores = MAX(physical, MIN(cpu->logical_cores, FEW_THREADS));
    /* Rounded down, since one throttled thread holds up all the others at each barrier. */
    if (cpu->core_limit > 0 && cpu->core_limit < cpu->cores)
        cpu->cores = MAX((int)cpu->core_limit, 1);
}

void cpu_probe(const char *root, struct cpu_device *cpu)
{
    struct cgroup_limits limits = cgroup_limits(root);
    *cpu = (struct cpu_device){.core_limit = limits.cores, .limit_bytes = limits.memory_bytes};
    read_identity(root, cpu);
    count_cores(root, cpu);

    char *memory = sysfile_read(root, "proc/meminfo");
    cpu->total_bytes = sysfile_figure(memory, "MemTotal") * KIB;
    cpu->free_bytes = sysfile_figure(memory, "MemAvailable") * KIB;
    free(memory);
    if (limits.memory_bytes) {
        cpu->total_bytes = MIN(cpu->total_bytes, limits.memory_bytes);
        cpu->free_bytes = MIN(cpu->free_bytes, limits.free_bytes);
    }
}
