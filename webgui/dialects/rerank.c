/* /v1/rerank, as Cohere and Jina have it. A reranker reads the query with each document. An
 * embedding model stands in for one, by the cosine of their vectors. */
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/metering.h"
#include "webgui/dialects/models.h"
#include "webgui/retrieval/embedding.h"

#include <math.h>

#define MAX_DOCUMENTS 1000

struct reranking {
    struct http_call *call;
    char model[128];
    bool by_cosine; /* the first vector is then the query's */
    bool with_documents;
    int top_n;
    const char *documents[MAX_DOCUMENTS]; /* in the call's body */
    size_t count;
    struct embedding embedding;
    struct retrieval retrieval;
};

struct ranked {
    size_t index;
    double score;
};

static void reranking_free(void *context)
{
    struct reranking *reranking = context;
    embedding_release(&reranking->embedding);
    free(reranking);
}

static double score_of(const struct reranking *reranking, size_t index)
{
    size_t dimensions = reranking->embedding.dimensions;
    const float *vectors = reranking->embedding.vectors;
    if (!reranking->by_cosine)
        return 1 / (1 + exp(-(double)vectors[index * dimensions]));
    double cosine = 0;
    for (size_t i = 0; i < dimensions; i++)
        cosine += (double)vectors[i] * vectors[(index + 1) * dimensions + i];
    return CLAMP((1 + cosine) / 2, 0, 1);
}

static int compare_ranked(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;
    return x->score != y->score ? (x->score < y->score ? 1 : -1) : (x->index > y->index ? 1 : -1);
}

static struct json *describe(const struct reranking *reranking)
{
    struct ranked order[MAX_DOCUMENTS];
    for (size_t i = 0; i < reranking->count; i++)
        order[i] = (struct ranked){i, score_of(reranking, i)};
    qsort(order, reranking->count, sizeof *order, compare_ranked);
    struct json *body = json_new_object(), *results = json_set_array(body, "results");
    for (size_t i = 0; i < MIN(reranking->count, (size_t)reranking->top_n); i++) {
        struct json *result = json_push_object(results);
        json_set_int(result, "index", (int64_t)order[i].index);
        json_set_number(result, "relevance_score", order[i].score);
        if (reranking->with_documents)
            json_set_str(json_set_object(result, "document"), "text",
                         reranking->documents[order[i].index]);
    }
    json_set(body, "data", json_copy(results)); /* where Voyage's clients look */
    json_set_str(body, "model", reranking->model);
    json_set_int(json_set_object(body, "usage"), "total_tokens", reranking->embedding.n_tokens);
    return body;
}

static void answer(void *context)
{
    struct reranking *reranking = context;
    if (reranking->embedding.failure.message[0])
        http_fail(reranking->call, &reranking->embedding.failure);
    else if (reranking->count > 0 && !reranking->embedding.vectors)
        http_fail_as(reranking->call, ERR_INTERNAL, "%s gave no scores", reranking->model);
    else
        http_reply_json(reranking->call, 200, describe(reranking));
    reranking_free(reranking);
}

static int read_documents(const struct json *body, struct reranking *reranking, struct err *err)
{
    const struct json *list = json_get(body, "documents");
    bool is_sound = json_type(list) == JSON_ARRAY;
    JSON_EACH (document, list) {
        const char *text = json_as_str(document, json_str(document, "text", NULL));
        is_sound &= text && reranking->count < MAX_DOCUMENTS;
        if (is_sound)
            reranking->documents[reranking->count++] = text;
    }
    if (!is_sound)
        return fail_invalid(
            err, "\"documents\" must be a list of up to %d texts, or of objects with \"text\"",
            MAX_DOCUMENTS);
    reranking->top_n = MAX_DOCUMENTS;
    if (json_read_int(body, "top_k", 1, INT32_MAX, &reranking->top_n, err) < 0 ||
        json_read_int(body, "top_n", 1, INT32_MAX, &reranking->top_n, err) < 0)
        return -1;
    return json_read_bool(body, "return_documents", &reranking->with_documents, err);
}

static const struct model *choose_model(const struct json *body, const struct caller *caller,
                                        struct err *err)
{
    const char *name = NULL;
    const struct adapter *adapter;
    if (json_read_str(body, "model", &name, err) < 0)
        return NULL;
    for (size_t i = 0; str_empty(name) && i < fleet_count(); i++)
        if (models_card(fleet_at(i))->reranks)
            name = fleet_at(i)->name;
    const struct model *model = models_resolve(name, ROLE_EMBEDDING, caller, &adapter, err);
    if (!model || !models_card(model)->reranks || model->engine == ENGINE_KENNEL)
        return model;
    err_set(err, ERR_INVALID_REQUEST,
            "only Kennel's own engine serves rerankers; add %s without --engine", model->name);
    return NULL;
}

static int start(struct reranking *reranking, const struct json *body, struct err *err)
{
    const struct caller *caller = http_caller(reranking->call);
    const char *query = json_str(body, "query", NULL);
    if (str_empty(query))
        return fail_invalid(err, "\"query\" must be some text");
    const struct model *model =
        read_documents(body, reranking, err) < 0 ? NULL : choose_model(body, caller, err);
    if (!model)
        return -1;
    STR_COPY(reranking->model, model->name);
    if (reranking->count == 0)
        return 0;
    struct task task = task_new(TASK_EMBED);
    task.truncate = true;
    reranking->by_cosine = !models_card(model)->reranks;
    if (reranking->by_cosine)
        task_add_text(&task, query);
    else
        task.query = xstrdup(query);
    for (size_t i = 0; i < reranking->count; i++)
        task_add_text(&task, *reranking->documents[i] ? reranking->documents[i] : " ");
    struct embedding *embedding = &reranking->embedding;
    struct sink sink = embedding_sink(embedding, task.n_inputs, answer, reranking);
    embedding->run =
        metering_start((struct metering_request){reranking->call, model, "", &reranking->retrieval},
                       &task, sink, err);
    return embedding->run ? 0 : -1;
}

static void post_rerank(struct http_call *call)
{
    struct reranking *reranking = xcalloc(1, sizeof *reranking);
    reranking->call = call;
    struct err err;
    const struct json *body = http_json(call, &err);
    if (!body || start(reranking, body, &err) < 0)
        reranking->embedding.failure = err;
    if (reranking->embedding.run)
        http_on_close(call, reranking_free, reranking);
    else
        answer(reranking);
}

const struct route rerank_routes[] = {
    {"POST", "/v1/rerank", ACCESS_EDITOR, post_rerank, .usage = "embedding"},
    {0},
};
