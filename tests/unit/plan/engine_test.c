/* The plan against what libllama really allocates, on two Vulkan devices that are both lavapipe. */
#include "lib/common/file.h"
#include "lib/engine/dry_run.h"
#include "lib/engine/engine.h"
#include "lib/engine/params.h"
#include "lib/plan/plan.h"
#include "tests/support/unit.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#define LOG_ROUNDING (MIB / 50)

static char folder[] = "/tmp/kennel-plan-XXXXXX";
static char *path;
static struct model_shape shape;
static bool has_lavapipe;
static struct err err;

static int make_model(__attribute__((unused)) void **state)
{
    glob_t drivers;
    has_lavapipe = glob("/usr/share/vulkan/icd.d/lvp_icd*.json", 0, NULL, &drivers) == 0;
    if (has_lavapipe) {
        setenv("VK_DRIVER_FILES", drivers.gl_pathv[0], 1);
        setenv("GGML_VK_VISIBLE_DEVICES", "0,0", 1);
    }
    globfree(&drivers);
    engine_start(has_lavapipe);
    path = xasprintf("%s/mixture.gguf", mkdtemp(folder));
    char *command = xasprintf("\"${KENNEL_BUILD:-build}/tests/tiny_model\" --layers 6 --width 128 "
                              "--experts 4 --vocab 4000 %s",
                              path);
    int status = system(command);
    free(command);
    return status || dry_run_shape(path, &shape, &err);
}

static int remove_model(__attribute__((unused)) void **state)
{
    free(path);
    return file_remove_tree(folder, &err);
}

TEST(the_dry_run_reads_the_figures_and_sorts_the_tensors)
{
    assert_int_equal(shape.n_layers, 6);
    assert_int_equal(shape.n_vocab, 4000);
    assert_int_equal(shape.n_kv_heads * shape.head_size, 64);
    assert_int_equal(shape.cache_token_bytes, 2 * 6 * 64 * 2);
    assert_int_equal(shape.input_bytes, 4000 * 128 / 32 * 34);
    assert_int_equal(shape.expert_bytes, 6 * 4 * 3 * 128 * 256 / 32 * 34);
    assert_false(shape.is_encoder || shape.tied_output);
    assert_in_range(shape.compute_token_bytes, 4 * 4000, 2 * 4 * 4000);
}

/* Sorts lines such as "load_tensors: Vulkan1 model buffer size = 1.25 MiB" by device and part. */
static void hear(void *context, const char *line)
{
    struct plan *real = context;
    char name[32], part[32];
    double mib;
    if (sscanf(line, "%*s %31s %31s buffer size = %lf", name, part, &mib) != 3)
        return;
    struct device_plan *device = str_eq(name, "Vulkan0")   ? &real->gpus[0]
                                 : str_eq(name, "Vulkan1") ? &real->gpus[1]
                                                           : &real->host;
    int64_t *bytes = str_eq(part, "model") ? &device->weights
                     : str_eq(part, "KV")  ? &device->kv_cache
                                           : &device->compute;
    *bytes += (int64_t)(mib * MIB);
}

static void assert_planned(const struct device_plan *planned, const struct device_plan *real)
{
    assert_true(llabs(planned->weights - real->weights) < LOG_ROUNDING);
    assert_true(llabs(planned->kv_cache - real->kv_cache) < LOG_ROUNDING);
    assert_true(planned->compute + planned->logits + LOG_ROUNDING >= real->compute);
}

static void check_placement(struct load_settings settings)
{
    if (!has_lavapipe) {
        print_message("needs lavapipe: mesa-vulkan-drivers\n");
        skip();
    }
    settings.context = settings.cache_tokens = 2048;
    settings.micro_batch = 64;
    settings.parallel = settings.max_outputs = settings.threads = 1;
    STR_COPY(settings.gpus[0], "Vulkan0");
    STR_COPY(settings.gpus[1], "Vulkan1");

    struct engine_params params;
    struct plan real = {0}, planned = plan_memory(&shape, &settings);
    assert_int_equal(engine_params_fill(&params, &settings, &err), 0);
    engine_watch_log(hear, &real);
    struct llama_model *model = llama_model_load_from_file(path, params.model);
    assert_non_null(model);
    llama_free(llama_init_from_model(model, params.contexts[0]));
    llama_model_free(model);
    engine_watch_log(NULL, NULL);

    assert_true(real.gpus[0].weights > 0 && real.gpus[0].compute > 0);
    assert_planned(&planned.host, &real.host);
    for (int i = 0; i < settings.n_gpus; i++)
        assert_planned(&planned.gpus[i], &real.gpus[i]);
}

TEST(a_whole_offload_is_as_planned)
{
    check_placement((struct load_settings){.n_gpus = 1, .split = {1}, .gpu_layers = 7});
}

TEST(experts_on_the_cpu_are_as_planned)
{
    check_placement(
        (struct load_settings){.n_gpus = 1, .split = {1}, .gpu_layers = 7, .cpu_expert_layers = 4});
}

TEST(a_partial_offload_split_over_two_gpus_with_a_quantized_cache_is_as_planned)
{
    check_placement(
        (struct load_settings){.n_gpus = 2, .split = {3, 2}, .gpu_layers = 5, .kv_type = KV_Q8_0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_dry_run_reads_the_figures_and_sorts_the_tensors),
        cmocka_unit_test(a_whole_offload_is_as_planned),
        cmocka_unit_test(experts_on_the_cpu_are_as_planned),
        cmocka_unit_test(
            a_partial_offload_split_over_two_gpus_with_a_quantized_cache_is_as_planned),
    };
    return cmocka_run_group_tests(tests, make_model, remove_model);
}
