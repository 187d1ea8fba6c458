#include "lib/common/language.h"

#include "lib/common/file.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

/* Each word of a list stands between spaces. Scans store `name`, and usage rows the first of `ids`,
 * so neither ever changes. */
static const struct language {
    const char *name;
    const char *comment; /* NULL for "//" */
    const char
        *files;       /* that a scan accepts: extensions, whole names, and interpreters after a ! */
    const char *ids;  /* VS Code's, and then the ids and extensions that are counted with it */
    const char *tags; /* an extension by which ctags knows it, if Kennel uses its tags */
    const char
        *owner; /* the line above a type's members, with a * for its name; NULL for a class */
} languages[] = {
    {"ada", "--", " .adb .ads ", ""},
    {"assembly", ";", " .asm .s ", ""},
    {"c", NULL, " .c .h ", " c h ", .tags = "c", .owner = "struct *"},
    {"clojure", ";", " .clj .cljs .cljc ", ""},
    {"cmake", "#", " .cmake cmakelists.txt ", ""},
    {"cobol", NULL, " .cob .cbl .cpy ", ""},
    {"cpp", NULL, " .cc .cpp .cxx .c++ .hh .hpp .hxx .inl .ipp .ino ",
     " cpp cc cxx c++ hpp hh hxx ", .tags = "cc"},
    {"csharp", NULL, " .cs .cshtml .razor ", " csharp cs c# ", .tags = "cs"},
    {"css", NULL, " .css .scss .sass .less ", " css scss less "},
    {"cuda", NULL, " .cu .cuh ", "", .tags = "cu"},
    {"cython", "#", " .pyx .pxd .pxi ", "", .tags = "py", .owner = "class *:"},
    {"d", NULL, " .di ", ""},
    {"dart", NULL, " .dart ", ""},
    {"dockerfile", "#", " .dockerfile dockerfile containerfile ", ""},
    {"elixir", "#", " .ex .exs ", ""},
    {"elm", "--", " .elm ", ""},
    {"erlang", "%", " .erl .hrl ", ""},
    {"fortran", NULL, " .f .for .f90 .f95 .f03 ", ""},
    {"fsharp", NULL, " .fs .fsi .fsx ", ""},
    {"gdscript", "#", " .gd ", ""},
    {"go", NULL, " .go ", " go ", .tags = "go", .owner = "type *"},
    {"graphql", "#", " .graphql .gql ", ""},
    {"groovy", NULL, " .groovy .gradle jenkinsfile ", ""},
    {"haskell", "--", " .hs ", ""},
    {"html", NULL, " .html .htm ", " html htm "},
    {"ini", ";", "", ""},
    {"java", NULL, " .java ", " java ", .tags = "java"},
    {"javascript", NULL, " .js .jsx .mjs .cjs !node ",
     " javascript js mjs cjs jsx javascriptreact ", .tags = "js"},
    {"json", NULL, "", " json jsonc "},
    {"julia", "#", " .jl ", ""},
    {"kotlin", NULL, " .kt .kts ", " kotlin kt kts "},
    {"latex", "%", "", ""},
    {"lisp", ";", " .lisp .el .scm .rkt ", ""},
    {"lua", "--", " .lua !lua ", " lua ", .tags = "lua"},
    {"makefile", "#", " .mk makefile gnumakefile ", ""},
    {"markdown", NULL, "", " markdown md "},
    {"matlab", "%", "", ""},
    {"nim", "#", " .nim ", ""},
    {"nix", "#", " .nix ", ""},
    {"objective-c", NULL, " .m .mm ", ""},
    {"ocaml", NULL, " .ml .mli ", ""},
    {"pascal", NULL, " .pas .pp .dpr ", ""},
    {"perl", "#", " .pl .pm !perl ", "", .tags = "pl"},
    {"php", NULL, " .php !php ", " php ", .tags = "php"},
    {"powershell", "#", " .ps1 .psm1 !pwsh ", ""},
    {"protobuf", NULL, " .proto ", ""},
    {"python", "#", " .py .pyi .pyw !python ", " python py pyi ipynb ", .tags = "py",
     .owner = "class *:"},
    {"r", "#", " .r !rscript ", ""},
    {"racket", ";", "", ""},
    {"ruby", "#", " .rb .rake rakefile gemfile !ruby ", " ruby rb ", .tags = "rb"},
    {"rust", NULL, " .rs ", " rust rs ", .tags = "rs", .owner = "impl *"},
    {"scala", NULL, " .scala .sc ", " scala "},
    {"scheme", ";", "", ""},
    {"shader", NULL, " .glsl .hlsl .wgsl .vert .frag .metal ", ""},
    {"shell", "#", " .sh .bash .zsh .fish .bat .cmd !sh !bash !dash !zsh !ksh ",
     " shellscript sh bash zsh ", .tags = "sh"},
    {"solidity", NULL, " .sol ", ""},
    {"sql", "--", " .sql ", " sql "},
    {"starlark", "#", " .bzl .bazel .star ", ""},
    {"svelte", NULL, " .svelte ", ""},
    {"swift", NULL, " .swift ", " swift "},
    {"tcl", "#", " .tcl !tclsh ", ""},
    {"terraform", "#", " .tf .hcl ", ""},
    {"tex", "%", "", ""},
    {"toml", "#", "", ""},
    {"typescript", NULL, " .ts .tsx .mts .cts ", " typescript ts mts cts tsx typescriptreact ",
     .tags = "ts"},
    {"verilog", NULL, " .v .sv .svh ", ""},
    {"vhdl", "--", " .vhd .vhdl ", ""},
    {"vim", "\"", " .vim ", ""},
    {"visual-basic", NULL, " .vb .bas ", ""},
    {"vue", NULL, " .vue ", ""},
    {"yaml", "#", "", " yaml yml "},
    {"zig", NULL, " .zig ", ""},
};

enum list { FILES, IDS };

static const struct language *find(enum list list, const char *mark, const char *word, size_t len)
{
    char spaced[32];
    if (len == 0 || memchr(word, ' ', len) ||
        snprintf(spaced, sizeof spaced, " %s%.*s ", mark, (int)len, word) >= (int)sizeof spaced)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(languages); i++)
        if (strcasestr(list == FILES ? languages[i].files : languages[i].ids, spaced))
            return &languages[i];
    return NULL;
}

const char *language_of_name(const char *path)
{
    const char *name = path_base_name(path), *dot = strrchr(name, '.');
    const struct language *language = find(FILES, "", name, strlen(name));
    if (!language && dot)
        language = find(FILES, "", dot, strlen(dot));
    return language ? language->name : NULL;
}

const char *language_of_script(const char *text)
{
    if (!str_starts_with(text, "#!"))
        return NULL;
    for (const char *word = text + 2; *word && *word != '\n';) {
        size_t len = 0;
        while (isalpha((unsigned char)word[len]))
            len++;
        const struct language *language = find(FILES, "!", word, len);
        if (language)
            return language->name;
        word += MAX(len, 1);
    }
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
    if (str_empty(text)) {
        str_copy(name, LANGUAGE_SIZE, "unknown");
        return;
    }
    bool is_extension = text[0] == '.', is_word = copy_as_word(text + is_extension, name);
    const struct language *known = is_word ? find(IDS, "", name, strlen(name)) : NULL;
    if (known)
        snprintf(name, LANGUAGE_SIZE, "%.*s", (int)strcspn(known->ids + 1, " "), known->ids + 1);
    else if (!is_word || is_extension)
        str_copy(name, LANGUAGE_SIZE, "other");
}

static const struct language *find_by_word(const char *word)
{
    const struct language *language = find(IDS, "", word, strlen(word));
    for (size_t i = 0; !language && i < ARRAY_LEN(languages); i++)
        if (strcasecmp(languages[i].name, word) == 0)
            language = &languages[i];
    if (!language)
        language = find(FILES, ".", word, strlen(word));
    return language;
}

const char *language_comment_in(const char *id, const char *path)
{
    const char *dot = path ? strrchr(path_base_name(path), '.') : NULL;
    const struct language *language = find_by_word(!str_empty(id) ? id : dot ? dot + 1 : "");
    if (!language)
        return NULL;
    return language->comment ? language->comment : "//";
}

const char *language_tags_extension(const char *name)
{
    const struct language *language = find_by_word(name);
    return language ? language->tags : NULL;
}

char *language_owner_line(const char *name, const char *owner)
{
    const struct language *language = find_by_word(name);
    const char *form = language && language->owner ? language->owner : "class *";
    size_t len = strcspn(form, "*");
    return xasprintf("%.*s%s%s", (int)len, form, owner, form + len + 1);
}
