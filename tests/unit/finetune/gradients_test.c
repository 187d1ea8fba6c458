/* The trainer's pass against two answers that owe nothing to it: finite differences, and libllama.
 */
#include "finetune/pass.h"
#include "lib/common/file.h"
#include "lib/corpus/holes.h"
#include "lib/engine/engine.h"
#include "lib/training/memory.h"
#include "tests/support/unit.h"

#include <llama.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* More scored tokens than one chunk of logits holds. */
#define TRUNK_LEN (RUN_CPU_LOGIT_ROWS + 22)
#define FORK_AT 21
#define BRANCH_LEN 9
#define RANK 4
#define LAVAPIPE "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json"

static const char *const architectures[] = {"llama", "qwen2", "qwen3", "granite"};
static char folder[] = "/tmp/kennel-gradients-XXXXXX";
static uint64_t dice;

struct bench {
    char *model_path;
    struct base base;
    struct lora lora;
    struct optimizer optimizer;
    struct row row;
    ggml_backend_t gpu;
    struct pass *pass;
};

static float noise(void)
{
    return (float)(corpus_dice(&dice) >> 40) / (1 << 23) - 1;
}

static char *make_model(const char *architecture, const char *type)
{
    char *path = xasprintf("%s/%s-%s.gguf", folder, architecture, type);
    char *tool = xasprintf("%s/tests/tiny_model", getenv("KENNEL_BUILD"));
    const char *width = str_eq(type, "q4_k") ? "--width=256" : "--width=64"; /* a whole block */
    const char *argv[] = {tool, "--arch", architecture, "--type", type, width, path, NULL};
    pid_t pid;
    int status = 0;
    if (!file_exists(path)) {
        assert_int_equal(posix_spawn(&pid, tool, NULL, NULL, (char **)argv, environ), 0);
        waitpid(pid, &status, 0);
    }
    assert_int_equal(status, 0);
    free(tool);
    return path;
}

static struct row make_row(int n_vocab)
{
    struct row row = {0};
    for (int i = 0; i < TRUNK_LEN + BRANCH_LEN; i++) {
        bool on_branch = i >= TRUNK_LEN;
        *ARRAY_PUSH(row.tokens, row.count) = (struct row_token){
            .id = (int32_t)(corpus_dice(&dice) % n_vocab),
            .position = on_branch ? FORK_AT + i - TRUNK_LEN : i,
            .n_shared = on_branch ? FORK_AT : 0,
            .branch_start = on_branch ? TRUNK_LEN : 0,
            .target = 'a' + (int32_t)(corpus_dice(&dice) % 26),
            .weight = i % 10 == 0 ? 0.F : (float)(1 + i % 2),
        };
    }
    return row;
}

static void open_bench(struct bench *bench, const char *architecture, const char *type,
                       struct pass_options options)
{
    struct err err;
    dice = 7;
    *bench = (struct bench){make_model(architecture, type), .gpu = options.gpu};
    if (base_load(&bench->base, bench->model_path, options.gpu, &err) < 0)
        fail_msg("%s", err.message);
    bench->lora = lora_new(&bench->base, RANK, 1);
    for (size_t i = 0; i < bench->lora.n_values; i++)
        bench->lora.values[i] = 0.1F * noise();
    bench->row = make_row(bench->base.n_vocab);
    options.threads = MAX(options.threads, 1);
    assert_int_equal(optimizer_init(&bench->optimizer, bench->lora.values, bench->lora.n_values,
                                    options.gpu, &err),
                     0);
    bench->pass = pass_new(&bench->base, &bench->lora, &bench->optimizer, &options, &err);
    assert_non_null(bench->pass);
}

static void close_bench(struct bench *bench)
{
    pass_free(bench->pass);
    optimizer_release(&bench->optimizer);
    lora_release(&bench->lora);
    base_release(&bench->base);
    ggml_backend_free(bench->gpu);
    free(bench->row.tokens);
    free(bench->model_path);
}

static struct row_loss loss_of(struct bench *bench)
{
    struct row_loss loss = {0};
    struct err err;
    struct ggml_tensor *values = bench->optimizer.values;
    ggml_backend_tensor_set(values, bench->lora.values, 0, ggml_nbytes(values));
    optimizer_zero_gradients(&bench->optimizer);
    assert_int_equal(pass_run(bench->pass, &bench->row, 1, &loss, &err), 0);
    return loss;
}

static float *read_gradients(const struct bench *bench)
{
    float *gradients = xcalloc(bench->lora.n_values, sizeof(*gradients));
    ggml_backend_tensor_get(bench->optimizer.gradients, gradients, 0,
                            bench->lora.n_values * sizeof(float));
    return gradients;
}

static float *gradients_of(struct bench *bench)
{
    loss_of(bench);
    return read_gradients(bench);
}

static double length(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sqrt(sum);
}

/* Checks one matrix, along a direction that is half its gradient and half chance. */
static void check_slope(struct bench *bench, const float *gradients, size_t first, size_t count)
{
    const float step = 0.004F;
    float *values = bench->lora.values + first, *before = xmemdup(values, count * sizeof(float));
    float *direction = xcalloc(count, sizeof(float));
    double size = length(gradients + first, count), expected = 0, losses[2];
    for (size_t i = 0; i < count; i++) {
        direction[i] = (float)(gradients[first + i] / size + noise() * sqrt(3. / (double)count));
        expected += direction[i] * gradients[first + i];
    }
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < count; i++)
            values[i] = before[i] + (side ? step : -step) * direction[i];
        losses[side] = loss_of(bench).total;
    }
    double slope = (losses[1] - losses[0]) / (2 * step);
    if (!(fabs(slope - expected) <= 0.01 * fabs(slope)))
        fail_msg("%s at %zu: the slope is %g, and the gradient says %g",
                 bench->base.architecture->name, first, slope, expected);
    memcpy(values, before, count * sizeof(float));
    free(before);
    free(direction);
}

TEST(gradients_match_finite_differences)
{
    for (size_t a = 0; a < ARRAY_LEN(architectures); a++) {
        struct bench bench;
        open_bench(&bench, architectures[a], "f32", (struct pass_options){0});
        float *gradients = gradients_of(&bench);
        for (int i = 0; i < bench.base.n_layers * N_PROJECTIONS; i++) {
            int layer = i / N_PROJECTIONS, p = i % N_PROJECTIONS;
            struct lora_place place = bench.lora.places[layer][p];
            const int64_t *shape = bench.base.layers[layer].projections[p].weights->ne;
            check_slope(&bench, gradients, place.a, shape[0] * RANK);
            check_slope(&bench, gradients, place.b, shape[1] * RANK);
        }
        free(gradients);
        close_bench(&bench);
    }
}

/* How far the gradients under other conditions are from the plain ones, as a share of them. */
static double gradient_error(const char *architecture, const char *type,
                             struct pass_options options)
{
    struct bench bench;
    open_bench(&bench, architecture, "f32", (struct pass_options){0});
    float *plain = gradients_of(&bench);
    close_bench(&bench);
    open_bench(&bench, architecture, type, options);
    float *other = gradients_of(&bench);
    size_t count = bench.lora.n_values;
    for (size_t i = 0; i < count; i++)
        other[i] -= plain[i];
    double error = length(other, count) / length(plain, count);
    close_bench(&bench);
    free(plain);
    free(other);
    return error;
}

static void assert_at_most(double value, double most)
{
    if (!(value <= most))
        fail_msg("%g is over %g", value, most);
}

TEST(checkpointing_and_threads_change_no_bit)
{
    struct pass_options options = {.checkpointing = true, .threads = 3};
    for (size_t a = 0; a < ARRAY_LEN(architectures); a++)
        assert_at_most(gradient_error(architectures[a], "f32", options), 0);
}

TEST(a_batch_of_unequal_rows_gives_the_sum_of_their_gradients)
{
    struct bench bench;
    struct err err;
    open_bench(&bench, "granite", "f32", (struct pass_options){0});
    struct row rows[] = {bench.row, make_row(bench.base.n_vocab)};
    rows[1].count = FORK_AT;
    struct row_loss apart = loss_of(&bench), together = {0};
    assert_int_equal(pass_run(bench.pass, &rows[1], 1, &apart, &err), 0);
    float *sum = read_gradients(&bench);
    optimizer_zero_gradients(&bench.optimizer);
    assert_int_equal(pass_run(bench.pass, rows, 2, &together, &err), 0);
    float *batch = read_gradients(&bench);
    for (size_t i = 0; i < bench.lora.n_values; i++)
        batch[i] -= sum[i];
    assert_at_most(length(batch, bench.lora.n_values) / length(sum, bench.lora.n_values), 1e-4);
    assert_float_equal(together.total, apart.total, 1e-2);
    assert_float_equal(together.weight, apart.weight, 0);
    free(sum);
    free(batch);
    free(rows[1].tokens);
    close_bench(&bench);
}

TEST(gradients_through_smaller_types_are_close)
{
    assert_at_most(gradient_error("qwen3", "f16", (struct pass_options){0}), 0.01);
    assert_at_most(gradient_error("qwen3", "q8_0", (struct pass_options){0}), 0.15);
}

TEST(a_gpu_gives_the_same_gradients)
{
    ggml_backend_dev_t device = ggml_backend_dev_by_name("Vulkan0");
    if (!device) {
        print_message("skipped: the engine sees no Vulkan device\n");
        skip();
    }
    struct pass_options options = {.gpu = ggml_backend_dev_init(device, NULL)};
    assert_at_most(gradient_error("qwen3", "f32", options), 0.05);
}

/* Reads the trunk's first `n_shared` tokens and then row[first, end) as one sequence. */
static double libllama_loss(struct llama_context *context, const struct bench *bench, int n_shared,
                            int first, int end)
{
    int count = n_shared + end - first;
    struct llama_batch batch = llama_batch_init(count, 0, 1);
    for (int i = 0; i < count; i++, batch.n_tokens++) {
        batch.token[i] = bench->row.tokens[i < n_shared ? i : first + i - n_shared].id;
        batch.pos[i] = i;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = 0;
        batch.logits[i] = true;
    }
    llama_memory_clear(llama_get_memory(context), true);
    assert_int_equal(llama_decode(context, batch), 0);
    double total = 0;
    for (int i = first; i < end; i++) {
        const float *logits = llama_get_logits_ith(context, n_shared + i - first);
        const struct row_token *token = &bench->row.tokens[i];
        double sum = 0;
        for (int id = 0; id < bench->base.n_vocab; id++)
            sum += exp((double)logits[id] - logits[token->target]);
        total += token->weight * log(sum);
    }
    llama_batch_free(batch);
    return total;
}

/* A random adapter hardly moves the mean loss, so it could be left out unnoticed. */
static void descend(struct bench *bench)
{
    float *gradients = gradients_of(bench);
    double size = length(gradients, bench->lora.n_values);
    for (size_t i = 0; i < bench->lora.n_values; i++)
        bench->lora.values[i] -= (float)(0.5 * gradients[i] / size);
    free(gradients);
}

static void check_against_libllama(const char *architecture, const char *type, double tolerance)
{
    struct bench bench;
    struct err err;
    open_bench(&bench, architecture, type, (struct pass_options){0});
    descend(&bench);
    struct row_loss ours = loss_of(&bench);
    char *path = xasprintf("%s/adapter.gguf", folder);
    assert_int_equal(lora_write(&bench.lora, &bench.base, "tiny", ADAPTER_COMPLETES, path, &err),
                     0);

    struct llama_model_params on_cpu = llama_model_default_params();
    on_cpu.devices = (ggml_backend_dev_t[]){NULL};
    struct llama_model *model = llama_model_load_from_file(bench.model_path, on_cpu);
    struct llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    struct llama_context *context = llama_init_from_model(model, params);
    struct llama_adapter_lora *adapter = llama_adapter_lora_init(model, path);
    assert_non_null(adapter);
    double gaps[2];
    for (int loaded = 0; loaded < 2; loaded++) {
        llama_set_adapters_lora(context, &adapter, loaded, (float[]){1});
        double theirs = libllama_loss(context, &bench, 0, 0, TRUNK_LEN) +
                        libllama_loss(context, &bench, FORK_AT, TRUNK_LEN, TRUNK_LEN + BRANCH_LEN);
        gaps[loaded] = fabs(theirs - ours.total) / ours.weight;
    }
    print_message("%s %s: loss %.4f; libllama is %.5f away with the adapter, and %.5f without\n",
                  architecture, type, ours.total / ours.weight, gaps[1], gaps[0]);
    assert_at_most(gaps[1], tolerance);
    assert_at_most(10 * tolerance, gaps[0]);
    llama_free(context);
    llama_model_free(model);
    free(path);
    close_bench(&bench);
}

TEST(the_loss_is_libllamas_with_the_adapter_loaded)
{
    for (size_t a = 0; a < ARRAY_LEN(architectures); a++)
        check_against_libllama(architectures[a], "f32", 0.001);
    check_against_libllama("llama", "q8_0", 0.01);
    check_against_libllama("qwen2", "q4_k", 0.02);
}

/* Lavapipe itself never frees a few small blocks.
 * NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the name is LeakSanitizer's */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libvulkan_lvp";
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(checkpointing_and_threads_change_no_bit),
        cmocka_unit_test(a_batch_of_unequal_rows_gives_the_sum_of_their_gradients),
        cmocka_unit_test(gradients_through_smaller_types_are_close),
        cmocka_unit_test(the_loss_is_libllamas_with_the_adapter_loaded),
        cmocka_unit_test(a_gpu_gives_the_same_gradients),
    };
    /* ggml hides a software driver unless it is named. */
    setenv("VK_DRIVER_FILES", LAVAPIPE, 1);
    setenv("GGML_VK_VISIBLE_DEVICES", "0", 1);
    engine_start(file_exists(LAVAPIPE));
    if (!mkdtemp(folder))
        return 1;
    int n_failed = cmocka_run_group_tests(tests, NULL, NULL);
    struct err err;
    file_remove_tree(folder, &err);
    return n_failed;
}
