/* What refact-lsp needs beside OpenAI's routes: the capabilities ("caps") that name the models and
 * URLs, each model's tokenizer, and a place for its counts. URLs are relative, to work under a
 * sub-path. One document holds the nested form (0.10.15 and later) and the flat one. */
#include "lib/prompt/fim_family.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/openai_reply.h"
#include "webgui/records/usage.h"

/* The plugin fills whatever completion context it is told of, so this sets the latency. Below 2,048
 * it fails outright; what then does not fit the model is cut by the prompt builder. */
#define CPU_COMPLETION_CONTEXT 2048
#define GPU_COMPLETION_CONTEXT 4096

#define COMPLETION_URL "v1/completions"
#define CHAT_URL "v1/chat/completions"
#define EMBEDDING_URL "v1/embeddings"
#define TELEMETRY_URL "stats/telemetry-basic"
#define MAX_RECORDS 4096

/* The plugin always writes three markers, so it cannot write Codestral's two. */
static const struct fim_family *usable_family(const struct model *model)
{
    const struct fim_family *family = fim_family_find(models_card(model)->fim_family);
    return family && family->middle ? family : NULL;
}

/* The plugin cannot use a model until it has the tokenizer. It completes with FIM markers, or else
 * by asking a chat model to rewrite the code at the cursor. */
static bool is_offered(const struct caller *caller, const struct model *model, enum role role)
{
    if (!models_admit(model, caller) || !models_has_role(model, role) ||
        !*models_card(model)->tokenizer_path)
        return false;
    return role != ROLE_COMPLETION || usable_family(model) || models_has_role(model, ROLE_CHAT);
}

static struct model_spelling default_name(const struct caller *caller, enum role role)
{
    const struct model *model = models_default(role, caller);
    for (size_t i = 0; !is_offered(caller, model, role) && i < fleet_count(); i++)
        model = fleet_at(i);
    return is_offered(caller, model, role) ? models_spelling(model, "/")
                                           : (struct model_spelling){""};
}

/* SentencePiece's leading space is no part of how a tokenizer file spells a marker. */
static void set_marker(struct json *settings, const char *key, const char *marker)
{
    json_set_str(settings, key, marker + strspn(marker, " "));
}

static void describe_fim(struct json *settings, const struct fim_family *family, const char *eos)
{
    set_marker(settings, "fim_prefix", family->prefix);
    set_marker(settings, "fim_suffix", family->suffix);
    set_marker(settings, "fim_middle", family->middle);
    /* It must be one token, which the model's own end is, whatever its family calls it. */
    set_marker(settings, "eot", *eos ? eos : family->ends[0]);
    const char *format = str_eq(family->name, "qwen")        ? "qwen2.5"
                         : str_eq(family->name, "starcoder") ? "starcoder"
                                                             : "";
    json_set_str(settings, "context_format", format);
    json_set_number(settings, "rag_ratio", 0.5);
}

static struct json *describe_model(const struct model *model, enum role role)
{
    struct json *record = json_new_object();
    int context = model->context ? model->context : model->card->shape.trained_context;
    if (role == ROLE_COMPLETION)
        context = model->planned_gpu_bytes && context >= GPU_COMPLETION_CONTEXT
                      ? GPU_COMPLETION_CONTEXT
                      : CPU_COMPLETION_CONTEXT;
    json_set_int(record, "n_ctx", context);
    if (role == ROLE_EMBEDDING) {
        json_set_int(record, "size", model->card->shape.n_embedding);
        return record;
    }
    /* Exactly one scratchpad: of several, the plugin takes any. */
    const struct fim_family *family = role == ROLE_COMPLETION ? usable_family(model) : NULL;
    const char *scratchpad = family ? family->order == FIM_SUFFIX_FIRST ? "FIM-SPM" : "FIM-PSM"
                             : role == ROLE_CHAT ? "PASSTHROUGH"
                                                 : "REPLACE_PASSTHROUGH";
    struct json *settings =
        json_set_object(json_set_object(record, "supports_scratchpads"), scratchpad);
    if (family)
        describe_fim(settings, family, model->card->eos);
    json_set_str(record, "default_scratchpad", scratchpad);
    bool calls_tools = role == ROLE_CHAT && models_calls_tools(model);
    json_set_bool(record, "supports_tools", calls_tools);
    json_set_bool(record, "supports_agent", calls_tools);
    /* With this style the plugin switches reasoning by "enable_thinking". */
    if (role == ROLE_CHAT && models_reasons(model)) {
        json_set_str(record, "supports_reasoning", "qwen");
        json_set_bool(record, "supports_boost_reasoning", true);
    }
    return record;
}

static struct json *describe_models(const struct caller *caller, enum role role)
{
    struct json *records = json_new_object();
    for (size_t i = 0; i < fleet_count(); i++) {
        const struct model *model = fleet_at(i);
        if (is_offered(caller, model, role))
            json_set(records, models_spelling(model, "/").text, describe_model(model, role));
    }
    return records;
}

static struct json *add_section(const struct caller *caller, struct json *caps, enum role role,
                                const char *url)
{
    struct json *section = json_set_object(caps, role_name(role));
    json_set_str(section, "endpoint", url);
    json_set_str(section, "default_model", default_name(caller, role).text);
    json_set(section, "models", describe_models(caller, role));
    return section;
}

/* An empty URL switches a report off. Snippets of code are never asked for. */
static void add_nested(const struct caller *caller, struct json *caps)
{
    json_set_str(add_section(caller, caps, ROLE_COMPLETION, COMPLETION_URL),
                 "default_multiline_model", default_name(caller, ROLE_COMPLETION).text);
    json_set_str(add_section(caller, caps, ROLE_CHAT, CHAT_URL), "default_light_model",
                 default_name(caller, ROLE_CHAT).text);
    add_section(caller, caps, ROLE_EMBEDDING, EMBEDDING_URL);
    struct json *telemetry = json_set_object(caps, "telemetry_endpoints");
    json_set_str(telemetry, "telemetry_basic_endpoint", TELEMETRY_URL);
    json_set_str(telemetry, "telemetry_corrected_snippets_endpoint", "");
    json_set_str(telemetry, "telemetry_basic_retrieve_my_own_endpoint", "");
}

static void add_flat_embedding(const struct caller *caller, struct json *caps)
{
    struct model_spelling name = default_name(caller, ROLE_EMBEDDING);
    const struct json *record =
        json_get(json_get(json_get(caps, "embedding"), "models"), name.text);
    if (!record)
        return;
    json_set_str(caps, "default_embeddings_model", name.text);
    json_set_str(caps, "endpoint_embeddings_template", EMBEDDING_URL);
    json_set_str(caps, "endpoint_embeddings_style", "openai");
    json_set_int(caps, "size_embeddings", json_int(record, "size", 0));
    json_set_int(caps, "embedding_n_ctx", json_int(record, "n_ctx", 0));
}

/* Without its telemetry keys, the flat form reports to the plugin's vendor, with the user's key. */
static void add_flat(const struct caller *caller, struct json *caps)
{
    struct model_spelling completion = default_name(caller, ROLE_COMPLETION);
    json_set_str(caps, "endpoint_style", "openai");
    json_set_str(caps, "endpoint_template", COMPLETION_URL);
    json_set_str(caps, "endpoint_chat_passthrough", CHAT_URL);
    json_set_str(caps, "code_completion_default_model", completion.text);
    json_set_str(caps, "multiline_code_completion_default_model", completion.text);
    json_set_str(caps, "code_chat_default_model", default_name(caller, ROLE_CHAT).text);
    json_set(caps, "code_completion_models", describe_models(caller, ROLE_COMPLETION));
    json_set(caps, "code_chat_models", describe_models(caller, ROLE_CHAT));
    json_set_str(caps, "telemetry_basic_dest", TELEMETRY_URL);
    json_set_str(caps, "telemetry_basic_retrieve_my_own", "");
    json_set_str(caps, "telemetry_corrected_snippets_dest", "");
    add_flat_embedding(caller, caps);
}

static void add_tokenizers(struct json *caps)
{
    struct json *urls = json_set_object(caps, "tokenizer_endpoints");
    struct json *rewrites = json_set_object(caps, "tokenizer_rewrite_path");
    struct json *running = json_set_array(caps, "running_models");
    json_set_str(caps, "tokenizer_path_template", "tokenizer/$MODEL");
    for (size_t i = 0; i < fleet_count(); i++) {
        const struct model *model = fleet_at(i);
        if (!*models_card(model)->tokenizer_path)
            continue;
        struct model_spelling name = models_spelling(model, "/"),
                              segment = models_spelling(model, "--");
        char *url = xasprintf("tokenizer/%s", segment.text);
        json_set_str(urls, name.text, url);
        json_set_str(rewrites, name.text, segment.text);
        json_push(running, json_new_str(name.text));
        free(url);
    }
}

/* The plugin keeps caps for an hour, but asks again a minute after a failure. So until there is a
 * model for it, it is better told why than given an empty list. */
static int check_offer(const struct caller *caller, struct err *err)
{
    if (*default_name(caller, ROLE_COMPLETION).text || *default_name(caller, ROLE_CHAT).text)
        return 0;
    const struct model *model = models_resolve_any(NULL, caller, err);
    if (model && model->engine == ENGINE_UPSTREAM)
        return fail_as(
            err, ERR_MODEL_NOT_FOUND,
            "Refact needs a model's tokenizer, and %s is an endpoint, which gives none" REMEDY
            "add a model that runs here",
            model->name);
    if (model && model->card)
        return 0;
    if (model)
        fleet_explain(model->name, err);
    return -1;
}

static void get_caps(struct http_call *call)
{
    const struct caller *caller = http_caller(call);
    struct err err;
    if (check_offer(caller, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct json *caps = json_new_object();
    /* A bare model name in the IDE's settings resolves only under this name. */
    json_set_str(caps, "cloud_name", "Refact Self-Hosted");
    json_set_int(caps, "caps_version", models_version());
    add_nested(caller, caps);
    add_flat(caller, caps);
    add_tokenizers(caps);
    http_reply_json(call, 200, caps);
}

/* The caller has shown no key, so the refusal does not list the models, and a limited model's
 * tokenizer is served too. */
static void get_tokenizer(struct http_call *call)
{
    struct err ignored;
    const char *name = http_path_parameter(call);
    const struct model *model =
        str_empty(name)
            ? NULL
            : models_resolve_any(name, models_named_adapter(name) ? http_caller(call) : NULL,
                                 &ignored);
    if (model && *models_card(model)->tokenizer_path)
        http_reply_file(call, "application/json", model->card->tokenizer_path);
    else
        http_fail_as(call, ERR_NOT_FOUND,
                     "no model of that name has a tokenizer here yet; /refact-caps lists them");
}

static void count_accepted(const struct caller *caller, const struct json *record)
{
    struct err ignored;
    /* Newer plugins put the cloud's name before the model's. */
    static const char cloud[] = "refact_self_hosted/";
    const char *name = json_str(record, "model", "");
    name += str_starts_with(name, cloud) ? strlen(cloud) : 0;
    const struct model *model = *name ? models_resolve_any(name, caller, &ignored) : NULL;
    int64_t count = json_int(record, "completions_cnt", 0);
    if (model && count > 0 && count <= INT32_MAX)
        usage_add_accepted(caller, model->name, json_str(record, "file_extension", NULL), count);
}

/* Reports of other types are acknowledged and dropped; the plugin would send them for ever. */
static void post_telemetry(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    if (!body)
        return;
    bool counts = str_eq(json_str(body, "teletype", NULL), "robot_human");
    const struct json *records = counts ? json_get(body, "records") : NULL;
    if (json_count(records) > MAX_RECORDS) {
        http_fail_as(call, ERR_INVALID_REQUEST, "\"records\" may have at most %d entries",
                     MAX_RECORDS);
        return;
    }
    JSON_EACH (record, records)
        count_accepted(http_caller(call), record);
    http_reply_json(call, 200, json_wrap("retcode", json_new_str("OK")));
}

/* The plugin fetches a tokenizer without its key. */
const struct route refact_routes[] = {
    {"GET", "/refact-caps", ACCESS_EDITOR, get_caps, openai_error, NULL},
    {"GET", "/coding_assistant_caps.json", ACCESS_EDITOR, get_caps, openai_error, NULL},
    {"GET", "/tokenizer/{name...}", ACCESS_PUBLIC, get_tokenizer, openai_error, NULL},
    {"POST", "/" TELEMETRY_URL, ACCESS_EDITOR, post_telemetry, openai_error, NULL},
    {0},
};
