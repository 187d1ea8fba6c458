/* The service that embeds. Requests take turns, a batch each; a batch holds as many whole inputs of
 * one request as fit. A decoder reads a longer input over several batches, alone. */
#include "inference/service.h"

#include "lib/card/card.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "lib/common/utf8.h"

#include <math.h>

/* No vocabulary's tokens average more on real text, so the rest of a text need not be tokenized. */
#define MOST_BYTES_PER_TOKEN 32

struct embedding_request {
    struct link link;
    struct lease lease;
    struct tokens *inputs;
    size_t n_inputs, n_done;
    struct task_usage usage;
    int64_t started_us;
};

struct embedder {
    struct service service;
    struct workshop *workshop;
    struct list requests; /* the first has the turn */
    enum llama_pooling_type pooling;
    int n_dimensions, longest_input;
    int second_text_offset; /* RERANK_OFFSET_KEY's, or 0 */
    int n_tokens_read;      /* of the first request's next input, which are cached */
    float *sum;             /* of that input's batches so far */
};

static struct embedder *embedder_of(struct service *service)
{
    return CONTAINER_OF(service, struct embedder, service);
}

static struct embedding_request *first_request(const struct embedder *embedder)
{
    return LIST_ITEM(embedder->requests.first, struct embedding_request, link);
}

static void free_request(void *prepared)
{
    struct embedding_request *request = prepared;
    for (size_t i = 0; i < request->n_inputs; i++)
        free(request->inputs[i].ids);
    free(request->inputs);
    free(request);
}

/* False if the end of the text was left out. */
static bool tokenize_input(struct embedder *embedder, const struct task_input *input,
                           struct tokens *tokens)
{
    for (size_t i = 0; i < input->n_tokens; i++)
        tokens_add(tokens, input->tokens[i]);
    if (!input->text)
        return true;
    size_t len = strnlen(input->text, (size_t)embedder->longest_input * MOST_BYTES_PER_TOKEN);
    len = utf8_whole_len(input->text, len);
    lexicon_encode(&embedder->workshop->lexicon, input->text, len, true, false, tokens);
    return input->text[len] == '\0';
}

/* A closing token such as [SEP] is part of what the model was trained to see. */
static void shorten(const struct embedder *embedder, struct tokens *tokens, size_t limit)
{
    if (tokens->count <= limit)
        return;
    int32_t last = tokens->ids[tokens->count - 1];
    if (vocabulary_piece(embedder->workshop->lexicon.vocabulary, last).is_control)
        tokens->ids[limit - 1] = last;
    tokens->count = limit;
}

/* BERT reads [CLS] query [SEP] text [SEP], and RoBERTa <s> query </s></s> text </s>. */
static void pair_with(const struct embedder *embedder, const struct tokens *query,
                      struct tokens *text)
{
    struct tokens pair = {0};
    for (size_t i = 0; i < query->count; i++)
        tokens_add(&pair, query->ids[i]);
    if (llama_vocab_type(embedder->workshop->lexicon.vocab) != LLAMA_VOCAB_TYPE_WPM)
        tokens_add(&pair, text->ids[text->count - 1]);
    for (size_t i = 1; i < text->count; i++)
        tokens_add(&pair, text->ids[i] + embedder->second_text_offset);
    free(text->ids);
    *text = pair;
}

static int read_input(struct embedder *embedder, const struct task *task, size_t index,
                      const struct tokens *query, struct embedding_request *request,
                      struct err *err)
{
    struct tokens *tokens = &request->inputs[index];
    bool whole = tokenize_input(embedder, &task->inputs[index], tokens);
    size_t limit = embedder->longest_input - query->count;
    if (tokens->count == 0)
        return fail_invalid(err, "input %zu is empty" REMEDY "leave it out", index);
    if (!task->truncate && tokens->count > limit)
        return fail_as(err, ERR_CONTEXT_LENGTH,
                       "input %zu has %s%zu tokens, and this model embeds at most %zu" REMEDY
                       "split or "
                       "shorten it",
                       index, whole ? "" : "more than ", tokens->count, limit);
    if (!task->truncate && !whole)
        return fail_as(err, ERR_CONTEXT_LENGTH,
                       "input %zu is longer than %zu bytes, the most that this model embeds" REMEDY
                       "split "
                       "or shorten it",
                       index, limit * MOST_BYTES_PER_TOKEN);
    request->usage.truncated |= !whole || tokens->count > limit;
    shorten(embedder, tokens, limit);
    if (task->query)
        pair_with(embedder, query, tokens);
    request->usage.prompt_tokens += (int)tokens->count;
    return 0;
}

static void *prepare(struct service *service, struct lease lease, struct task *task,
                     struct err *err)
{
    if (task->kind != TASK_EMBED) {
        err_set(err, ERR_INVALID_REQUEST,
                "this model is loaded to embed, and generates no text" REMEDY "name another model");
        return NULL;
    }
    struct embedder *embedder = embedder_of(service);
    if ((embedder->pooling == LLAMA_POOLING_TYPE_RANK) != (task->query != NULL)) {
        err_set(err, ERR_INVALID_REQUEST, "this model %s" REMEDY "name another model",
                task->query ? "does not rerank" : "reranks, at /v1/rerank, and gives no vectors");
        return NULL;
    }
    if (task->query && llama_get_memory(embedder->workshop->runner.context)) {
        err_set(err, ERR_INVALID_REQUEST,
                "this reranker is a decoder, and Kennel reranks with encoders" REMEDY
                "name another model");
        return NULL;
    }
    struct tokens query = {0};
    tokenize_input(embedder, &(struct task_input){task->query}, &query);
    shorten(embedder, &query, MAX(embedder->longest_input / 2, 1));
    struct embedding_request *request = xmalloc(sizeof *request);
    *request = (struct embedding_request){.lease = lease,
                                          .inputs = xcalloc(task->n_inputs, sizeof(struct tokens)),
                                          .n_inputs = task->n_inputs,
                                          .started_us = monotonic_us()};
    for (size_t i = 0; request && i < task->n_inputs; i++) {
        if (read_input(embedder, task, i, &query, request, err) < 0) {
            free_request(request);
            request = NULL;
        }
    }
    free(query.ids);
    return request;
}

static int start(struct service *service, void *prepared, struct err *err)
{
    (void)err;
    struct embedder *embedder = embedder_of(service);
    struct embedding_request *request = prepared;
    list_append(&embedder->requests, &request->link);
    service->n_requests++;
    outbox_add(&embedder->workshop->outbox, request->lease,
               (struct result){RESULT_ACCEPTED, .usage = request->usage}, false);
    return 0;
}

static void forget_input(struct embedder *embedder)
{
    llama_memory_clear(llama_get_memory(embedder->workshop->runner.context), false);
    embedder->n_tokens_read = 0;
}

static void cancel(struct service *service, int64_t id)
{
    struct embedder *embedder = embedder_of(service);
    LIST_EACH (request, &embedder->requests, struct embedding_request, link) {
        if (id != EVERY_REQUEST && id != request->lease.id)
            continue;
        if (request == first_request(embedder))
            forget_input(embedder);
        list_remove(&embedder->requests, &request->link);
        service->n_requests--;
        free_request(request);
    }
}

static void add_to_sum(struct embedder *embedder, const float *vector, float weight)
{
    if (!vector)
        BUG("the engine gave no embedding");
    for (int i = 0; i < embedder->n_dimensions; i++)
        embedder->sum[i] += weight * vector[i];
}

/* A model that names no pooling gets the mean of its tokens. */
static void pool(struct embedder *embedder, int slot, int batch_index, int n_tokens)
{
    struct llama_context *context = embedder->workshop->runner.context;
    bool is_start = embedder->n_tokens_read == 0;
    if (embedder->pooling == LLAMA_POOLING_TYPE_RANK)
        n_tokens = 1;
    if (is_start || embedder->pooling == LLAMA_POOLING_TYPE_LAST)
        memset(embedder->sum, 0, embedder->n_dimensions * sizeof *embedder->sum);
    if (embedder->pooling == LLAMA_POOLING_TYPE_NONE) {
        for (int i = 0; i < n_tokens; i++)
            add_to_sum(embedder, llama_get_embeddings_ith(context, batch_index + i), 1);
    } else if (is_start || embedder->pooling != LLAMA_POOLING_TYPE_CLS) {
        add_to_sum(embedder, llama_get_embeddings_seq(context, slot), (float)n_tokens);
    }
}

static void send_vector(struct embedder *embedder, struct embedding_request *request)
{
    double squares = 0;
    for (int i = 0; embedder->pooling != LLAMA_POOLING_TYPE_RANK && i < embedder->n_dimensions; i++)
        squares += (double)embedder->sum[i] * embedder->sum[i];
    for (int i = 0; squares > 0 && i < embedder->n_dimensions; i++)
        embedder->sum[i] = (float)(embedder->sum[i] / sqrt(squares));
    struct result result = {RESULT_VECTOR, (int)request->n_done++, .vector = embedder->sum,
                            .n_dimensions = embedder->n_dimensions};
    /* Held to the end, a large request's vectors would take more memory than is planned. */
    outbox_add(&embedder->workshop->outbox, request->lease, result, true);
}

static int unread_in_batch(const struct embedder *embedder, const struct tokens *input)
{
    return MIN((int)input->count - embedder->n_tokens_read,
               embedder->workshop->runner.settings.micro_batch);
}

/* Returns how many inputs it holds. */
static int fill_batch(struct embedder *embedder, const struct embedding_request *request)
{
    struct runner *runner = &embedder->workshop->runner;
    int room = MIN(runner->settings.micro_batch, runner->settings.cache_tokens);
    int most = embedder->n_tokens_read ? 1 : runner->settings.parallel;
    int slot = 0;
    for (; slot < most && request->n_done + slot < request->n_inputs; slot++) {
        const struct tokens *input = &request->inputs[request->n_done + slot];
        if (slot > 0 && (int)input->count > room)
            break;
        int n_tokens = unread_in_batch(embedder, input);
        runner_add(runner, slot, embedder->n_tokens_read, input->ids + embedder->n_tokens_read,
                   n_tokens, n_tokens);
        room -= n_tokens;
    }
    return slot;
}

static void end_turn(struct embedder *embedder, struct embedding_request *request)
{
    forget_input(embedder);
    list_remove(&embedder->requests, &request->link);
    list_append(&embedder->requests, &request->link);
    if (request->n_done < request->n_inputs)
        return;
    request->usage.prefill_ms = (double)(monotonic_us() - request->started_us) / 1000;
    outbox_add(&embedder->workshop->outbox, request->lease,
               (struct result){RESULT_DONE, .usage = request->usage}, true);
    cancel(&embedder->service, request->lease.id);
}

static enum outcome take_step(struct service *service)
{
    struct embedder *embedder = embedder_of(service);
    struct embedding_request *request = first_request(embedder);
    int n_inputs = fill_batch(embedder, request);
    enum outcome outcome = runner_compute(&embedder->workshop->runner);
    if (outcome != OUTCOME_COMPUTED) {
        forget_input(embedder);
        return outcome;
    }
    for (int slot = 0, batch_index = 0; slot < n_inputs; slot++) {
        const struct tokens *input = &request->inputs[request->n_done];
        int n_tokens = unread_in_batch(embedder, input);
        pool(embedder, slot, batch_index, n_tokens);
        batch_index += n_tokens;
        if (embedder->n_tokens_read + n_tokens < (int)input->count) {
            embedder->n_tokens_read += n_tokens;
            return outcome;
        }
        send_vector(embedder, request);
    }
    end_turn(embedder, request);
    return outcome;
}

static bool should_abandon(struct service *service, unsigned news)
{
    struct embedder *embedder = embedder_of(service);
    return news & NEWS_CANCEL && worker_client_will_cancel(embedder->workshop->outbox.client,
                                                           first_request(embedder)->lease.id);
}

static void free_embedder(struct service *service)
{
    cancel(service, EVERY_REQUEST);
    free(embedder_of(service)->sum);
    free(embedder_of(service));
}

struct service *embedder_new(struct workshop *workshop)
{
    const struct runner *runner = &workshop->runner;
    const struct load_settings *settings = &runner->settings;
    bool reads_in_parts = llama_get_memory(runner->context) != NULL;
    struct embedder *embedder = xmalloc(sizeof *embedder);
    *embedder = (struct embedder){
        .service = {prepare, free_request, start, cancel, take_step, should_abandon,
                    .free = free_embedder},
        .workshop = workshop,
        .pooling = llama_pooling_type(runner->context),
        .longest_input =
            reads_in_parts ? settings->context : MIN(settings->context, settings->micro_batch)};
    embedder->n_dimensions = embedder->pooling == LLAMA_POOLING_TYPE_RANK
                                 ? (int)llama_model_n_cls_out(runner->model)
                                 : llama_model_n_embd_out(runner->model);
    char offset[16] = "";
    int64_t number = 0, n_tokens = workshop->lexicon.n_tokens;
    if (llama_model_meta_val_str(runner->model, RERANK_OFFSET_KEY, offset, sizeof offset) > 0)
        parse_int(offset, 0, n_tokens / 2, &number, &(struct err){0});
    embedder->second_text_offset = (int)number;
    embedder->sum = xcalloc(embedder->n_dimensions, sizeof *embedder->sum);
    return &embedder->service;
}
