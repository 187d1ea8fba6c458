#include "lib/card/endpoint.h"
#include "lib/card/engine.h"
#include "tests/support/unit.h"

#define CHAT ROLE_BIT(ROLE_CHAT)
#define COMPLETION ROLE_BIT(ROLE_COMPLETION)

TEST(only_what_the_own_worker_cannot_do_goes_to_llama_server)
{
    static const struct {
        enum misfit misfit;
        unsigned roles;
        bool fim, has_server;
        enum engine expected;
    } cases[] = {
        {MISFIT_NONE, CHAT, false, true, ENGINE_KENNEL},
        {MISFIT_TOOLS, CHAT | COMPLETION, false, true, ENGINE_LLAMA_SERVER},
        {MISFIT_TOOLS, CHAT | COMPLETION, true, true, ENGINE_KENNEL},
        {MISFIT_TOOLS, CHAT, true, true, ENGINE_LLAMA_SERVER},
        {MISFIT_TOOLS, CHAT, false, false, ENGINE_KENNEL},
        {MISFIT_TEMPLATE, CHAT | COMPLETION, true, true, ENGINE_LLAMA_SERVER},
        {MISFIT_STATE, COMPLETION, true, true, ENGINE_KENNEL},
        {MISFIT_ARCHITECTURE, COMPLETION, true, true, ENGINE_LLAMA_SERVER},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct card card = {.misfit = cases[i].misfit};
        STR_COPY(card.fim_family, cases[i].fim ? "qwen" : "");
        assert_int_equal(engine_choose(&card, cases[i].roles, cases[i].has_server),
                         cases[i].expected);
    }
}

TEST(an_endpoints_address_has_one_spelling)
{
    static const struct {
        const char *typed, *url;
        bool is_loopback;
    } cases[] = {
        {"HTTP://Box.invalid:8000", "http://box.invalid:8000/v1", false},
        {"https://api.invalid/openai/V1/chat/completions/", "https://api.invalid/openai/V1", false},
        {"http://[::1]:80//", "http://[::1]:80/v1", true},
        {"http://127.0.0.2/v1/", "http://127.0.0.2/v1", true},
        {"http://127.0.0.1.invalid/v1", "http://127.0.0.1.invalid/v1", false},
    };
    struct endpoint_address address;
    struct err err;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(endpoint_parse(cases[i].typed, &address, &err), 0);
        assert_string_equal(address.url, cases[i].url);
        assert_int_equal(address.is_loopback, cases[i].is_loopback);
    }
    static const char *const refused[] = {"http://",     "http://localhost@a.invalid",
                                          "http://a:0",  "http://localhost\\.invalid",
                                          "http://[::1", "http://a/b c"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_int_equal(endpoint_parse(refused[i], &address, &err), -1);
    assert_false(endpoint_is_url("https://huggingface.co/Qwen/Qwen3-8B-GGUF"));
}

TEST(a_model_that_completes_moves_for_the_tools_that_it_has_learnt)
{
    static const struct card card = {
        .fim_family = "starcoder", .lists_tools = true, .misfit = MISFIT_TOOLS};
    assert_int_equal(engine_choose(&card, CHAT | COMPLETION, true), ENGINE_LLAMA_SERVER);
    assert_int_equal(engine_choose(&card, COMPLETION, true), ENGINE_KENNEL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_own_worker_cannot_do_goes_to_llama_server),
        cmocka_unit_test(a_model_that_completes_moves_for_the_tools_that_it_has_learnt),
        cmocka_unit_test(an_endpoints_address_has_one_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
