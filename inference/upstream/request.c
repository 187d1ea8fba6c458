#include "inference/upstream/request.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>

#include "inference/upstream/conversation.h"
#include "inference/upstream/fill_text.h"
#include "lib/prompt/grammar/grammar.h"

/* OpenAI's limit. Kennel looks for every stop string itself too. */
#define MAX_STOPS_SENT 4
/* Where a completion names no limit, OpenAI's API would stop after 16 tokens. */
#define UNLIMITED_FILL_TOKENS 256
#define UNLIMITED_RAW_TOKENS 4096
#define ASSUMED_CONTEXT 4096
#define MAX_FILL_TOKENS 8192

/* The bits of a target's refused_fields. The refusal of any other field reaches the client. */
static const char *const optional_fields[] = {
    "reasoning_content",
    "max_tokens",
    "stream_options",
    "chat_template_kwargs",
    "encoding_format",
    "parallel_tool_calls",
    "stop",
    "priority",
    "cache_salt",
    "top_k",
    "top_p",
    "min_p",
    "seed",
};
#define REFUSED_REASONING 1u
#define REFUSED_MAX_TOKENS 2u
/* From "top_k" on, they can be left out only of a greedy request, where they change nothing. */
#define REFUSED_FILTERS (~0u << 9)

static bool calls_it_unknown(const char *message)
{
    static const char *const words[] = {"unsupported",     "not supported", "unrecognized",
                                        "unknown",         "not permitted", "not allowed",
                                        "extra_forbidden", "not enabled"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasestr(message, words[i]))
            return true;
    return false;
}

/* As a word of its own, and not as a key in a quotation of the request. */
static bool names_field(const char *message, const char *field)
{
    for (const char *at = message; (at = strcasestr(at, field)); at++) {
        const char *end = at + strlen(field);
        bool is_part =
            isalnum((unsigned char)*end) || *end == '_' || (at > message && at[-1] == '_');
        if (!is_part && !str_starts_with(end, "\":") && !str_starts_with(end, "':"))
            return true;
    }
    return false;
}

bool request_learn_refusal(struct target *target, const struct api_request *request,
                           const char *message)
{
    unsigned found = 0;
    for (size_t i = 0; i < ARRAY_LEN(optional_fields) && calls_it_unknown(message); i++) {
        char key[64];
        snprintf(key, sizeof key, "\"%s\":", optional_fields[i]);
        const char *successor = 1u << i == REFUSED_MAX_TOKENS ? "max_completion_tokens" : "";
        if (names_field(message, optional_fields[i]) && strstr(message, successor) &&
            strstr(buf_str(&request->body), key))
            found |= 1u << i;
    }
    target->refused_fields |= found;
    return found;
}

static void leave_out_refused(const struct task *task, const struct target *target,
                              struct json *body)
{
    const struct json *limit = json_get(body, "max_tokens");
    unsigned refused = target->refused_fields;
    if (task->kind != TASK_CHAT)
        refused &= ~REFUSED_MAX_TOKENS;
    if (task->sampling.temperature > 0)
        refused &= ~REFUSED_FILTERS;
    if (limit && (refused & REFUSED_MAX_TOKENS))
        json_set(body, "max_completion_tokens", json_copy(limit));
    for (size_t i = 0; i < ARRAY_LEN(optional_fields); i++)
        if (refused & 1u << i)
            json_remove(body, optional_fields[i]);
}

/* A server keeps its own default for what a chat leaves unset. Outside chats, an endpoint is not
 * told a neutral value, since it may not know the field. */
void request_add_sampling(const struct task *task, const struct target *target, struct json *body)
{
    bool is_llama_server = target->is_llama_server;
    struct sampling settled = task->sampling, *sampling = &settled;
    if (target->sampling)
        sampling_apply_defaults(sampling, target->sampling);
    const struct {
        const char *key;
        int setting;
        double value, neutral;
    } knobs[] = {
        {"temperature", SAMPLING_TEMPERATURE, sampling->temperature, 1},
        {"top_p", SAMPLING_TOP_P, sampling->top_p, 1},
        {"top_k", SAMPLING_TOP_K, sampling->top_k, 0},
        {"min_p", SAMPLING_MIN_P, sampling->min_p, 0},
        {"presence_penalty", SAMPLING_PRESENCE_PENALTY, sampling->presence_penalty, 0},
        {"frequency_penalty", SAMPLING_FREQUENCY_PENALTY, sampling->frequency_penalty, 0},
        {is_llama_server ? "repeat_penalty" : "repetition_penalty", SAMPLING_REPEAT_PENALTY,
         sampling->repeat_penalty, 1},
    };
    bool tells_neutral = is_llama_server || sampling->unset;
    for (size_t i = 0; i < ARRAY_LEN(knobs); i++)
        if (!(sampling->unset & knobs[i].setting) &&
            (tells_neutral || knobs[i].value != knobs[i].neutral))
            json_set_number(body, knobs[i].key, knobs[i].value);
    if (sampling->seed >= 0)
        json_set_int(body, "seed", is_llama_server ? sampling->seed % UINT32_MAX : sampling->seed);
    struct json *biases = sampling->n_biases ? json_set_object(body, "logit_bias") : NULL;
    for (size_t i = 0; i < sampling->n_biases; i++) {
        char token[16];
        snprintf(token, sizeof token, "%d", sampling->biases[i].token);
        json_set_number(biases, token, CLAMP(sampling->biases[i].bias, -100, 100));
    }
}

static int token_limit(const struct task *task, const struct task_progress *progress,
                       const struct target *target)
{
    int limit = task->max_tokens;
    if (limit < 0 && task->kind == TASK_FILL)
        limit = UNLIMITED_FILL_TOKENS;
    if (limit < 0 && task->kind == TASK_RAW && !target->is_llama_server)
        limit = UNLIMITED_RAW_TOKENS;
    if (progress->leaves_limit_out)
        return -1;
    if (progress->room > 0)
        limit = limit < 0 ? progress->room : MIN(limit, progress->room);
    /* Few servers take 0. The one token is dropped. */
    return limit == 0 && !task->echo ? 1 : limit;
}

static void add_generation(const struct task *task, int limit, const struct target *target,
                           struct json *body)
{
    json_set_bool(body, "stream", true);
    json_set_bool(json_set_object(body, "stream_options"), "include_usage", true);
    request_add_sampling(task, target, body);
    if (limit >= 0)
        json_set_int(body, "max_tokens", limit);
    if (task->n_choices > 1)
        json_set_int(body, "n", task->n_choices);
    if (task->ignore_eos)
        json_set_bool(body, "ignore_eos", true);
    if (target->is_llama_server)
        json_set_bool(body, "return_progress", true);
    /* No server says which stop string it met, so llama-server, which is cheap to hang up on, gets
     * none. */
    bool sends_stops = task->n_stops && (!target->is_llama_server || task->n_logprobs >= 0);
    struct json *stops = sends_stops ? json_set_array(body, "stop") : NULL;
    for (size_t i = 0; stops && i < MIN(task->n_stops, MAX_STOPS_SENT); i++)
        json_push(stops, json_new_str(task->stops[i]));
}

/* Printed here, since cJSON prints each number twice over, as a double. */
struct json *request_token_list(const int32_t *tokens, size_t count)
{
    struct buf text = {0};
    buf_add_char(&text, '[');
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, i ? ",%d" : "%d", tokens[i]);
    buf_add_char(&text, ']');
    struct json *list = json_new_printed(buf_str(&text));
    buf_release(&text);
    return list;
}

static struct json *input_json(const struct task_input *input)
{
    return input->text ? json_new_str(input->text)
                       : request_token_list(input->tokens, input->n_tokens);
}

static int add_chat(const struct task *task, const struct target *target, struct json *body,
                    struct err *err)
{
    conversation_add_messages(task, !(target->refused_fields & REFUSED_REASONING), body);
    if (task->continues) {
        json_set_bool(body, "continue_final_message", true);
        json_set_bool(body, "add_generation_prompt", false);
    }
    if (task->reasoning != REASONING_DEFAULT)
        json_set_bool(json_set_object(body, "chat_template_kwargs"), "enable_thinking",
                      task->reasoning == REASONING_ON);
    if (task->n_logprobs >= 0) {
        json_set_bool(body, "logprobs", true);
        json_set_int(body, "top_logprobs", MAX(task->n_logprobs, target->is_llama_server));
    }
    return conversation_add_tools(task, target, body, err);
}

/* The grammar has the model write the healed text again, and then leaves it free. */
static void add_healing(const char *healed, struct json *body)
{
    struct buf grammar = {0};
    buf_add_str(&grammar, "root ::= ");
    grammar_add_literal(&grammar, span_of(healed));
    buf_add_str(&grammar, " .*\n");
    json_set_str(body, "grammar", buf_str(&grammar));
    json_set_int(body, "max_tokens", json_int(body, "max_tokens", 0) + (int64_t)strlen(healed));
    buf_release(&grammar);
}

/* The very tokens that Kennel's own worker would compute. */
static int add_fill_tokens(const struct task *task, const struct target *target, struct json *body,
                           struct api_request *request, struct err *err)
{
    struct prompt prompt;
    if (prompt_build(target->vocabulary, task, target->context, &prompt, err) < 0)
        return -1;
    json_set(body, "prompt", request_token_list(prompt.tokens.ids, prompt.tokens.count));
    if (prompt.healed && task->max_tokens != 0) {
        add_healing(prompt.healed, body);
        STR_COPY(request->healed, prompt.healed);
    }
    request->truncated = prompt.truncated;
    prompt_release(&prompt);
    return 0;
}

static int add_prompt(const struct task *task, const struct target *target, struct json *body,
                      bool overflowed, struct api_request *request, struct err *err)
{
    if (task->n_logprobs >= 0)
        json_set_int(body, "logprobs", MAX(task->n_logprobs, target->is_llama_server));
    if (task->echo)
        json_set_bool(body, "echo", true);
    if (task->kind == TASK_RAW) {
        json_set(body, "prompt", input_json(&task->inputs[0]));
        return 0;
    }
    if (target->vocabulary)
        return add_fill_tokens(task, target, body, request, err);
    int context = MIN(target->context ? target->context : ASSUMED_CONTEXT, MAX_FILL_TOKENS);
    int kept = MIN(task->max_tokens < 0 ? UNLIMITED_FILL_TOKENS : task->max_tokens, context / 2);
    struct buf text = {0};
    /* After an overflow, the one size that is sure to fit: a byte a token. */
    request->truncated =
        fill_text_add(task, target->fim, context - kept, overflowed ? 1 : BYTES_PER_TOKEN, &text);
    json_set_str(body, "prompt", text.len ? text.data : "\n");
    buf_release(&text);
    return 0;
}

static void add_embedding(const struct task *task, size_t first, struct json *body)
{
    struct json *inputs = json_set_array(body, "input");
    for (size_t i = first; i < MIN(task->n_inputs, first + REQUEST_MAX_INPUTS); i++)
        json_push(inputs, input_json(&task->inputs[i]));
    json_set_str(body, "encoding_format", "float");
}

static const char *add_tokenizing(const struct task *task, const char *template_text,
                                  struct json *body)
{
    const struct task_input *input = template_text ? NULL : &task->inputs[0];
    if (input && !input->text) {
        json_set(body, "tokens", input_json(input));
        return "/detokenize";
    }
    json_set_str(body, "content", input ? input->text : template_text);
    json_set_bool(body, "add_special", !input || task->add_special);
    json_set_bool(body, "parse_special", !input || task->parse_special);
    json_set_bool(body, "with_pieces", input);
    return "/tokenize";
}

static int check_possible(const struct task *task, const struct target *target, struct err *err)
{
    if ((task->adapter || task->reference) && !target->is_vllm)
        return fail_invalid(err,
                            "adapters and scoring need Kennel's own worker, and %s serves this "
                            "model" REMEDY "%s",
                            target_name(target),
                            target->is_llama_server ? "use MODEL:base, or set its engine to kennel"
                                                    : "use a local model");
    if (task->kind == TASK_TOKENIZE && !target->is_llama_server)
        return fail_invalid(
            err, "an endpoint serves this model, and OpenAI's API has no tokenizer" REMEDY
                 "use a local model");
    if (task->echo && target->is_llama_server)
        return fail_invalid(err, "llama-server serves this model, and has no echo" REMEDY
                                 "leave it out");
    return 0;
}

static int fill_body(const struct task *task, const struct task_progress *progress,
                     const struct target *target, struct json *body, struct api_request *request,
                     struct err *err)
{
    if (task->kind == TASK_EMBED) {
        request->route = "/embeddings";
        add_embedding(task, progress->n_embedded, body);
        return 0;
    }
    request->at_root = task->kind == TASK_TOKENIZE || task->kind == TASK_TEMPLATE;
    if (task->kind == TASK_TOKENIZE || progress->template_text) {
        request->route = add_tokenizing(task, progress->template_text, body);
        return 0;
    }
    if (task->kind == TASK_TEMPLATE) {
        request->route = "/apply-template";
        return add_chat(task, target, body, err);
    }
    add_generation(task, token_limit(task, progress, target), target, body);
    request->route = task->kind == TASK_CHAT ? "/chat/completions" : "/completions";
    if (task->kind == TASK_CHAT)
        return add_chat(task, target, body, err);
    return add_prompt(task, target, body, progress->overflowed, request, err);
}

static int estimate_tokens(const struct json *body)
{
    static const char *const parts[] = {"messages", "tools", "prompt", "input"};
    struct buf text = {0};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (json_get(body, parts[i]))
            json_print(&text, json_get(body, parts[i]));
    size_t tokens = text.len / BYTES_PER_TOKEN + 1;
    buf_release(&text);
    return (int)MIN(tokens, INT32_MAX / 2);
}

struct json *request_new_body(const struct task *task, const struct target *target)
{
    struct json *body = json_new_object();
    json_set_str(body, "model", task->adapter ? task->adapter_digest : target->model);
    if (!target->is_vllm && !target->is_vllm_endpoint)
        return body;
    unsigned char hash[crypto_generichash_BYTES_MIN];
    char salt[2 * sizeof hash + 1], *owner = task_cache_owner(task);
    crypto_generichash(hash, sizeof hash, (const unsigned char *)owner, strlen(owner),
                       (const unsigned char *)target->secret, sizeof target->secret);
    json_set_str(body, "cache_salt", sodium_bin2hex(salt, sizeof salt, hash, sizeof hash));
    json_set_int(body, "priority", task_priority(task));
    free(owner);
    return body;
}

int request_build(const struct task *task, const struct task_progress *progress,
                  const struct target *target, struct api_request *request, struct err *err)
{
    *request = (struct api_request){.refused_fields = target->refused_fields};
    if (check_possible(task, target, err) < 0)
        return -1;
    struct json *body = request_new_body(task, target);
    int rc = fill_body(task, progress, target, body, request, err);
    if (rc == 0) {
        leave_out_refused(task, target, body);
        request->estimated_tokens = estimate_tokens(body);
        json_print(&request->body, body);
    }
    json_free(body);
    return rc;
}
