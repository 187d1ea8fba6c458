#include "webgui/dialects/ollama_models.h"

#include <sodium.h>
#include <stdio.h>

#include "lib/common/units.h"
#include "webgui/dialects/models.h"

/* The CLI prints "Forever" for a time that is decades away. */
#define NEVER_EXPIRES "2318-01-01T00:00:00Z"

static struct json *details(const struct card *card)
{
    char size[32] = "";
    if (card->n_parameters >= 1000000000)
        snprintf(size, sizeof(size), "%.1fB", card->n_parameters / 1e9);
    else if (card->n_parameters)
        snprintf(size, sizeof(size), "%.2fM", card->n_parameters / 1e6);
    struct json *details = json_new_object();
    json_set_str(details, "parent_model", "");
    json_set_str(details, "format", "gguf");
    json_set_str(details, "family", card->architecture);
    json_push(json_set_array(details, "families"), json_new_str(card->architecture));
    json_set_str(details, "parameter_size", size);
    json_set_str(details, "quantization_level", card->quantization);
    return details;
}

/* The CLI slices the digest, so a model whose file has no hash yet gets its name's. */
static void set_digest(struct json *entry, const struct model *model)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof(hash) + 1];
    crypto_hash_sha256(hash, (const unsigned char *)model->name, strlen(model->name));
    sodium_bin2hex(hex, sizeof(hex), hash, sizeof(hash));
    const char *known = models_card(model)->sha256;
    json_set_str(entry, "digest", *known ? known : hex);
}

static struct json *add_entry(struct json *entries, const struct listed_model *listed)
{
    const struct model *model = listed->model;
    struct json *entry = json_push_object(entries);
    json_set_str(entry, "name", listed_model_name(listed).text);
    json_set_str(entry, "model", listed_model_name(listed).text);
    json_set_str(entry, "modified_at", format_time(model->added_ms).text);
    json_set_int(entry, "size",
                 listed->adapter ? listed->adapter->facts.bytes : models_card(model)->file_bytes);
    set_digest(entry, model);
    json_set(entry, "details", details(models_card(model)));
    return entry;
}

static void add_running(struct json *entries, const struct listed_model *listed)
{
    const struct model *model = listed->model;
    if (listed->adapter || listed->alias || model->status.phase != PHASE_SERVING)
        return;
    struct json *entry = add_entry(entries, listed);
    json_set_int(entry, "size", model->planned_bytes);
    json_set_int(entry, "size_vram", model->planned_gpu_bytes);
    json_set_int(entry, "context_length", model->context);
    json_set_str(entry, "expires_at",
                 model->unload_at_ms ? format_time(model->unload_at_ms).text : NEVER_EXPIRES);
}

struct json *ollama_models(const struct caller *caller, bool only_running)
{
    struct json *entries = json_new_array();
    struct listed_model *list = models_list(caller);
    for (const struct listed_model *each = list; each->model; each++)
        if (only_running)
            add_running(entries, each);
        else
            add_entry(entries, each);
    free(list);
    return json_wrap("models", entries);
}

/* Copilot sizes its prompts by the context here, so it is the loaded one, not the trained one. */
static struct json *model_info(const struct model *model, const struct card *card)
{
    const struct {
        const char *key;
        int value;
    } figures[] = {
        {"context_length", model->context},
        {"embedding_length", card->shape.n_embedding},
        {"block_count", card->shape.n_layers},
    };
    struct json *info = json_new_object();
    json_set_str(info, "general.architecture", card->architecture);
    json_set_str(info, "general.basename", model->name);
    json_set_int(info, "general.parameter_count", card->n_parameters);
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        char *key = xasprintf("%s.%s", card->architecture, figures[i].key);
        if (figures[i].value)
            json_set_int(info, key, figures[i].value);
        free(key);
    }
    return info;
}

static struct json *capabilities(const struct model *model)
{
    struct json *list = json_new_array();
    if (models_has_role(model, ROLE_COMPLETION) || models_has_role(model, ROLE_CHAT))
        json_push(list, json_new_str("completion"));
    if (models_has_role(model, ROLE_COMPLETION) && *models_card(model)->fim_family)
        json_push(list, json_new_str("insert"));
    if (models_has_role(model, ROLE_CHAT) && models_calls_tools(model))
        json_push(list, json_new_str("tools"));
    if (models_has_role(model, ROLE_CHAT) && models_reasons(model))
        json_push(list, json_new_str("thinking"));
    if (models_has_role(model, ROLE_EMBEDDING))
        json_push(list, json_new_str("embedding"));
    return list;
}

struct json *ollama_show(const struct model *model)
{
    const struct card *card = models_card(model);
    struct json *reply = json_new_object();
    /* Continue looks for ".Suffix" here, and then sends prefix and suffix apart instead of guessing
     * markers from the model's name. That is better for every model, also one without markers. */
    json_set_str(reply, "template",
                 models_has_role(model, ROLE_COMPLETION) ? "{{ .Prompt }}{{ .Suffix }}"
                                                         : "{{ .Prompt }}");
    char *parameters = model->context ? xasprintf("num_ctx %d", model->context) : xstrdup("");
    char *modelfile = xasprintf("FROM %s\n", model->name);
    json_set_str(reply, "parameters", parameters);
    json_set_str(reply, "modelfile", modelfile);
    free(parameters);
    free(modelfile);
    json_set_str(reply, "license", card->licence);
    json_set(reply, "details", details(card));
    json_set(reply, "model_info", model_info(model, card));
    json_set(reply, "capabilities", capabilities(model));
    json_set_str(reply, "modified_at", format_time(model->added_ms).text);
    return reply;
}
