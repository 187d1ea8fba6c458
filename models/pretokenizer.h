/* How a byte-level BPE cuts text into words before merging. A tokenizer.json describes the steps,
 * while a GGUF names one of the sets that are built into libllama; this translates both ways. */
#pragma once

#include "lib/common/json.h"

#define PRETOKENIZER_MAX_SPLITS 6

struct pretokenizer {
    const char
        *names; /* values of tokenizer.ggml.pre, with a space after each; we write the first */
    /* The steps, in this order. */
    const char *splits[PRETOKENIZER_MAX_SPLITS + 1]; /* regular expressions, then NULL */
    bool single_digits;
    bool gpt2_words;

    bool ignore_merges; /* a word that is a token is taken whole */
    bool composes;      /* the text is first put in Unicode's NFC */
};

/* GPT-2's for a name that is not known. */
const struct pretokenizer *pretokenizer_by_name(const char *name);
/* The one whose steps are those of a whole tokenizer.json, or NULL. */
const struct pretokenizer *pretokenizer_recognize(const struct json *tokenizer);
/* The value of "pre_tokenizer" in a tokenizer.json. */
struct json *pretokenizer_to_json(const struct pretokenizer *pretokenizer);
