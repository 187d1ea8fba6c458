#include "models/pretokenizer.h"

#define CONTRACTIONS "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SIGNS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define GPT4_WORDS(digits) CONTRACTIONS "|" LEAD "\\p{L}+|" digits "|" SIGNS "[\\r\\n]*|" SPACES
#define CASED_WORDS(ending, digits)                                                                \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" digits "|" SIGNS       \
               "[\\r\\n/]*|" SPACES

static const struct pretokenizer known[] = {
    {.names = "gpt-2 ", .gpt2_words = true},
    {
        .names = "smollm starcoder refact command-r codeshell exaone minerva-7b ",
        .single_digits = true,
        .gpt2_words = true,
    },
    {
        .names = "qwen2 deepseek-r1-qwen stablelm2 hunyuan ",
        .splits = {GPT4_WORDS("\\p{N}")},
        .composes = true,
    },
    {
        .names = "qwen35 ",
        .splits = {CONTRACTIONS "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+"
                                "[\\r\\n]*|" SPACES},
        .composes = true,
    },
    {
        .names = "llama-bpe llama3 llama-v3 falcon3 ",
        .splits = {GPT4_WORDS("\\p{N}{1,3}")},
        .ignore_merges = true,
    },
    {.names = "dbrx smaug-bpe glm4 chatglm-bpe ", .splits = {GPT4_WORDS("\\p{N}{1,3}")}},
    {.names = "tekken ", .splits = {CASED_WORDS("", "\\p{N}")}, .ignore_merges = true},
    {.names = "gpt-4o llama4 ", .splits = {CASED_WORDS(CONTRACTIONS "?", "\\p{N}{1,3}")}},
    {
        .names = "deepseek-coder ",
        .splits = {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+",
                   "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"},
        .single_digits = true,
    },
    {
        .names = "seed-coder ",
        .splits = {CONTRACTIONS "|" LEAD "\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\\r\\n]+|" SPACES},
        .composes = true,
    },
};

const struct pretokenizer *pretokenizer_by_name(const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        for (const char *at = known[i].names; *at; at = strchr(at, ' ') + 1)
            if (strncmp(at, name, len) == 0 && at[len] == ' ')
                return &known[i];
    return &known[0];
}

/* Files spell a line break in a pattern either as itself or as its escape. */
static bool is_same_pattern(const char *ours, const char *theirs)
{
    for (; *theirs; theirs++) {
        char itself[] = {*theirs, '\0'};
        const char *spelt = *theirs == '\n' ? "\\n" : *theirs == '\r' ? "\\r" : itself;
        if (!str_starts_with(ours, spelt))
            return false;
        ours += strlen(spelt);
    }
    return *ours == '\0';
}

static bool is_step(const struct json *step, const char *type)
{
    return str_eq(json_str(step, "type", NULL), type);
}

static bool is_split(const struct json *step, const char *pattern)
{
    /* Keeping the matches alone is the same, for patterns that leave nothing between them. */
    const char *behavior = json_bool(step, "invert", false) ? "Removed" : "Isolated";
    return is_step(step, "Split") && str_eq(json_str(step, "behavior", NULL), behavior) &&
           is_same_pattern(pattern, json_str(json_get(step, "pattern"), "Regex", ""));
}

static bool has_steps(const struct pretokenizer *candidate, const struct json *description)
{
    bool is_sequence = is_step(description, "Sequence");
    const struct json *step =
        is_sequence ? json_first(json_get(description, "pretokenizers")) : description;
    if (!is_sequence && (candidate->splits[0] || candidate->single_digits))
        return false;

    for (const char *const *split = candidate->splits; *split; split++) {
        if (!is_split(step, *split))
            return false;
        step = json_next(step);
    }
    if (candidate->single_digits) {
        if (!is_step(step, "Digits") || !json_bool(step, "individual_digits", false))
            return false;
        step = json_next(step);
    }
    return is_step(step, "ByteLevel") && !json_bool(step, "add_prefix_space", false) &&
           json_bool(step, "use_regex", true) == candidate->gpt2_words &&
           !(is_sequence && json_next(step));
}

const struct pretokenizer *pretokenizer_recognize(const struct json *tokenizer)
{
    bool ignore_merges = json_bool(json_get(tokenizer, "model"), "ignore_merges", false);
    const struct pretokenizer *found = NULL;
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (has_steps(&known[i], json_get(tokenizer, "pre_tokenizer")) &&
            (!found || known[i].ignore_merges == ignore_merges))
            found = &known[i];
    return found;
}

static struct json *add_step(struct json *steps, const char *type)
{
    struct json *step = json_push_object(steps);
    json_set_str(step, "type", type);
    return step;
}

struct json *pretokenizer_to_json(const struct pretokenizer *pretokenizer)
{
    struct json *sequence = json_new_object();
    json_set_str(sequence, "type", "Sequence");
    struct json *steps = json_set_array(sequence, "pretokenizers");

    for (const char *const *pattern = pretokenizer->splits; *pattern; pattern++) {
        struct json *split = add_step(steps, "Split");
        json_set_str(json_set_object(split, "pattern"), "Regex", *pattern);
        json_set_str(split, "behavior", "Isolated");
        json_set_bool(split, "invert", false);
    }
    if (pretokenizer->single_digits)
        json_set_bool(add_step(steps, "Digits"), "individual_digits", true);
    struct json *bytes = add_step(steps, "ByteLevel");
    json_set_bool(bytes, "add_prefix_space", false);
    json_set_bool(bytes, "trim_offsets", false);
    json_set_bool(bytes, "use_regex", pretokenizer->gpt2_words);
    return sequence;
}
