#include "lib/plan/oom.h"

#include <ctype.h>
#include <fnmatch.h>

#define MAX_LINE 1024

/* Shell patterns for whole lines, each the wording of one library. A bare "out of memory" is not
 * among them, since a path or a model's name may hold those words. */
static const char *const failures[] = {
    /* Kennel's own, first on its line or after a prefix. */
    "out of memory",
    "out of memory[:,]*",
    "*[]:] out of memory",
    "*[]:Z] out of memory[:,]*",
    /* ggml and libllama: NULL from a loader, and -2 from decode. */
    "*: insufficient memory (attempted to allocate *",
    "*: failed to allocate*[0-9] MB",
    "*: failed to allocate *buffer of size [0-9]*",
    "*failed to allocate buffer for [kr][vs] cache*",
    "*failed to allocate buffer for lora adapter*",
    "*failed to allocate compute *buffers*",
    "*unable to allocate * buffer*",
    "*: failed to allocate graph",
    "*graph allocation: failed to reserve memory*",
    "*GGML status: error (failed to allocate memory)*",
    /* ggml's assertions on what malloc returned. */
    "*GGML_ASSERT(ctx->mem_buffer != NULL) failed*",
    "*GGML_ASSERT(galloc* != NULL) failed*",
    /* The C and C++ runtimes, the loader, OpenMP and MKL. */
    "*std::bad_alloc*",
    "*: [Cc]annot allocate memory",
    "cannot allocate memory for thread-local data*",
    "*: failed to map segment from shared object*",
    "*: cannot map zero-fill pages*",
    "libgomp: Out of memory*",
    "libgomp: Thread creation failed: Resource temporarily unavailable",
    "OMP: Error #*: Memory allocation failed*",
    "OMP: Error #34: System unable to allocate necessary resources*",
    /* Python, PyTorch and vLLM. */
    "*MemoryError",
    "*DefaultCPUAllocator: *allocate*",
    "*Available memory on node * is less than *",
    "*No available memory for the cache blocks*",
    "*To serve at least one request with * is needed, which is larger than *",
    /* Vulkan, on the host's side. */
    "*ErrorOutOfHostMemory*",
    "*vk::OutOfHostMemoryError*",
};

static const char *const gpu_failures[] = {
    "*cudaMalloc* failed: out of memory*",
    "*CUDA error: out of memory*",
    "*CUDA out of memory*",
    "*Free memory on device * is less than desired GPU memory utilization*",
    "*CUDA error: CUBLAS_STATUS_ALLOC_FAILED*",
    "*CUDA error: the resource allocation failed*",
    "*CUDA_ERROR_OUT_OF_MEMORY*",
    "*cudaErrorMemoryAllocation*",
    "*ErrorOutOfDeviceMemory*",
    "*vk::OutOfDeviceMemoryError*",
    "*ggml_vulkan: Device memory allocation of size * failed*",
    "*: failed to allocate CUDA[0-9]* buffer of size *",
    "*: failed to allocate Vulkan[0-9]* buffer of size *",
    "*unable to allocate CUDA[0-9]* buffer*",
    "*unable to allocate Vulkan[0-9]* buffer*",
};

/* The engine goes on after these; and the loader blames a mapping when a mount forbids programs. */
static const char *const harmless[] = {
    "*pinned memory*",
    "*failed to mlock*",
    "*madvise*",
    "*Operation not permitted*",
};

/* MKL exits when it cannot map its kernels, but says the same when they are not installed. It is a
 * lack of memory only where the loader did not miss a file. */
static const char *const mkl_gave_up[] = {"*MKL FATAL ERROR: Cannot load *"};
#define MISSING_FILE "No such file or directory"

static bool matches(const char *const *patterns, size_t count, const char *line)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], line, 0) == 0)
            return true;
    }
    return false;
}
#define MATCHES(patterns, line) matches((patterns), ARRAY_LEN(patterns), (line))

/* The engine's "MB" is 1,024 KiB too. */
static int64_t unit_bytes(const char *text)
{
    text += strspn(text, " ");
    if (str_starts_with(text, "GiB"))
        return GIB;
    if (str_starts_with(text, "MiB") || str_starts_with(text, "MB"))
        return MIB;
    return str_starts_with(text, "KiB") ? KIB : 1;
}

static int64_t wanted_bytes(const char *line)
{
    static const char *const leads[] = {"of size ", "allocating ", "allocate ", "wanted "};
    for (size_t i = 0; i < ARRAY_LEN(leads); i++) {
        for (const char *at = line; (at = strstr(at, leads[i]));) {
            at += strlen(leads[i]);
            at += strspn(at, " ");
            if (!isdigit((unsigned char)*at))
                continue;
            char *unit;
            double number = strtod(at, &unit);
            return (int64_t)MIN(number * (double)unit_bytes(unit), 0x1p53);
        }
    }
    return 0;
}

/* The first line with a size is the cause; those after it report its consequences. */
static void note_line(const char *line, bool on_gpu, struct oom_evidence *evidence)
{
    int64_t bytes = wanted_bytes(line);
    evidence->on_gpu |= on_gpu;
    if (!evidence->line[0] || (bytes && !evidence->wanted_bytes)) {
        STR_COPY(evidence->line, line);
        evidence->wanted_bytes = bytes;
    }
}

bool oom_recognize(const char *text, struct oom_evidence *evidence)
{
    struct oom_evidence found = {0};
    bool file_missing = text && strstr(text, MISSING_FILE);
    for (const char *at = text; at && *at; at += strspn(at, "\r\n")) {
        char line[MAX_LINE];
        size_t len = strcspn(at, "\r\n");
        str_copy(line, MIN(sizeof(line), len + 1), at);
        at += len;
        if (MATCHES(harmless, line))
            continue;
        bool on_gpu = MATCHES(gpu_failures, line);
        if (on_gpu || MATCHES(failures, line) || (!file_missing && MATCHES(mkl_gave_up, line)))
            note_line(line, on_gpu, &found);
    }
    if (evidence)
        *evidence = found;
    return found.line[0] != '\0';
}
