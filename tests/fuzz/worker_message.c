/* Tasks, results and statuses: each that is accepted crosses the wire again unchanged. */
#include "lib/worker/result.h"
#include "lib/worker/status.h"
#include "lib/worker/task.h"
#include "tests/fuzz/support/fuzz.h"

/* Each gives the message as Kennel writes it, or NULL if it is refused. */
typedef struct json *rewrite_fn(const struct json *message, struct err *err);

static struct json *rewrite_task(const struct json *message, struct err *err)
{
    struct task task;
    if (task_from_json(message, &task, err) < 0)
        return NULL;
    REQUIRE(task.n_choices >= 1 && task.n_choices <= TASK_MAX_CHOICES);
    REQUIRE(task.kind != TASK_FILL || (task.fill.prefix && task.fill.suffix));
    struct task copy = task_copy(&task);
    struct json *written = task_to_json(&task);
    task_release(&task);
    struct json *copy_written = task_to_json(&copy);
    require_same_json(written, copy_written);
    json_free(copy_written);
    task_release(&copy);
    return written;
}

static void write_result(void *context, const struct result *result)
{
    REQUIRE(result->index >= 0);
    REQUIRE(result->type != RESULT_TEXT || result->text);
    REQUIRE(result->type != RESULT_ERROR || result->error);
    *(struct json **)context = result_to_json(result);
}

static struct json *rewrite_result(const struct json *message, struct err *err)
{
    struct json *written = NULL;
    REQUIRE((result_from_json(message, write_result, &written, err) == 0) == (written != NULL));
    return written;
}

static struct json *rewrite_status(const struct json *message, struct err *err)
{
    struct model_status status;
    if (model_status_from_json(message, &status, err) < 0)
        return NULL;
    REQUIRE(status.progress >= 0 && status.progress <= 1);
    require_text(status.detail, strlen(status.detail));
    return model_status_to_json(&status);
}

static void check(rewrite_fn *rewrite, const struct json *message)
{
    struct err err = {0};
    struct json *once = rewrite(message, &err), *twice = once ? rewrite(once, &err) : NULL;
    if (once)
        require_same_json(once, twice);
    else
        require_explained(&err);
    json_free(once);
    json_free(twice);
}

FUZZ_JSON_TARGET(message)
{
    check(rewrite_task, message);
    check(rewrite_result, message);
    check(rewrite_status, message);
}
