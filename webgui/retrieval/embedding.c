#include "webgui/retrieval/embedding.h"

#include "webgui/queue/queue.h"
#include "webgui/sources/source_vectors.h"

static void receive(void *context, const struct result *result)
{
    struct embedding *embedding = context;
    if (result->type == RESULT_VECTOR && !embedding->vectors) {
        embedding->dimensions = result->n_dimensions;
        embedding->vectors = xcalloc(embedding->count * embedding->dimensions + 1, sizeof(float));
    }
    if (result->type == RESULT_VECTOR && (size_t)result->index < embedding->count &&
        result->n_dimensions == embedding->dimensions)
        memcpy(embedding->vectors + (size_t)result->index * embedding->dimensions, result->vector,
               embedding->dimensions * sizeof(float));
    if (!result_is_last(result))
        return;
    embedding->run = NULL;
    embedding->n_tokens = result->usage.prompt_tokens;
    if (result->type == RESULT_ERROR) {
        free(embedding->vectors);
        embedding->vectors = NULL;
        embedding->failure = *result->error;
    }
    embedding->done(embedding->context);
}

struct sink embedding_sink(struct embedding *embedding, size_t count, loop_fn *done, void *context)
{
    *embedding = (struct embedding){.count = count, .done = done, .context = context};
    return (struct sink){receive, embedding};
}

int embedding_start(struct embedding *embedding, const char *model, struct task *task,
                    loop_fn *done, void *context)
{
    struct sink sink = embedding_sink(embedding, task->n_inputs, done, context);
    task->truncate = true;
    if (task_check(task, &embedding->failure) == 0)
        embedding->run = queue_submit(model, task, sink, &embedding->failure);
    task_release(task);
    return embedding->run ? 0 : -1;
}

void embedding_release(struct embedding *embedding)
{
    if (embedding->run)
        run_cancel(embedding->run);
    free(embedding->vectors);
    *embedding = (struct embedding){0};
}

struct batch {
    struct http_call *call;
    struct embedding embedding;
};

static void batch_free(void *context)
{
    struct batch *batch = context;
    embedding_release(&batch->embedding);
    free(batch);
}

static void answer_batch(void *context)
{
    struct batch *batch = context;
    const struct embedding *embedding = &batch->embedding;
    if (embedding->failure.message[0]) {
        http_fail(batch->call, &embedding->failure);
    } else {
        struct json *body = json_new_object(), *vectors = json_set_array(body, "vectors");
        for (size_t i = 0; i < embedding->count; i++) {
            struct json *vector = json_push(vectors, json_new_array());
            for (size_t j = 0; j < embedding->dimensions; j++)
                json_push(vector,
                          json_new_number(embedding->vectors[i * embedding->dimensions + j]));
        }
        http_reply_json(batch->call, 200, body);
    }
    batch_free(batch);
}

void embedding_serve_passages(struct http_call *call)
{
    struct err err;
    struct embedder_id id;
    const struct json *body = http_json(call, &err);
    const struct model *model = source_embedder(&id);
    if (!body) {
        http_fail(call, &err);
        return;
    }
    if (!model || !str_eq(json_str(body, "model", NULL), id.text)) {
        http_fail_as(call, ERR_CONFLICT, "that is not the model that embeds the sources now");
        return;
    }
    struct task task = task_new(TASK_EMBED);
    task.user = xstrdup("passages");
    task.background = true;
    JSON_EACH (text, json_get(body, "texts"))
        task_add_text(&task, json_as_str(text, ""));
    struct batch *batch = xcalloc(1, sizeof *batch);
    batch->call = call;
    if (embedding_start(&batch->embedding, model->name, &task, answer_batch, batch) < 0)
        answer_batch(batch);
    else
        http_on_close(call, batch_free, batch);
}
