/* Telling a lack of memory from every other way to die, by what a process last wrote. */
#pragma once

#include "lib/common/base.h"

/* Zero means unknown. */
struct oom_evidence {
    int64_t wanted_bytes; /* the allocation that failed */
    bool on_gpu;
    char line[256]; /* the line that shows it */
};

/* Whether any line of `text` reports a failed allocation: Kennel's own, ggml's, libllama's, the C++
 * runtime's, OpenMP's, MKL's, the loader's, vLLM's, CUDA's or Vulkan's. `text` and `evidence` may
 * be NULL. The kernel's OOM kill leaves no text: it is SIGKILL with a rise in the cgroup's count.
 */
bool oom_recognize(const char *text, struct oom_evidence *evidence);
