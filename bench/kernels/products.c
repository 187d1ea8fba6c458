/* Times MUL_MAT alone. A graph holds the product many times over, each with its own weights, so
 * that they come from memory as a model's do. */
#include <ggml-backend.h>
#include <stdio.h>
#include <strings.h>

#include "bench/kernels/bench.h"
#include "lib/common/log.h"

#define WEIGHTS_BYTES (256 * MIB)
#define MULTIPLICATIONS_MAX INT64_C(20000000000)
#define COPIES_MAX 900 /* within a graph of the default size */

struct product_case {
    enum ggml_type type;
    int depth, n_rows, n_columns;
    ggml_backend_t backend;
    struct ggml_cgraph *graph;
};

static struct product_case parse_case(const char *text)
{
    struct product_case parsed = {0};
    char name[16] = "";
    sscanf(text, "%15[^:]:%6dx%6dx%4d", name, &parsed.depth, &parsed.n_rows, &parsed.n_columns);
    for (; parsed.type < GGML_TYPE_COUNT; parsed.type++) {
        const struct ggml_type_traits *traits = ggml_get_type_traits(parsed.type);
        if (traits->type_name && strcasecmp(traits->type_name, name) == 0 && parsed.depth > 0 &&
            parsed.depth % traits->blck_size == 0 && parsed.n_rows > 0 && parsed.n_columns > 0)
            return parsed;
    }
    die(2, "\"%s\" is not TYPE:DEPTHxROWSxCOLUMNS with a depth of whole blocks", text);
}

/* Every row is the same: speed does not depend on the values. */
static struct ggml_tensor *new_matrix(struct ggml_context *context, enum ggml_type type, int depth,
                                      int n_rows)
{
    struct ggml_tensor *matrix = ggml_new_tensor_2d(context, type, depth, n_rows);
    float *row = xcalloc(depth, sizeof(*row));
    for (int i = 0; i < depth; i++)
        row[i] = (float)(drand48() - 0.5);
    ggml_quantize_chunk(type, row, matrix->data, 0, 1, depth, NULL);
    for (int i = 1; i < n_rows; i++)
        memcpy((char *)matrix->data + i * matrix->nb[1], matrix->data, matrix->nb[1]);
    free(row);
    return matrix;
}

static void compute(void *argument)
{
    const struct product_case *product = argument;
    if (ggml_backend_graph_compute(product->backend, product->graph) != GGML_STATUS_SUCCESS)
        die(1, "the graph failed");
}

static void run_case(const struct bench_options *options, ggml_backend_t backend, const char *text)
{
    struct product_case product = parse_case(text);
    int64_t size = ggml_row_size(product.type, product.depth) * product.n_rows;
    int64_t work = (int64_t)product.depth * product.n_rows * product.n_columns;
    int n_copies = CLAMP(MIN(WEIGHTS_BYTES / size, MULTIPLICATIONS_MAX / work), 1, COPIES_MAX);
    int64_t floats_size = sizeof(float) * product.n_columns * (product.depth + product.n_rows);
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = n_copies * (size + floats_size) + MIB});
    product.backend = backend;
    product.graph = ggml_new_graph(context);
    struct ggml_tensor *columns =
        new_matrix(context, GGML_TYPE_F32, product.depth, product.n_columns);
    for (int i = 0; i < n_copies; i++) {
        struct ggml_tensor *weights =
            new_matrix(context, product.type, product.depth, product.n_rows);
        struct ggml_tensor *result = ggml_mul_mat(context, weights, columns);
        if (!ggml_backend_supports_op(backend, result))
            die(1, "%s does not take %s", ggml_backend_name(backend), text);
        ggml_build_forward_expand(product.graph, result);
    }
    compute(&product);
    double us = 1e3 * bench_time(options, compute, &product).median_ms / n_copies;
    printf("%-24s %10.1f us, %6.1f GB/s of weights, %7.1f G multiplications/s\n", text, us,
           size / us / 1e3, work / us / 1e3);
    ggml_free(context);
}

void bench_products(const struct bench_options *options, char **cases, int n_cases)
{
    ggml_backend_dev_t device = ggml_backend_dev_by_name(options->has_kernels ? "Kennel" : "CPU");
    ggml_backend_t backend = ggml_backend_dev_init(device, NULL);
    ggml_backend_set_n_threads_t set_threads =
        (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(
            ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
    set_threads(backend, options->n_threads);
    for (int i = 0; i < n_cases; i++)
        run_case(options, backend, cases[i]);
    ggml_backend_free(backend);
}
