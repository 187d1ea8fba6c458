/* Job files: a refusal names a line, and the layout never changes the meaning. */
#include "tests/fuzz/support/fuzz.h"
#include "watchdog/spec.h"

static const struct spec_places places = {"/data", "/bin"};

static void check_runnable(const struct spec *spec)
{
    REQUIRE(spec->argv && *spec->argv[0] && spec->env);
    REQUIRE(spec->rules.policy < N_POLICIES);
    REQUIRE(spec->rules.stop_timeout_ms >= 0 && spec->rules.stall_timeout_ms >= 0);
    REQUIRE(spec->rules.policy != POLICY_PERIODIC || spec->rules.restart_every_ms > 0);
    REQUIRE(!spec->start_flag || *spec->start_flag == '/');
    REQUIRE(!spec->stop_flag || *spec->stop_flag == '/');
    REQUIRE(night_seconds_to_edge(spec->night, 0) >= 1);
}

static void check_other_layout(const struct spec *spec, const char *data, size_t len)
{
    struct err err;
    struct buf text = {0};
    struct json *document = json_parse(data, len, &err);
    json_print_indented(&text, document);
    struct spec *again = spec_parse(text.data, text.len, "job", &places, &err);
    REQUIRE(spec_equal(spec, again));
    spec_free(again);
    json_free(document);
    buf_release(&text);
}

FUZZ_MUTATES_JSON
FUZZ_TARGET(data, len)
{
    struct err err = {0};
    struct spec *spec = spec_parse(data, len, "job", &places, &err);
    if (!spec) {
        REQUIRE(str_starts_with(err.message, "line "));
        return;
    }
    if (!spec->unfinished)
        check_runnable(spec);
    check_other_layout(spec, data, len);
    spec_free(spec);
}
