#include "lib/plan/oom.h"
#include "tests/support/unit.h"

static const struct {
    const char *text;
    int64_t wanted_bytes;
    bool on_gpu;
} shortages[] = {
    {"out of memory: cannot allocate 4096 bytes", 4096, false},
    {"error: out of memory: the test batch could not allocate 1.5 GiB", 1536 * MIB, false},
    {"ggml_aligned_malloc: insufficient memory (attempted to allocate 360.00 MB)\n"
     "ggml_backend_cpu_buffer_type_alloc_buffer: failed to allocate buffer of size 377487360\n"
     "llama_init_from_model: failed to initialize the context: failed to allocate buffer for kv "
     "cache",
     360 * MIB, false},
    {"llama_model_load: error loading model: mmap failed: Cannot allocate memory\r\n", 0, false},
    {"graph_reserve: failed to allocate compute buffers\n"
     "ggml_gallocr_reserve_n_impl: failed to allocate CPU buffer of size 313262080",
     313262080, false},
    {"output_reserve: failed to allocate output buffer of size 18.50 MiB", 18944 * KIB, false},
    {"ggml_malloc: failed to allocate   2.00 MB", 2 * MIB, false},
    {"/src/ggml/src/ggml.c:1590: GGML_ASSERT(ctx->mem_buffer != NULL) failed", 0, false},
    {"terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc",
     0, false},
    {"INTEL oneMKL ERROR: libmkl_def.so.3: failed to map segment from shared object.\n"
     "Intel oneMKL FATAL ERROR: Cannot load libmkl_def.so.3.",
     0, false},
    {"Intel oneMKL FATAL ERROR: Cannot load libmkl_def.so.3.", 0, false},
    {"kennel-infer: error while loading shared libraries: libggml-vulkan.so.0: failed to map "
     "segment from shared object",
     0, false},
    {"\nlibgomp: Thread creation failed: Resource temporarily unavailable\n", 0, false},
    {"ggml_backend_cuda_buffer_type_alloc_buffer: allocating 7165.44 MiB on device 0: cudaMalloc "
     "failed: out of memory",
     (int64_t)(7165.44 * MIB), true},
    {"CUDA error: out of memory\n  current device: 0, in function alloc", 0, true},
    {"ggml_vulkan: Device memory allocation of size 1073741824 failed.\n"
     "ggml_vulkan: vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
     GIB, true},
    {"terminate called after throwing an instance of 'vk::OutOfHostMemoryError'", 0, false},
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long lines are joined
static const char *const other_faults[] = {
    "",
    "llama_model_load: error loading model: tensor 'output.weight' data is not within the file "
    "bounds",
    "gguf_init_from_file_ptr: tensor 'blk.0.attn_q.weight' has invalid ggml type 99",
    "error: cannot open /models/out of memory.gguf: No such file or directory",
    "loading oom-killer-7b, with 3 GiB of memory",
    "decode: failed to find a memory slot for batch of size 512",
    "ggml_new_object: not enough space in the context's memory pool (needed 400, available 368)",
    "ggml.c:3000: GGML_ASSERT(ggml_can_mul_mat(a, b)) failed",
    "CUDA error: an illegal memory access was encountered",
    "ggml_cuda_host_malloc: failed to allocate 512.00 MiB of pinned memory: out of memory",
    "warning: failed to mlock 1024-byte buffer (after previously locking 0 bytes): Cannot allocate "
    "memory",
    "vk::Queue::submit: ErrorDeviceLost",
    "INTEL oneMKL ERROR: libmkl_def.so.3: cannot open shared object file: No such file or "
    "directory.\n"
    "Intel oneMKL FATAL ERROR: Cannot load libmkl_def.so.3.",
    "terminate called after throwing an instance of 'std::out_of_range'",
    "error: cannot write model.gguf: No space left on device",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(each_form_of_a_shortage_is_recognised_with_its_size_and_device)
{
    for (size_t i = 0; i < ARRAY_LEN(shortages); i++) {
        struct oom_evidence found;
        if (!oom_recognize(shortages[i].text, &found) || found.on_gpu != shortages[i].on_gpu ||
            found.wanted_bytes != shortages[i].wanted_bytes)
            fail_msg("%s gave %lld bytes", shortages[i].text, (long long)found.wanted_bytes);
        assert_contains(shortages[i].text, found.line);
    }
}

TEST(no_other_fault_is_taken_for_one)
{
    assert_false(oom_recognize(NULL, NULL));
    for (size_t i = 0; i < ARRAY_LEN(other_faults); i++) {
        if (oom_recognize(other_faults[i], NULL))
            fail_msg("%s", other_faults[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_a_shortage_is_recognised_with_its_size_and_device),
        cmocka_unit_test(no_other_fault_is_taken_for_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
