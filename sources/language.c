#include "sources/language.h"

#include "lib/common/file.h"

#include <ctype.h>
#include <stdio.h>

/* The words are extensions, whole names, and interpreters after a !, each between spaces. */
static const struct {
    const char *name, *words;
} languages[] = {
    {"ada", " .adb .ads "},
    {"assembly", " .asm .s "},
    {"c", " .c .h "},
    {"clojure", " .clj .cljs .cljc "},
    {"cmake", " .cmake cmakelists.txt "},
    {"cobol", " .cob .cbl .cpy "},
    {"cpp", " .cc .cpp .cxx .c++ .hh .hpp .hxx .inl .ipp .ino "},
    {"csharp", " .cs .cshtml .razor "},
    {"css", " .css .scss .sass .less "},
    {"cuda", " .cu .cuh "},
    {"cython", " .pyx .pxd .pxi "},
    {"d", " .di "},
    {"dart", " .dart "},
    {"dockerfile", " .dockerfile dockerfile containerfile "},
    {"elixir", " .ex .exs "},
    {"elm", " .elm "},
    {"erlang", " .erl .hrl "},
    {"fortran", " .f .for .f90 .f95 .f03 "},
    {"fsharp", " .fs .fsi .fsx "},
    {"gdscript", " .gd "},
    {"go", " .go "},
    {"graphql", " .graphql .gql "},
    {"groovy", " .groovy .gradle jenkinsfile "},
    {"haskell", " .hs "},
    {"html", " .html .htm "},
    {"java", " .java "},
    {"javascript", " .js .jsx .mjs .cjs !node "},
    {"julia", " .jl "},
    {"kotlin", " .kt .kts "},
    {"lisp", " .lisp .el .scm .rkt "},
    {"lua", " .lua !lua "},
    {"makefile", " .mk makefile gnumakefile "},
    {"nim", " .nim "},
    {"nix", " .nix "},
    {"objective-c", " .m .mm "},
    {"ocaml", " .ml .mli "},
    {"pascal", " .pas .pp .dpr "},
    {"perl", " .pl .pm !perl "},
    {"php", " .php !php "},
    {"powershell", " .ps1 .psm1 !pwsh "},
    {"protobuf", " .proto "},
    {"python", " .py .pyi .pyw !python "},
    {"r", " .r !rscript "},
    {"ruby", " .rb .rake rakefile gemfile !ruby "},
    {"rust", " .rs "},
    {"scala", " .scala .sc "},
    {"shader", " .glsl .hlsl .wgsl .vert .frag .metal "},
    {"shell", " .sh .bash .zsh .fish .bat .cmd !sh !bash !dash !zsh !ksh "},
    {"solidity", " .sol "},
    {"sql", " .sql "},
    {"starlark", " .bzl .bazel .star "},
    {"svelte", " .svelte "},
    {"swift", " .swift "},
    {"tcl", " .tcl !tclsh "},
    {"terraform", " .tf .hcl "},
    {"typescript", " .ts .tsx .mts .cts "},
    {"verilog", " .v .sv .svh "},
    {"vhdl", " .vhd .vhdl "},
    {"vim", " .vim "},
    {"visual-basic", " .vb .bas "},
    {"vue", " .vue "},
    {"zig", " .zig "},
};

static const char *find(const char *mark, const char *word, size_t len)
{
    char spaced[32];
    if (len == 0 || memchr(word, ' ', len) ||
        snprintf(spaced, sizeof(spaced), " %s%.*s ", mark, (int)len, word) >= (int)sizeof(spaced))
        return NULL;
    for (char *at = spaced; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < ARRAY_LEN(languages); i++) {
        if (strstr(languages[i].words, spaced))
            return languages[i].name;
    }
    return NULL;
}

const char *language_of_name(const char *path)
{
    const char *name = path_base_name(path), *dot = strrchr(name, '.');
    const char *language = find("", name, strlen(name));
    return language || !dot ? language : find("", dot, strlen(dot));
}

const char *language_of_script(const char *text)
{
    if (!str_starts_with(text, "#!"))
        return NULL;
    for (const char *word = text + 2; *word && *word != '\n';) {
        size_t len = 0;
        while (isalpha((unsigned char)word[len]))
            len++;
        const char *language = find("!", word, len);
        if (language)
            return language;
        word += MAX(len, 1);
    }
    return NULL;
}
