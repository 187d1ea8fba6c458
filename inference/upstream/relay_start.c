/* Reaching the other server, and the test batch. */
#include "inference/upstream/relay.h"

#include <stdio.h>

#include "inference/upstream/prefixes.h"
#include "inference/upstream/refusal.h"
#include "lib/common/clock.h"
#include "lib/common/job_report.h"

#define HEALTH_STEP_MS 50
#define LONG_HEALTH_STEP_MS 250
/* What a slot for a completion holds in Kennel's own worker on a GPU, so that both cut alike. */
#define GPU_FILL_CONTEXT 4608
#define MAX_CONTROL_TOKENS 64
#define TEST_STEP_MS 250
#define TEST_REPLY_TOKENS 16
#define MAX_NAMES_BYTES 500

static void await_health(struct relay *relay)
{
    struct child *child = &relay->child;
    bool tells_progress = child->kind->milestones[1].sign;
    for (; !relay->end && !wire_is_healthy(&relay->wire);
         relay_wait(relay, tells_progress ? LONG_HEALTH_STEP_MS : HEALTH_STEP_MS)) {
        /* Compiling takes minutes, and neither memory nor a line of output. */
        if (!child_has_advanced(child, tells_progress))
            continue;
        job_report_progress();
        const struct milestone *milestone = child->milestone;
        double share = tells_progress ? child->share_of_milestone
                                      : (double)child->peak_bytes /
                                            (double)MAX(relay->card->shape.weight_bytes, 1);
        relay->status.progress =
            milestone->from + (milestone->to - milestone->from) * MIN(share, 1);
        STR_COPY(relay->status.detail, milestone->detail);
        worker_client_set_status(relay->client, &relay->status);
    }
}

/* Some vocabularies keep hundreds of control tokens in reserve, which no model writes. */
static void prepare_steering(struct relay *relay)
{
    struct target *target = &relay->wire.target;
    target->prefixes = xcalloc(1, sizeof *target->prefixes);
    target->prefixes->capacity = relay->settings.cache_tokens;
    target->fill_context = relay->settings.n_gpus ? GPU_FILL_CONTEXT : relay->settings.context;
    for (int32_t token = 0; token < target->lexicon->n_tokens; token++) {
        struct piece piece = vocabulary_piece(target->vocabulary, token);
        if (piece.is_end)
            tokens_add(&target->end_tokens, token);
        if (piece.is_end || (piece.is_control && target->control_tokens.count < MAX_CONTROL_TOKENS))
            tokens_add(&target->control_tokens, token);
    }
}

/* llama-server does without it, as for a tokenizer that only a newer one knows: fills go as text.
 */
static int read_vocabulary(struct relay *relay, struct err *err)
{
    struct target *target = &relay->wire.target;
    if (target->is_vllm || (relay->roles & ROLE_BIT(ROLE_COMPLETION)))
        target->lexicon = lexicon_open(relay->card->path);
    if (!target->lexicon)
        return !target->is_vllm ? 0
                                : fail(err,
                                       "cannot read the vocabulary in %.500s" REMEDY
                                       "remove the model and add it again",
                                       relay->card->path);
    const struct chat_format *format = vocabulary_chat_format(target->lexicon->vocabulary);
    target->vocabulary = target->lexicon->vocabulary;
    if (target->is_vllm || (format && format->sampling))
        target->sampling = &target->lexicon->sampling;
    if (target->is_vllm)
        prepare_steering(relay);
    return 0;
}

void relay_reach_child(struct relay *relay)
{
    struct target *target = &relay->wire.target;
    struct card *card = relay->card = xmalloc(sizeof *card);
    struct child_plan plan = {relay->data_dir, card, &relay->settings, relay->fp8};
    struct err err;
    if (card_read(relay->data_dir, relay->model_name, card, &err) < 0) {
        relay_fail(relay, &err, "remove the model and add it again");
        return;
    }
    if (child_start(&relay->child, &plan, &err) < 0 || read_vocabulary(relay, &err) < 0) {
        relay_fail(relay, &err, "");
        relay->status.failure = err; /* with its own remedy kept apart */
        return;
    }
    target->key = relay->child.key;
    target->fim = fim_family_find(card->fim_family);
    target->context = relay->settings.context;
    STR_COPY(target->model, card->name);
    STR_COPY(relay->wire.socket_path, relay->child.socket_path);
    wire_open(&relay->wire);
    relay->status.engine_pid = relay->child.pid;
    relay->status.on_gpu = relay->settings.n_gpus > 0 && relay->settings.gpu_layers > 0;
    snprintf(relay->status.device, sizeof relay->status.device, "%s (%s)",
             relay->status.on_gpu ? "GPU" : "CPU", target_name(target));
    relay_enter_phase(relay, PHASE_LOADING, relay->child.milestone->detail);
    await_health(relay);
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
        target->is_vllm_endpoint = str_eq(json_str(found, "owned_by", NULL), "vllm");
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
    static const enum task_kind kinds[N_ROLES] = {TASK_RAW, TASK_CHAT, TASK_EMBED, TASK_RAW};
    struct task task = task_new(kinds[role]);
    task.max_tokens = TEST_REPLY_TOKENS;
    task.sampling.unset = SAMPLING_ALL; /* some endpoints take no setting */
    if (role == ROLE_CHAT)
        task_add_message(&task, "user", "Say OK.");
    else
        task_add_text(&task, "def main():");
    return task;
}

/* One whole micro-batch, which makes a child touch the buffers that it has reserved. */
static struct task largest_batch(const struct load_settings *settings, int32_t token)
{
    struct task task = task_new(settings->embedding ? TASK_EMBED : TASK_RAW);
    struct task_input *input = ARRAY_PUSH(task.inputs, task.n_inputs);
    for (int i = 0; i < MIN(settings->micro_batch, settings->context - TEST_REPLY_TOKENS); i++)
        *ARRAY_PUSH(input->tokens, input->n_tokens) = token;
    task.max_tokens = 1;
    return task;
}

static void run_test(struct relay *relay, struct task task, const char *what)
{
    if (relay->end) {
        task_release(&task);
        return;
    }
    struct transfer *transfer = transfer_new(&relay->wire, &task, take_test_result, relay);
    list_append(&relay->transfers, &transfer->link);
    for (relay_start_waiting(relay); transfer->outcome == READING_GOES_ON && !relay->end;
         relay_start_waiting(relay))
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

/* Its kernels are compiled and its grammars' tables built on their first use, which must not be
 * somebody's keystroke. The second large batch then shows its speed. */
static void warm_up_vllm(struct relay *relay)
{
    struct task fill = task_new(TASK_FILL), batch = largest_batch(&relay->settings, 'b');
    fill.fill.prefix = xstrdup("def main():\n    retur");
    fill.max_tokens = TEST_REPLY_TOKENS;
    fill.sampling.top_k = 40;
    fill.sampling.top_p = 0.9;
    run_test(relay, fill, "token healing");
    double n_tokens = (double)batch.inputs[0].n_tokens;
    int64_t began_ms = monotonic_ms();
    run_test(relay, batch, "the largest batch");
    relay->tokens_per_ms = n_tokens / (double)MAX(monotonic_ms() - began_ms, 1);
}

void relay_run_test_batch(struct relay *relay)
{
    bool is_child = target_is_child(&relay->wire.target);
    relay_enter_phase(relay, PHASE_TEST_BATCH,
                      is_child ? "proving that the largest batch fits"
                               : "asking the endpoint for a short reply");
    if (is_child)
        run_test(relay, largest_batch(&relay->settings, 'a'), "the largest batch");
    if (relay->wire.target.is_vllm)
        warm_up_vllm(relay);
    for (enum role role = 0; role < N_ROLES; role++)
        if (relay->roles & ROLE_BIT(role))
            run_test(relay, test_task(role), role_name(role));
}
