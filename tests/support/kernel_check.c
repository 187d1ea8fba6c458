#include "tests/support/kernel_check.h"

#include <ggml-cpu.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/common/base.h"
#include "tests/support/unit.h"

static unsigned short seed[3];

struct ggml_context *check_context(void)
{
    memset(seed, 7, sizeof(seed));
    return ggml_init((struct ggml_init_params){.mem_size = 48 * MIB});
}

float check_random(void)
{
    return (float)(2 * erand48(seed) - 1);
}

struct ggml_tensor *check_tensor(struct ggml_context *context, enum ggml_type type, int64_t ne0,
                                 int64_t ne1, int64_t ne2, int64_t ne3)
{
    struct ggml_tensor *tensor = ggml_new_tensor_4d(context, type, ne0, ne1, ne2, ne3);
    int64_t count = ggml_nelements(tensor);
    float *values = xcalloc(count, sizeof(*values)), size = 1;
    for (int64_t i = 0; i < count; i++) {
        if (i % 16 == 0)
            size = 0.6F + 0.4F * check_random();
        values[i] = size * check_random();
    }
    ggml_quantize_chunk(type, values, tensor->data, 0, ggml_nrows(tensor), ne0, NULL);
    free(values);
    return tensor;
}

const struct isa *const *check_isas(void)
{
    static const struct isa *isas[3];
    isas[0] = kernels_avx2();
    isas[1] = kernels_avx512();
    if (!isas[0]) {
        print_message("skipped: this CPU has no AVX2\n");
        skip();
    }
    return isas;
}

static float *floats_of(const struct ggml_tensor *tensor)
{
    int64_t count = ggml_nelements(tensor);
    if (tensor->type == GGML_TYPE_F32)
        return xmemdup(tensor->data, count * sizeof(float));
    float *values = xcalloc(count, sizeof(*values));
    ggml_get_type_traits(tensor->type)->to_float(tensor->data, values, count);
    return values;
}

/* Fills what the graph should write with NaN, so that a missed element cannot pass. */
static void spoil_results(struct ggml_cgraph *graph)
{
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        struct ggml_tensor *node = ggml_graph_node(graph, i);
        if (!node->view_src)
            memset(node->data, 0xff, ggml_nbytes(node));
    }
}

/* Tensors' own mappings, each ending in a page that cannot be touched. */
struct fences {
    struct fence {
        const struct ggml_tensor *tensor;
        char *start;
        size_t size;
    } * all;
    size_t count;
};

/* Moves a tensor, and all that it is made from, to where going past its end is a crash. */
static void fence_in(struct fences *fences, struct ggml_tensor *tensor)
{
    for (size_t i = 0; i < fences->count; i++)
        if (fences->all[i].tensor == tensor)
            return;
    for (int i = 0; i < GGML_MAX_SRC; i++)
        if (tensor->src[i] && tensor->src[i] != tensor)
            fence_in(fences, tensor->src[i]);
    if (tensor->view_src) {
        tensor->data = (char *)tensor->view_src->data + tensor->view_offs;
        return;
    }
    size_t page = getpagesize(), n_bytes = ggml_nbytes(tensor), usable = ROUND_UP(n_bytes, page);
    char *start = mmap(NULL, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(start, usable, PROT_READ | PROT_WRITE), 0);
    tensor->data = memcpy(start + usable - n_bytes, tensor->data, n_bytes);
    *ARRAY_PUSH(fences->all, fences->count) = (struct fence){tensor, start, usable + page};
}

static void release_fences(struct fences *fences)
{
    for (size_t i = 0; i < fences->count; i++)
        munmap(fences->all[i].start, fences->all[i].size);
    free(fences->all);
}

static void compare(const struct ggml_tensor *result, const float *expected, double tolerance,
                    const char *isa_name)
{
    int64_t count = ggml_nelements(result);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (double)expected[i] * expected[i];
    assert_true(squares > 0);
    double allowed = tolerance * sqrt(squares / count);
    float *actual = floats_of(result);
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(actual[i] - expected[i]) <= allowed))
            fail_msg("%s, %s of %s [%ld] to [%ld, %ld, %ld]: element %ld is %g, not %g within %g",
                     isa_name, ggml_op_desc(result), ggml_type_name(result->src[0]->type),
                     result->src[0]->ne[0], result->ne[0], result->ne[1], result->ne[2], i,
                     actual[i], expected[i], allowed);
    free(actual);
}

void check_against_ggml(struct ggml_context *context, struct ggml_tensor *result, double tolerance)
{
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);
    assert_int_equal(ggml_graph_compute_with_ctx(context, graph, 1), GGML_STATUS_SUCCESS);
    float *expected = floats_of(result);
    struct fences fences = {0};
    fence_in(&fences, result);
    for (const struct isa *const *isa = check_isas(); *isa; isa++) {
        ggml_backend_t backend = kernels_backend_new(*isa);
        for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
            assert_true(ggml_backend_supports_op(backend, ggml_graph_node(graph, i)));
        for (int n_threads = 1; n_threads <= 3; n_threads += 2) {
            kernels_backend_set_threads(backend, n_threads);
            spoil_results(graph);
            assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
            compare(result, expected, tolerance, (*isa)->name);
        }
        ggml_backend_free(backend);
    }
    release_fences(&fences);
    free(expected);
    ggml_free(context);
}
