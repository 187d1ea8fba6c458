/* A checkpoint's small files, as an object by their names. A vocabulary that converts has no id out
 * of range, and becomes a tokenizer.json again that is valid JSON. */
#include "models/convert/architecture.h"
#include "models/convert/vocabulary.h"
#include "models/gguf/metadata.h"
#include "models/gguf/tokenizer_json.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdio.h>

#define N_WORDS 16

static void write_files(const struct json *files)
{
    for (const char *const *name = checkpoint_files; *name; name++) {
        const char *text = json_str(files, *name, NULL);
        if (strchr(*name, '/'))
            continue;
        if (text)
            fuzz_file(*name, text, strlen(text));
        else
            fuzz_json_file(*name, json_get(files, *name));
    }
}

/* The tokens for bytes would make every seed long. Returns the vocabulary's size. */
static int add_byte_tokens(struct json *model)
{
    struct json *vocab = json_edit(model, "vocab");
    if (!json_bool(model, "byte_fallback", false) || json_type(vocab) != JSON_OBJECT)
        return N_WORDS;
    for (int byte = 0; byte < 256; byte++) {
        char spelling[8];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        json_set_int(vocab, spelling, N_WORDS + byte);
    }
    return N_WORDS + 256;
}

static void check_vocabulary(const struct gguf_context *gguf, int n_vocab)
{
    struct token_table tokens;
    token_table_from_gguf(&tokens, gguf);
    REQUIRE(tokens.count == (size_t)n_vocab);
    for (int id = 0; id < N_WORDS; id++)
        REQUIRE(token_table_find(&tokens, tokens.spellings[id], strlen(tokens.spellings[id])) ==
                id);
    REQUIRE(metadata_int(gguf, "tokenizer.ggml.bos_token_id", 0) < n_vocab);
    REQUIRE(metadata_int(gguf, "tokenizer.ggml.eos_token_id", 0) < n_vocab);

    struct buf text = {0};
    REQUIRE(tokenizer_json_write(gguf, &tokens, &text));
    struct json *written = json_parse(text.data, text.len, &(struct err){0});
    REQUIRE(json_get(written, "model"));
    json_free(written);
    buf_release(&text);
    token_table_release(&tokens);
}

FUZZ_JSON_TARGET(files)
{
    struct err err = {0};
    struct checkpoint checkpoint = {0};
    struct hyperparameters figures;
    struct gguf_context *gguf = gguf_init_empty();
    write_files(files);
    int rc = checkpoint_read(&checkpoint, fuzz_folder(), &err);
    checkpoint.pooling = json_copy(json_get(files, "1_Pooling/config.json"));
    int n_vocab = add_byte_tokens(json_edit(checkpoint.tokenizer, "model"));
    if (rc == 0 && checkpoint.config)
        rc = architecture_read(&checkpoint, &figures, gguf, &err);
    if (rc == 0 && vocabulary_convert(&checkpoint, n_vocab, gguf, &err) == 0)
        check_vocabulary(gguf, n_vocab);
    else
        require_explained(&err);
    checkpoint_release(&checkpoint);
    gguf_free(gguf);
}
