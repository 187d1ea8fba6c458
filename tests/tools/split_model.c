/* Splits a GGUF as llama.cpp's gguf-split does: split_model IN.gguf PART.gguf... */
#include <gguf.h>

#include "lib/common/log.h"

int main(int argc, char **argv)
{
    struct ggml_context *tensors = NULL;
    struct gguf_context *whole =
        argc > 2 ? gguf_init_from_file(argv[1], (struct gguf_init_params){.ctx = &tensors}) : NULL;
    if (!whole)
        die(2, "usage: split_model IN.gguf PART.gguf...");

    int n_parts = argc - 2, n_tensors = (int)gguf_get_n_tensors(whole);
    for (int number = 0; number < n_parts; number++) {
        struct gguf_context *part = gguf_init_empty();
        if (number == 0)
            gguf_set_kv(part, whole);
        gguf_set_val_u16(part, "split.no", number);
        gguf_set_val_u16(part, "split.count", n_parts);
        gguf_set_val_i32(part, "split.tensors.count", n_tensors);
        for (int i = number; i < n_tensors; i += n_parts)
            gguf_add_tensor(part, ggml_get_tensor(tensors, gguf_get_tensor_name(whole, i)));
        if (!gguf_write_to_file(part, argv[2 + number], false))
            die(1, "cannot write %s", argv[2 + number]);
        gguf_free(part);
    }
    gguf_free(whole);
    ggml_free(tensors);
    return 0;
}
