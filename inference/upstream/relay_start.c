/* Reaching the other server, and the test batch. */
#include "inference/upstream/relay.h"

#include "inference/upstream/refusal.h"
#include "lib/card/engine.h"
#include "lib/common/job_report.h"

#define HEALTH_STEP_MS 50
#define TEST_STEP_MS 250
#define TEST_REPLY_TOKENS 16
#define MAX_NAMES_BYTES 500

static void await_health(struct relay *relay, const struct card *card)
{
    for (struct err ignored; !relay->end; relay_wait(relay, HEALTH_STEP_MS)) {
        struct json *health = wire_get(&relay->wire, "/health", true, &ignored);
        json_free(health);
        if (health)
            return;
        if (!child_has_advanced(&relay->child, false))
            continue;
        job_report_progress();
        double share = (double)relay->child.peak_bytes / (double)MAX(card->shape.weight_bytes, 1);
        relay->status.progress = MIN(share, 0.99);
        worker_client_set_status(relay->client, &relay->status);
    }
}

/* Without it, as for a tokenizer that only a newer llama-server knows, fills go as text. */
static void read_vocabulary(struct relay *relay, const struct card *card)
{
    struct target *target = &relay->wire.target;
    if (!(relay->roles & ROLE_BIT(ROLE_COMPLETION)) || !(relay->lexicon = lexicon_open(card->path)))
        return;
    const struct chat_format *format = vocabulary_chat_format(relay->lexicon->vocabulary);
    target->vocabulary = relay->lexicon->vocabulary;
    target->sampling = format && format->sampling ? &relay->lexicon->sampling : NULL;
}

void relay_reach_child(struct relay *relay)
{
    struct target *target = &relay->wire.target;
    struct card *card = xmalloc(sizeof *card);
    struct child_plan plan = {
        .data_dir = relay->data_dir, .card = card, .settings = &relay->settings};
    struct err err;
    if (card_read(relay->data_dir, relay->model_name, card, &err) < 0) {
        relay_fail(relay, &err, "remove the model and add it again");
    } else if (child_start(&relay->child, &plan, &err) < 0) {
        relay_fail(relay, &err,
                   llama_server_is_packaged()
                       ? "build Kennel again with a network, or start it with --llama-server FILE"
                       : "name a llama-server in --llama-server or " LLAMA_SERVER_VARIABLE);
    } else {
        target->key = relay->child.key;
        target->fim = fim_family_find(card->fim_family);
        target->context = relay->settings.context;
        STR_COPY(target->model, card->name);
        STR_COPY(relay->wire.socket_path, relay->child.socket_path);
        wire_open(&relay->wire);
        relay->status.engine_pid = relay->child.pid;
        relay->status.on_gpu = relay->settings.n_gpus > 0 && relay->settings.gpu_layers > 0;
        STR_COPY(relay->status.device,
                 relay->status.on_gpu ? "GPU (llama-server)" : "CPU (llama-server)");
        relay_enter_phase(relay, PHASE_LOADING, "llama-server is reading the weights");
        read_vocabulary(relay, card);
        await_health(relay, card);
    }
    free(card);
}

/* In the words of vLLM, of OpenRouter and Together, of Groq, and of llama-server. */
static int context_of(const struct json *entry)
{
    int64_t context = json_int(json_get(entry, "meta"), "n_ctx", 0);
    context =
        json_int(entry, "max_model_len",
                 json_int(entry, "context_length", json_int(entry, "context_window", context)));
    return (int)CLAMP(context, 0, INT32_MAX);
}

static void fail_to_choose(struct relay *relay, const struct json *listed)
{
    struct buf names = {0};
    struct err err;
    JSON_EACH (entry, listed)
        if (names.len < MAX_NAMES_BYTES)
            buf_printf(&names, "%s%.100s", names.len ? ", " : ": ", json_str(entry, "id", "?"));
    err_set(&err, ERR_UPSTREAM, "the endpoint lists %zu models%s", json_count(listed),
            buf_str(&names));
    relay_fail(relay, &err, "name one with `kennel model set NAME --upstream-model MODEL`");
    buf_release(&names);
}

/* Not every server lists its models, so the list matters only where no model was named. */
void relay_reach_endpoint(struct relay *relay)
{
    struct target *target = &relay->wire.target;
    struct err err;
    relay_enter_phase(relay, PHASE_LOADING, "asking the endpoint for its models");
    struct json *reply = wire_get(&relay->wire, "/models", false, &err);
    const struct json *listed = json_type(reply) == JSON_ARRAY ? reply : json_get(reply, "data");
    const char *wanted = target->model[0] ? target->model : relay->model_name;
    const struct json *found =
        !target->model[0] && json_count(listed) == 1 ? json_first(listed) : NULL;
    JSON_EACH (entry, listed)
        if (str_eq(json_str(entry, "id", NULL), wanted))
            found = entry;
    if (found) {
        STR_COPY(target->model, json_str(found, "id", ""));
        relay->status.context = context_of(found);
        target->context = target->context ? target->context : relay->status.context;
    } else if (!reply && (!target->model[0] || err.code == ERR_NETWORK)) {
        relay_fail(relay, &err, "");
    } else if (!target->model[0]) {
        fail_to_choose(relay, listed);
    }
    json_free(reply);
}

static void take_test_result(void *context, const struct result *result)
{
    struct relay *relay = context;
    if (result->type == RESULT_VECTOR)
        relay->status.dimensions = (int)result->n_dimensions;
}

static struct task test_task(enum role role)
{
    static const enum task_kind kinds[N_ROLES] = {TASK_RAW, TASK_CHAT, TASK_EMBED};
    struct task task = task_new(kinds[role]);
    task.max_tokens = TEST_REPLY_TOKENS;
    task.sampling.unset = SAMPLING_ALL; /* some endpoints take no setting */
    if (role == ROLE_CHAT)
        task_add_message(&task, "user", "Say OK.");
    else
        task_add_text(&task, "def main():");
    return task;
}

/* One whole micro-batch, which makes llama-server touch the buffers that it has reserved. */
static struct task largest_batch(const struct load_settings *settings)
{
    struct task task = task_new(settings->embedding ? TASK_EMBED : TASK_RAW);
    struct task_input *input = ARRAY_PUSH(task.inputs, task.n_inputs);
    for (int i = 0; i < MIN(settings->micro_batch, settings->context - TEST_REPLY_TOKENS); i++)
        *ARRAY_PUSH(input->tokens, input->n_tokens) = 'a';
    task.max_tokens = 1;
    return task;
}

static void run_test(struct relay *relay, struct task task, const char *what)
{
    struct transfer *transfer = transfer_new(&relay->wire, &task, take_test_result, relay);
    list_append(&relay->transfers, &transfer->link);
    if (transfer->outcome == READING_GOES_ON && !relay->end)
        transfer_start(transfer);
    while (transfer->outcome == READING_GOES_ON && !relay->end)
        relay_wait(relay, TEST_STEP_MS);
    if (transfer->outcome == READING_FAILED && !relay->end &&
        !relay_child_is_to_blame(relay, &transfer->err)) {
        err_prefix(&transfer->err, "its test of %s failed", what);
        relay_fail(relay, &transfer->err,
                   refusal_blames_request(&transfer->err)
                       ? "check that the model can fill its roles"
                       : "");
    }
    list_remove(&relay->transfers, &transfer->link);
    transfer_free(transfer);
}

void relay_run_test_batch(struct relay *relay)
{
    bool is_llama_server = relay->wire.target.is_llama_server;
    relay_enter_phase(relay, PHASE_TEST_BATCH,
                      is_llama_server ? "proving that the largest batch fits"
                                      : "asking the endpoint for a short reply");
    if (is_llama_server)
        run_test(relay, largest_batch(&relay->settings), "the largest batch");
    for (enum role role = 0; role < N_ROLES; role++)
        if (relay->roles & ROLE_BIT(role))
            run_test(relay, test_task(role), role_name(role));
}
