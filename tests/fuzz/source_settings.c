/* A source's settings. Nothing that is accepted can be read by git as an option or a second line.
 */
#include "lib/corpus/source.h"
#include "tests/fuzz/support/fuzz.h"

static void check_word(const char *word)
{
    REQUIRE(!word || (*word != '-' && !strpbrk(word, "\r\n")));
}

FUZZ_JSON_TARGET(input)
{
    struct err err = {0};
    struct source_settings settings;
    if (source_settings_from_json(input, &settings, &err) == 0) {
        check_word(settings.location);
        check_word(settings.branch);
        REQUIRE(settings.location || settings.kind == SOURCE_ARCHIVE);
        REQUIRE(settings.kind != SOURCE_GIT || *settings.location == '/' ||
                source_is_git_url(settings.location));
        enum ruling ruling =
            overrides_ruling(&settings.overrides, json_str(input, "path", "a/b.py"));
        REQUIRE(ruling == RULING_NONE || settings.overrides.count > 0 ||
                (ruling == RULING_EXCLUDE && json_first(settings.overrides.exclusions)));
    } else {
        require_explained(&err);
    }
    free(settings.overrides.items);
}
