/* An uploaded adapter's GGUF. What passes the check, ggml's own reader must take as well. */
#include "lib/adapter/adapter_file.h"
#include "tests/fuzz/support/fuzz.h"

#include <gguf.h>

static void say_nothing(enum ggml_log_level level, const char *text, void *context)
{
    (void)level, (void)text, (void)context;
}

static const char *base_model(void)
{
    static char path[4096];
    if (*path)
        return path;
    ggml_log_set(say_nothing, NULL);
    STR_COPY(path, fuzz_file("model.gguf", "", 0));
    struct ggml_context *tensors = ggml_init((struct ggml_init_params){.mem_size = MIB});
    struct gguf_context *gguf = gguf_init_empty();
    gguf_set_val_str(gguf, "general.architecture", "llama");
    static const char *const names[] = {"blk.0.attn_q.weight", "token_embd.weight"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        gguf_add_tensor(gguf,
                        ggml_set_name(ggml_new_tensor_2d(tensors, GGML_TYPE_F32, 32, 2), names[i]));
    REQUIRE(gguf_write_to_file(gguf, path, true));
    gguf_free(gguf);
    ggml_free(tensors);
    return path;
}

FUZZ_TARGET(data, len)
{
    struct err err = {0};
    struct adapter_facts facts;
    const char *model = base_model(), *path = fuzz_file("adapter.gguf", data, len);
    if (adapter_check(path, model, &facts, &err) < 0) {
        REQUIRE(err.code == ERR_MODEL_INVALID);
        return;
    }
    REQUIRE(facts.rank >= 1 && facts.rank <= ADAPTER_MAX_RANK && facts.bytes == (int64_t)len);
    struct gguf_context *gguf =
        gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    REQUIRE(gguf);
    gguf_free(gguf);
}
