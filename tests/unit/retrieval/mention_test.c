#include "tests/support/unit.h"

#include "webgui/retrieval/chat_text.h"

static struct source_copy sources[] = {{.name = "shop", .version = 1}, {.name = "app.v2"}};
static const struct source_set set = {sources, ARRAY_LEN(sources)};

static size_t count_in(const char *message)
{
    struct query mentions = mentions_in(message, &set, false);
    free(mentions.text);
    return mentions.count;
}

TEST(a_name_is_found_among_punctuation_and_in_any_case)
{
    const char *const messages[] = {
        "@shop",         "@Shop: why?",          "Look in @shop.",
        "(see @shop)",   "@shop's cart",         "@shop\r\nwhy?",
        "in @app.v2...", "@shop and @SHOP",      "```\nx\n```\n@shop why",
        "`x` in @shop",  "@shop\nWhere is tax?", "@shop’s cart"};
    for (size_t i = 0; i < ARRAY_LEN(messages); i++)
        if (count_in(messages[i]) != 1)
            fail_msg("no one source in: %s", messages[i]);
    assert_int_equal(count_in("@shop,@app.v2 differ?"), 2);
}

TEST(code_and_addresses_mention_nothing)
{
    const char *const messages[] = {"mail ann@shop",
                                    "ann@shop.example",
                                    "@shop.route('/')",
                                    "@shop(cache=True)",
                                    "import '@shop/cart'",
                                    "@shopping",
                                    "@shopé",
                                    "@shop\ndef total():",
                                    "class A:\n    @shop\n    x",
                                    "@shop\n@other\nclass A:",
                                    "```py\n@shop x\n```",
                                    "~~~\n```\n@shop x",
                                    "what is `@shop`?",
                                    "what is `` a @shop ``?",
                                    "@",
                                    "@ shop",
                                    "@app",
                                    "@shop@host.example"};
    for (size_t i = 0; i < ARRAY_LEN(messages); i++)
        if (count_in(messages[i]) != 0)
            fail_msg("a source in: %s", messages[i]);
}

TEST(the_question_starts_at_the_mentions_line_and_lacks_the_name)
{
    struct query mentions = mentions_in("a long log\nhow does @shop round?", &set, false);
    assert_string_equal(mentions.text, "how does  round?\na long log\n");
    free(mentions.text);
}

static struct json *one_passage(const char *path, const char *text, int n_lines)
{
    struct json *passages = json_new_array(), *passage = json_push_object(passages);
    json_set_str(passage, "source", "shop");
    json_set_str(passage, "path", path);
    json_set_str(passage, "text", text);
    json_set_int(passage, "first_line", 10);
    json_set_int(passage, "last_line", 9 + n_lines);
    return passages;
}

TEST(a_passage_stays_inside_its_fence_and_a_path_on_its_line)
{
    struct json *passages = one_passage("a\n`b.py", "doc = '```'\n", 1);
    char *message = quoting_message(passages, "why?");
    assert_contains(message, "shop: `a??b.py:10-10`\n````\ndoc = '```'\n````\n\nwhy?");
    free(message);
    json_free(passages);
}

TEST(the_best_passage_is_cut_to_the_budget_and_cited_as_cut)
{
    struct buf text = {0};
    for (int i = 0; i < 60; i++)
        buf_add_str(&text, "total = total + price_of(item)\n");
    struct json *passages = one_passage("a.py", text.data, 60);
    struct json *chosen = quoting_choose(passages, 150), *none = quoting_choose(passages, 20);
    size_t n_lines = strlen(json_str(json_first(chosen), "text", "")) / (text.len / 60);
    assert_in_range(n_lines, 1, 30);
    assert_int_equal(json_int(json_first(chosen), "last_line", 0), 9 + n_lines);
    assert_in_range(quoting_tokens(chosen), 100, 150);
    assert_int_equal(json_count(none), 0);
    json_free(none);
    json_free(chosen);
    json_free(passages);
    buf_release(&text);
}

TEST(only_kennels_own_citations_come_off_a_reply)
{
    struct json *passages = one_passage("a b.py", "x\n", 1);
    char *citations = quoting_citations(passages, &(struct query){{0, 1}, 2, NULL}, &set);
    assert_string_equal(citations,
                        "\n\nSources:\n- shop: `a b.py:10-10`\n- app.v2: not indexed yet");
    char *reply = xasprintf("It rounds.%s\n", citations);
    quoting_remove_citations(reply);
    assert_string_equal(reply, "It rounds.");
    char own[] = "It rounds.\n\nSources:\n- the manual";
    quoting_remove_citations(own);
    assert_contains(own, "the manual");
    free(reply);
    free(citations);
    json_free(passages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_found_among_punctuation_and_in_any_case),
        cmocka_unit_test(code_and_addresses_mention_nothing),
        cmocka_unit_test(the_question_starts_at_the_mentions_line_and_lacks_the_name),
        cmocka_unit_test(a_passage_stays_inside_its_fence_and_a_path_on_its_line),
        cmocka_unit_test(the_best_passage_is_cut_to_the_budget_and_cited_as_cut),
        cmocka_unit_test(only_kennels_own_citations_come_off_a_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
