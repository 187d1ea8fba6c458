#include "models/hub/choose.h"
#include "tests/support/unit.h"

#define CHOICE(quantization, ...) choice((quantization), (char *[]){__VA_ARGS__, NULL})

static const char *choice(const char *quantization, char **paths)
{
    struct hub_file files[8];
    struct hub_listing listing = {.files = files};
    for (; *paths; paths++)
        files[listing.count++] = (struct hub_file){.path = *paths};
    const struct hub_file *file = hub_choose_gguf(&listing, quantization);
    return file ? file->path : "none";
}

TEST(a_quantization_matches_only_as_a_whole_word)
{
    assert_string_equal(CHOICE("F16", "m-bf16.gguf", "model.f16.gguf"), "model.f16.gguf");
    assert_string_equal(CHOICE("F16", "m-bf16.gguf", "m-fp16.gguf"), "m-fp16.gguf");
    assert_string_equal(CHOICE("Q4_K", "m-Q4_K_M.gguf", "m-Q4_K_S.gguf"), "none");
    assert_string_equal(CHOICE("Q4_0", "m-IQ4_0.gguf", "m-Q4_0_4_4.gguf"), "none");
}

TEST(the_default_is_the_best_on_offer)
{
    assert_string_equal(CHOICE("", "m-f16.gguf", "m-q4_k_m.gguf", "m-q8_0.gguf"), "m-q8_0.gguf");
    assert_string_equal(CHOICE("", "m-f16.gguf", "m-q4_k_m.gguf"), "m-q4_k_m.gguf");
    assert_string_equal(CHOICE("", "README.md", "mmproj-q8_0.gguf", "model.GGUF"), "model.GGUF");
    assert_string_equal(CHOICE("", "config.json", "model.safetensors"), "none");
}

TEST(a_draft_head_is_not_the_model)
{
    assert_string_equal(CHOICE("", "eagle3-m-Q8_0.gguf", "mtp-m-Q8_0.gguf",
                               "heads/DFlash-m-F16.gguf", "m-mxfp4.gguf"),
                        "m-mxfp4.gguf");
    assert_string_equal(CHOICE("Q4_0", "mtp-m-Q4_0.gguf", "m-Q8_0.gguf"), "none");
    assert_string_equal(CHOICE("", "m-MTP-Q8_0.gguf"), "m-MTP-Q8_0.gguf");
}

TEST(a_file_that_plain_http_cannot_carry_is_the_last_choice)
{
    struct hub_file files[] = {{.path = "m-Q8_0.gguf", .size = HUB_MAX_FILE_BYTES + 1},
                               {.path = "m-Q4_K_M.gguf"},
                               {.path = "m-Q8_0-00001-of-00002.gguf"}};
    for (size_t count = 1; count <= ARRAY_LEN(files); count++)
        assert_ptr_equal(hub_choose_gguf(&(struct hub_listing){files, count}, ""),
                         &files[count - 1]);
}

TEST(a_split_model_is_its_first_part_unless_there_is_a_whole_copy)
{
    char *first = "Q8_0/m-Q8_0-00001-of-00002.gguf", *second = "Q8_0/m-Q8_0-00002-of-00002.gguf";
    assert_string_equal(CHOICE("Q8_0", second, first), first);
    assert_string_equal(CHOICE("Q8_0", first, second, "m-Q8_0.gguf"), "m-Q8_0.gguf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quantization_matches_only_as_a_whole_word),
        cmocka_unit_test(the_default_is_the_best_on_offer),
        cmocka_unit_test(a_draft_head_is_not_the_model),
        cmocka_unit_test(a_file_that_plain_http_cannot_carry_is_the_last_choice),
        cmocka_unit_test(a_split_model_is_its_first_part_unless_there_is_a_whole_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
