/* Runs a GGUF in the engine alone, to compare it with reference values.
 *
 *   model_probe MODEL.gguf REQUEST.json
 *
 * The request is {"tokenize": [TEXT...], "prompts": [TEXT...], "n_greedy": N}. The reply has the
 * ids of each text, and for each prompt its logits and greedy tokens, or its embedding. */
#include <stdio.h>

#include "lib/common/json.h"
#include "lib/common/log.h"
#include "lib/engine/engine.h"
#include "lib/engine/lexicon.h"

#define CONTEXT 256

static struct lexicon lexicon;

static llama_token *tokenize(const struct json *text, size_t *count)
{
    const char *bytes = json_as_str(text, "");
    struct tokens tokens = {0};
    lexicon_encode(&lexicon, bytes, strlen(bytes), true, true, &tokens);
    *count = tokens.count;
    return tokens.ids;
}

static void push_all(struct json *array, const float *values, int count)
{
    for (int i = 0; i < count; i++)
        json_push(array, json_new_number(values[i]));
}

static void decode(struct llama_context *context, llama_token *tokens, size_t count)
{
    if (llama_decode(context, llama_batch_get_one(tokens, (int32_t)count)) != 0)
        die(1, "cannot decode: %s", engine_complaints());
}

static void continue_greedily(struct llama_context *context, int64_t n_greedy, struct json *output)
{
    int n_vocab = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    push_all(json_set_array(output, "logits"), llama_get_logits_ith(context, -1), n_vocab);
    struct json *greedy = json_set_array(output, "greedy");
    for (int64_t i = 0; i < n_greedy; i++) {
        llama_token token = llama_sampler_sample(sampler, context, -1);
        json_push(greedy, json_new_int(token));
        decode(context, &token, 1);
    }
    llama_sampler_free(sampler);
}

static void run_prompt(struct llama_model *model, const struct json *prompt, int64_t n_greedy,
                       struct json *output)
{
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = CONTEXT;
    params.n_threads = params.n_threads_batch = 1;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.embeddings = n_greedy == 0;
    struct llama_context *context = llama_init_from_model(model, params);
    if (!context)
        die(1, "cannot make a context: %s", engine_complaints());

    size_t count;
    llama_token *tokens = tokenize(prompt, &count);
    decode(context, tokens, count);
    if (params.embeddings)
        push_all(json_set_array(output, "embedding"), llama_get_embeddings_seq(context, 0),
                 llama_model_n_embd(model));
    else
        continue_greedily(context, n_greedy, output);
    free(tokens);
    llama_free(context);
}

static struct json *probe(struct llama_model *model, const struct json *request)
{
    struct json *reply = json_new_object();
    struct json *all_ids = json_set_array(reply, "ids"),
                *outputs = json_set_array(reply, "outputs");
    JSON_EACH (text, json_get(request, "tokenize")) {
        size_t count;
        llama_token *tokens = tokenize(text, &count);
        struct json *ids = json_push(all_ids, json_new_array());
        for (size_t i = 0; i < count; i++)
            json_push(ids, json_new_int(tokens[i]));
        free(tokens);
    }
    JSON_EACH (prompt, json_get(request, "prompts"))
        run_prompt(model, prompt, json_int(request, "n_greedy", 0), json_push_object(outputs));
    return reply;
}

int main(int argc, char **argv)
{
    struct err err;
    if (argc != 3)
        die(2, "usage: model_probe MODEL.gguf REQUEST.json");
    struct json *request = json_parse_file(argv[2], 64 * MIB, &err);
    if (!request)
        die(2, "%s", err.message);
    engine_start(false);
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (!model)
        die(1, "cannot load %s: %s", argv[1], engine_complaints());

    lexicon_init(&lexicon, model);
    struct json *reply = probe(model, request);
    struct buf text = {0};
    json_print(&text, reply);
    puts(buf_str(&text));
    buf_release(&text);
    json_free(reply);
    json_free(request);
    lexicon_release(&lexicon);
    llama_model_free(model);
    return 0;
}
