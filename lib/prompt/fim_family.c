#include "lib/prompt/fim_family.h"

/* DeepSeek's bars are U+FF5C. Its low mark, like SentencePiece's, is U+2581. */
#define LOW_MARK "▁"

/* Those that share their three markers with a later one are told by their file marker. */
static const struct fim_family families[] = {
    {
        .name = "codegemma",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_GEMMA,
        .file_marker = "<|file_separator|>",
        .needs_file_marker = true,
        .ends = {"<eos>"},
    },
    {
        .name = "granite",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_QWEN,
        .repository_marker = "<|reponame|>",
        .file_marker = "<|filename|>",
        .needs_file_marker = true,
        .ends = {"<|end_of_text|>", "<|fim_pad|>"},
    },
    {
        .name = "qwen",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_QWEN,
        .repository_marker = "<|repo_name|>",
        .file_marker = "<|file_sep|>",
        .ends = {"<|endoftext|>", "<|fim_pad|>", "<|im_end|>"},
    },
    {
        .name = "starcoder",
        .prefix = "<fim_prefix>",
        .suffix = "<fim_suffix>",
        .middle = "<fim_middle>",
        .repository = FIM_REPOSITORY_STARCODER,
        .repository_marker = "<repo_name>",
        .file_marker = "<file_sep>",
        .ends = {"<|endoftext|>", "<fim_pad>"},
    },
    {
        .name = "codellama",
        .prefix = " <PRE>",
        .suffix = " <SUF>",
        .middle = " <MID>",
        .ends = {" <EOT>"},
    },
    {
        .name = "deepseek",
        .prefix = "<｜fim▁begin｜>",
        .suffix = "<｜fim▁hole｜>",
        .middle = "<｜fim▁end｜>",
        .ends = {"<｜end▁of▁sentence｜>", "<|EOT|>"},
    },
    {
        .name = "codestral",
        .prefix = "[PREFIX]",
        .suffix = "[SUFFIX]",
        .order = FIM_SUFFIX_FIRST,
        .repository = FIM_REPOSITORY_CODESTRAL,
        .ends = {"</s>"},
    },
};

const struct fim_family *fim_family_at(size_t index)
{
    return index < ARRAY_LEN(families) ? &families[index] : NULL;
}

const struct fim_family *fim_family_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (str_eq(families[i].name, name))
            return &families[i];
    return NULL;
}

static bool has_marker(fim_has_token_fn *has_token, void *context, const char *marker)
{
    if (has_token(context, marker))
        return true;
    if (marker[0] != ' ')
        return false;
    char *as_stored = xasprintf(LOW_MARK "%s", marker + 1);
    bool found = has_token(context, as_stored);
    free(as_stored);
    return found;
}

const struct fim_family *fim_family_detect(fim_has_token_fn *has_token, void *context)
{
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        const struct fim_family *family = &families[i];
        if (family->needs_file_marker && !has_token(context, family->file_marker))
            continue;
        if (has_marker(has_token, context, family->prefix) &&
            has_marker(has_token, context, family->suffix) &&
            (!family->middle || has_marker(has_token, context, family->middle)))
            return family;
    }
    return NULL;
}
