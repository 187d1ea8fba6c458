#include "webgui/records/language.h"

#include "lib/common/file.h"

#include <ctype.h>
#include <stdio.h>

/* VS Code's ids, each with the extensions and ids that count as it. */
static const struct {
    const char *name, *others;
} languages[] = {
    {"c", " h "},
    {"cpp", " cc cxx c++ hpp hh hxx "},
    {"csharp", " cs c# "},
    {"css", " scss less "},
    {"go", ""},
    {"html", " htm "},
    {"java", ""},
    {"javascript", " js mjs cjs jsx javascriptreact "},
    {"json", " jsonc "},
    {"kotlin", " kt kts "},
    {"lua", ""},
    {"markdown", " md "},
    {"php", ""},
    {"python", " py pyi ipynb "},
    {"ruby", " rb "},
    {"rust", " rs "},
    {"scala", ""},
    {"shellscript", " sh bash zsh "},
    {"sql", ""},
    {"swift", ""},
    {"typescript", " ts mts cts tsx typescriptreact "},
    {"yaml", " yml "},
};

static const char *known_language(const char *word)
{
    char spaced[LANGUAGE_SIZE + 2];
    snprintf(spaced, sizeof spaced, " %s ", word);
    for (size_t i = 0; i < ARRAY_LEN(languages); i++)
        if (str_eq(languages[i].name, word) || strstr(languages[i].others, spaced))
            return languages[i].name;
    return NULL;
}

static bool copy_as_word(const char *text, char word[LANGUAGE_SIZE])
{
    size_t len = 0;
    for (; text[len] && len < LANGUAGE_SIZE - 1; len++) {
        word[len] = (char)tolower((unsigned char)text[len]);
        if (!isalnum((unsigned char)text[len]) && (len == 0 || !strchr("+#-_", text[len])))
            return false;
    }
    word[len] = '\0';
    return len > 0 && !text[len];
}

void language_name(const char *given, const char *path, char name[LANGUAGE_SIZE])
{
    const char *text = str_empty(given) && path ? strrchr(path_base_name(path), '.') : given;
    const char *found = "unknown";
    char word[LANGUAGE_SIZE];
    if (!str_empty(text)) {
        bool is_extension = text[0] == '.', is_word = copy_as_word(text + is_extension, word);
        found = is_word ? known_language(word) : NULL;
        if (!found)
            found = is_word && !is_extension ? word : "other";
    }
    str_copy(name, LANGUAGE_SIZE, found);
}
