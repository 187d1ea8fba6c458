/* What another server sends back. The first byte chooses the task, and the second how the rest is
 * cut. However it is cut, the results must be the same, and keep result.h's promises. */
#include "inference/upstream/reader.h"
#include "inference/upstream/refusal.h"
#include "tests/fuzz/support/fuzz.h"

#define KEY "sk-0123456789"

struct heard {
    const struct task *task;
    struct buf transcript;
    bool accepted, done, finished[TASK_MAX_CHOICES];
    int n_calls[TASK_MAX_CHOICES];
};

static void hear(void *context, const struct result *result)
{
    struct heard *heard = context;
    REQUIRE(!heard->done && heard->accepted == (result->type != RESULT_ACCEPTED));
    heard->accepted = true;
    heard->done = result->type == RESULT_DONE;
    if (result->text)
        require_text(result->text, strlen(result->text));
    if (result->type == RESULT_VECTOR) {
        REQUIRE((size_t)result->index < heard->task->n_inputs);
    } else if (!heard->done) {
        REQUIRE(result->index < heard->task->n_choices && !heard->finished[result->index]);
        heard->finished[result->index] = result->type == RESULT_FINISH;
    }
    if (result->type == RESULT_CALL) {
        heard->n_calls[result->index] += result->name != NULL;
        REQUIRE(result->call == heard->n_calls[result->index] - 1 && result->call >= 0);
    }
    struct json *json = result_to_json(result);
    json_print(&heard->transcript, json);
    json_free(json);
}

static struct task task_for(unsigned char choice)
{
    struct task task = task_new(choice % N_TASK_KINDS);
    task.n_choices = choice & 0x40 ? 2 : 1;
    task.n_logprobs = choice & 0x80 ? 2 : -1;
    task.fill.prefix = xstrdup("def f(");
    task.fill.suffix = xstrdup("):\n    pass\n");
    task_add_text(&task, "one");
    task_add_text(&task, "two");
    task.tool_choice = choice & 0x08 ? TOOL_CHOICE_REQUIRED : TOOL_CHOICE_AUTO;
    task_add_tool(&task, "f", NULL, NULL);
    if (choice & 0x10)
        task_add_tool(&task, "g", NULL, NULL);
    task_add_stop(&task, "STOP");
    return task;
}

static char *transcribe(const struct task *task, const char *bytes, size_t len, size_t step)
{
    static const struct target target = {.is_llama_server = true, .key = KEY, .context = 512};
    struct heard heard = {.task = task};
    struct err err;
    struct reply_reader *reader = reader_new(task, &target, hear, &heard);
    enum reading reading = READING_GOES_ON;
    reader_begin(reader, &(struct api_request){.estimated_tokens = 3}, 1);
    for (size_t at = 0; at < len && reading == READING_GOES_ON; at += step)
        reading = reader_feed(reader, bytes + at, MIN(step, len - at), 1, &err);
    if (reading == READING_GOES_ON)
        reading = reader_end(reader, 1, &err);
    REQUIRE(reading != READING_GOES_ON && heard.done == (reading == READING_DONE));
    if (reading == READING_FAILED) {
        require_explained(&err);
        buf_add_str(&heard.transcript, err.message);
    }
    reader_free(reader);
    return buf_detach(&heard.transcript);
}

FUZZ_TARGET(data, len)
{
    if (len < 2)
        return;
    struct task task = task_for((unsigned char)data[0]);
    char *whole = transcribe(&task, data + 2, len - 2, len);
    char *in_pieces = transcribe(&task, data + 2, len - 2, 1 + (unsigned char)data[1] % 16);
    REQUIRE(str_eq(whole, in_pieces));
    free(whole);
    free(in_pieces);
    task_release(&task);

    struct err err;
    refusal_read(&(struct target){.key = KEY}, 300 + (unsigned char)data[1], data + 2, len - 2,
                 &err);
    require_explained(&err);
    REQUIRE(!strstr(err.message, KEY) && err.tokens >= 0 && err.max_tokens >= 0);
}
