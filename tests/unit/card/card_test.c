#include <stdio.h>
#include <unistd.h>

#include "lib/card/catalogue.h"
#include "lib/card/model_source.h"
#include "lib/common/file.h"
#include "lib/prompt/fim_family.h"
#include "tests/support/unit.h"

static struct err err;
static char folder[] = "/tmp/kennel-card-XXXXXX";

static int enter_folder(__attribute__((unused)) void **state)
{
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(__attribute__((unused)) void **state)
{
    return file_remove_tree(folder, &err);
}

static void create(const char *path, const char *text)
{
    char *parent = path_folder(path);
    assert_int_equal(folder_create(parent, &err), 0);
    assert_int_equal(file_publish(path, text, strlen(text), PUBLISH_VOLATILE, &err), 0);
    free(parent);
}

static struct model_source parsed(const char *text, enum model_source_kind kind, const char *name)
{
    struct model_source source;
    assert_int_equal(model_source_parse(text, &source, &err), 0);
    assert_int_equal(source.kind, kind);
    assert_string_equal(source.name, name);
    assert_int_equal(model_name_check(source.name, &err), 0);
    return source;
}

static void assert_refused(const char *text, const char *part)
{
    struct model_source source;
    assert_int_equal(model_source_parse(text, &source, &err), -1);
    assert_contains(err.message, part);
}

TEST(a_card_survives_a_move_of_its_data_directory)
{
    struct card read, card = {
                          .name = "m",
                          .path = "old/models/m/model.gguf",
                          .tokenizer_path = "/elsewhere/tokenizer.json",
                          .file_bytes = 5 * GIB,
                          .roles = ROLE_BIT(ROLE_CHAT),
                          .shape = catalogue_find("smollm2:135m")->shape,
                      };
    assert_int_equal(card_write("old", &card, &err), 0);
    assert_int_equal(rename("old", "new"), 0);
    assert_int_equal(card_read("new", "m", &read, &err), 0);
    assert_string_equal(read.path, "new/models/m/model.gguf");
    assert_string_equal(read.tokenizer_path, card.tokenizer_path);
    assert_int_equal(read.file_bytes, card.file_bytes);
    assert_int_equal(read.roles, card.roles);
    assert_int_equal(read.shape.n_layers, 30);
}

TEST(a_missing_card_differs_from_one_of_a_later_format)
{
    struct card card;
    assert_int_equal(card_read("data", "m", &card, &err), -1);
    assert_int_equal(err.code, ERR_NOT_FOUND);
    create("data/models/m/card.json", "{\"format\": 2, \"path\": \"x\"}");
    assert_int_equal(card_read("data", "m", &card, &err), -1);
    assert_contains(err.message, "upgrade Kennel");
}

TEST(the_catalogue_is_consistent)
{
    size_t count, n_stand_ins = 0;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    for (const struct catalogue_entry *entry = entries; entry < entries + count; entry++) {
        assert_ptr_equal(parsed(entry->name, SOURCE_HUB, entry->name).entry, entry);
        assert_ptr_equal(parsed(entry->repository, SOURCE_HUB, entry->name).entry, entry);
        assert_int_equal(entry->default_for & ~entry->roles, 0);
        assert_true(!entry->default_for || str_eq(entry->licence, "apache-2.0"));
        assert_true(!entry->fim_family[0] || fim_family_find(entry->fim_family));
        assert_true(entry->download_bytes >= entry->shape.weight_bytes);
        assert_true(2 * entry->shape.weight_bytes >= entry->n_active_parameters);
        n_stand_ins += entry->stand_in;
    }
    assert_int_equal(n_stand_ins, 2);
}

TEST(hub_sources_are_named_after_their_repository)
{
    assert_string_equal(parsed("Qwen3:8B", SOURCE_HUB, "qwen3:8b").location, "Qwen/Qwen3-8B-GGUF");
    assert_non_null(parsed("smollm2:135m:q8_0", SOURCE_HUB, "smollm2:135m").entry);
    /* The catalogue's sizes do not hold for another quantization. */
    assert_null(parsed("smollm2:135m:f16", SOURCE_HUB, "smollm2:135m-f16").entry);
    struct model_source source = parsed("hf.co/acme/Big-GGUF:q4_k_m", SOURCE_HUB, "Big-q4_k_m");
    assert_string_equal(source.location, "acme/Big-GGUF");
    assert_string_equal(source.quantization, "Q4_K_M");
}

TEST(local_sources_are_named_after_their_file)
{
    create("mine/My modèle (1).GGUF", "");
    create("mine/big-00001-of-00003.gguf", "");
    create("mine/(.gguf", "");
    create("hub/models--acme--Small/snapshots/0a1b/config.json", "");
    create("acme/tuned/config.json", "");
    create("acme/tuned/model.safetensors", "");
    assert_int_equal(parsed("mine/My modèle (1).GGUF", SOURCE_GGUF, "My-modèle-1").location[0],
                     '/');
    parsed("mine/big-00001-of-00003.gguf", SOURCE_GGUF, "big");
    parsed("mine/(.gguf", SOURCE_GGUF, "model");
    parsed("hub/models--acme--Small/snapshots/0a1b/", SOURCE_SAFETENSORS, "Small");
    parsed("acme/tuned:F16", SOURCE_SAFETENSORS, "tuned-f16");
    parsed("acme/tuned/model.safetensors", SOURCE_SAFETENSORS, "tuned");
    assert_refused("mine", "has no config.json");
    assert_refused("mine/(.gguf:F16", "leave out \":F16\"");
}

TEST(what_is_nowhere_is_not_asked_of_the_hub)
{
    assert_refused("qwen", "qwen2.5-coder:1.5b");
    assert_refused("", "no model is called");
    assert_refused("models/gone.gguf", "No such file");
    assert_refused("../gone", "No such file");
    assert_refused("acme/name?x=1", "cannot find");
}

TEST(names_are_safe_as_files_and_in_urls)
{
    const char *const unsafe[] = {"",    ".",    "..",  "-x",      "a/b",
                                  "a b", "a%2F", "a\n", "caf\xE9", NULL};
    for (size_t i = 0; i < ARRAY_LEN(unsafe); i++)
        assert_int_equal(model_name_check(unsafe[i], &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_card_survives_a_move_of_its_data_directory),
        cmocka_unit_test(a_missing_card_differs_from_one_of_a_later_format),
        cmocka_unit_test(the_catalogue_is_consistent),
        cmocka_unit_test(hub_sources_are_named_after_their_repository),
        cmocka_unit_test(local_sources_are_named_after_their_file),
        cmocka_unit_test(what_is_nowhere_is_not_asked_of_the_hub),
        cmocka_unit_test(names_are_safe_as_files_and_in_urls),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
