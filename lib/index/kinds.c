#include "lib/index/kinds.h"

#include "lib/common/file.h"

#include <fnmatch.h>

#define MAX_PATTERN_BYTES 48

/* Each pattern has a space after it. */
static const struct format {
    const char *name, *patterns;
    bool is_prose;
} formats[] = {
    {"markdown", "*.md *.mdx *.markdown ", true},
    {"rst", "*.rst ", true},
    {"asciidoc", "*.adoc *.asciidoc ", true},
    {"text", "*.txt readme contributing codeowners ", true},
    {"notebook", "*.ipynb ", true},
    {"yaml", "*.yaml *.yml "},
    {"toml", "*.toml pipfile "},
    {"json", "*.json *.jsonc *.json5 *.avsc "},
    {"xml", "*.xml *.xsd *.wsdl *.csproj *.props "},
    {"ini", "*.ini *.cfg *.conf *.properties *.service .editorconfig "},
    {"schema", "*.prisma *.thrift *.fbs *.capnp *.cue *.smithy "},
    {"gomod", "go.mod go.work "},
};

static bool matches(const char *text, const char *patterns, int flags)
{
    for (size_t len; (len = strcspn(patterns, " ")) > 0; patterns += len + 1) {
        char pattern[MAX_PATTERN_BYTES];
        str_copy(pattern, MIN(len + 1, sizeof pattern), patterns);
        if (fnmatch(pattern, text, flags) == 0)
            return true;
    }
    return false;
}

/* The scan for secrets misses a password of plain words, so these are not trusted to it. */
static bool is_for_credentials(const char *path)
{
    return matches(path, "*secret* *credential* *password* *passwd* *vault* *kubeconfig* ",
                   FNM_CASEFOLD) ||
           matches(path_base_name(path), ".env* *.env.* auth.json *token*.txt *key.txt ",
                   FNM_CASEFOLD);
}

const char *kind_of_document(const char *path)
{
    for (const struct format *format = formats; format < formats + ARRAY_LEN(formats); format++) {
        if (!matches(path_base_name(path), format->patterns, FNM_CASEFOLD))
            continue;
        bool is_manual = format->is_prose && !str_eq(format->name, "text");
        return is_manual || !is_for_credentials(path) ? format->name : NULL;
    }
    return NULL;
}

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (str_eq(formats[i].name, name))
            return &formats[i];
    return NULL;
}

bool kind_is_format(const char *language)
{
    return format_named(language) != NULL;
}

bool kind_is_prose(const char *format)
{
    return format_named(format) && format_named(format)->is_prose;
}

bool kind_is_test(const char *path)
{
    return matches(path,
                   "test/* tests/* spec/* */test/* */tests/* */spec/* *__tests__/* *testdata/* ",
                   FNM_CASEFOLD) ||
           matches(path_base_name(path),
                   "test_* *_test.* *_tests.* *.test.* *.spec.* *_spec.* *Test.* *Tests.* "
                   "conftest.py ",
                   0);
}

bool kind_is_front_page(const char *path)
{
    return matches(path, "readme readme.md readme.rst readme.txt readme.adoc readme.markdown ",
                   FNM_CASEFOLD);
}

bool kind_is_history(const char *path)
{
    return kind_is_prose(kind_of_document(path)) &&
           matches(path_base_name(path), "changelog* changes.* history.* news.* release*notes* ",
                   FNM_CASEFOLD);
}
