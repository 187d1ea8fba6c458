/* Preloaded into a worker, this appends a line of JSON to the file $ENGINE_COUNTS for each pass
 * that libllama computes, and for each cache that it saves or restores. */
#include <dlfcn.h>
#include <ggml-backend.h>
#include <llama.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static long n_copies;

__attribute__((format(printf, 1, 2))) static void record(const char *format, ...)
{
    const char *path = getenv("ENGINE_COUNTS");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file)
        abort();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

/* `cells` is what each token's attention runs over, whether or not the mask hides them. */
enum ggml_status ggml_backend_sched_graph_compute_async(ggml_backend_sched_t sched,
                                                        struct ggml_cgraph *graph)
{
    for (int i = 0; i < REAL(ggml_graph_n_nodes)(graph); i++) {
        const struct ggml_tensor *node = REAL(ggml_graph_node)(graph, i);
        if (node->op != GGML_OP_FLASH_ATTN_EXT)
            continue;
        record("{\"kind\": \"pass\", \"width\": %ld, \"height\": %ld, \"cells\": %ld}\n",
               (long)node->ne[3], (long)node->ne[2], (long)node->src[1]->ne[1]);
        break;
    }
    return REAL(ggml_backend_sched_graph_compute_async)(sched, graph);
}

void ggml_backend_tensor_get(const struct ggml_tensor *tensor, void *data, size_t offset,
                             size_t size)
{
    n_copies++;
    REAL(ggml_backend_tensor_get)(tensor, data, offset, size);
}

void ggml_backend_tensor_set(struct ggml_tensor *tensor, const void *data, size_t offset,
                             size_t size)
{
    n_copies++;
    REAL(ggml_backend_tensor_set)(tensor, data, offset, size);
}

static size_t record_swap(const char *kind, size_t bytes)
{
    record("{\"kind\": \"%s\", \"copies\": %ld, \"bytes\": %zu}\n", kind, n_copies, bytes);
    return bytes;
}

size_t llama_state_seq_get_data(struct llama_context *ctx, uint8_t *dst, size_t size,
                                llama_seq_id seq_id)
{
    n_copies = 0;
    return record_swap("save", REAL(llama_state_seq_get_data)(ctx, dst, size, seq_id));
}

size_t llama_state_seq_set_data(struct llama_context *ctx, const uint8_t *src, size_t size,
                                llama_seq_id dest_seq_id)
{
    n_copies = 0;
    return record_swap("restore", REAL(llama_state_seq_set_data)(ctx, src, size, dest_seq_id));
}
