#include "inference/upstream/errand.h"

#include "inference/upstream/refusal.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"

#define MAX_REFUSAL_BYTES (256 * KIB)

static void prepare(struct errand *errand)
{
    buf_release(&errand->request.body);
    buf_truncate(&errand->refusal, 0);
    int rc = request_build(&errand->task, reader_progress(errand->reader), &errand->wire->target,
                           &errand->request, &errand->err);
    errand->outcome = rc < 0 ? READING_FAILED : READING_GOES_ON;
}

struct errand *errand_new(struct wire *wire, struct task *task, result_fn *receive, void *context)
{
    struct errand *errand = xcalloc(1, sizeof *errand);
    errand->task = *task;
    *task = (struct task){0};
    errand->wire = wire;
    errand->context = context;
    errand->reader = reader_new(&errand->task, &wire->target, receive, context);
    prepare(errand);
    return errand;
}

static void hang_up(struct errand *errand)
{
    if (errand->handle)
        curl_multi_remove_handle(errand->wire->multi, errand->handle);
    curl_easy_cleanup(errand->handle);
    errand->handle = NULL;
}

void errand_free(struct errand *errand)
{
    hang_up(errand);
    reader_free(errand->reader);
    task_release(&errand->task);
    buf_release(&errand->request.body);
    buf_release(&errand->refusal);
    free(errand);
}

static bool is_refused(const struct errand *errand)
{
    long status = 0;
    curl_easy_getinfo(errand->handle, CURLINFO_RESPONSE_CODE, &status);
    return status >= 300;
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct errand *errand = context;
    errand->heard_ms = monotonic_ms();
    errand->has_news = true;
    if (is_refused(errand))
        buf_add(&errand->refusal, bytes, size * count);
    else if (errand->outcome == READING_GOES_ON)
        errand->outcome =
            reader_feed(errand->reader, bytes, size * count, errand->heard_ms, &errand->err);
    bool goes_on = errand->outcome != READING_FAILED && errand->refusal.len <= MAX_REFUSAL_BYTES;
    return goes_on ? size * count : 0;
}

void errand_start(struct errand *errand)
{
    const struct api_request *request = &errand->request;
    errand->heard_ms = monotonic_ms();
    reader_begin(errand->reader, request, errand->heard_ms);
    if (errand->task.kind == TASK_TEMPLATE && !errand->wire->target.is_llama_server) {
        reader_answer_with_estimate(errand->reader);
        errand->outcome = READING_DONE;
        return;
    }
    CURL *handle = errand->handle =
        wire_handle(errand->wire, request->route, request->at_root, errand->problem);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, buf_str(&request->body));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, errand);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, errand);
    curl_multi_add_handle(errand->wire->multi, handle);
}

/* A task's max_tokens shrinks to what the context leaves, and a fill is cut to fit. Most servers
 * refuse instead, and only the refusal gives the figures. */
static bool shorten(struct errand *errand)
{
    struct task_progress *progress = reader_progress(errand->reader);
    const struct err *err = &errand->err;
    if (progress->overflowed || errand->task.kind == TASK_EMBED)
        return false;
    progress->overflowed = true;
    progress->room = err->tokens ? MAX(0, err->max_tokens - err->tokens) : 0;
    return progress->room > 0 || errand->task.kind == TASK_FILL;
}

static bool is_worth_repeating(struct errand *errand)
{
    if (errand->outcome != READING_FAILED)
        return errand->outcome == READING_NEEDS_REQUEST;
    if (reader_has_answered(errand->reader))
        return false;
    if (errand->err.code == ERR_CONTEXT_LENGTH)
        return shorten(errand);
    unsigned known = errand->request.refused_fields;
    return errand->err.code == ERR_INVALID_REQUEST &&
           request_learn_refusal(&errand->wire->target, &errand->request, errand->err.message) &&
           errand->wire->target.refused_fields != known;
}

static void end_transfer(struct errand *errand, CURLcode result)
{
    if (errand->outcome == READING_GOES_ON && (result != CURLE_OK || is_refused(errand))) {
        wire_explain(errand->wire, errand->handle, result, errand->problem, &errand->refusal,
                     &errand->err);
        errand->outcome = READING_FAILED;
    } else if (errand->outcome == READING_GOES_ON) {
        errand->outcome = reader_end(errand->reader, monotonic_ms(), &errand->err);
    }
    hang_up(errand);
    if (!is_worth_repeating(errand))
        return;
    prepare(errand);
    if (errand->outcome == READING_GOES_ON)
        errand_start(errand);
}

void errands_advance(struct wire *wire)
{
    int count;
    curl_multi_perform(wire->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(wire->multi, &count));) {
        char *errand = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &errand);
        end_transfer((struct errand *)errand, message->data.result);
    }
}

void errand_check_silence(struct errand *errand, int64_t now_ms)
{
    int64_t limit_ms = errand->wire->silence_ms;
    if (!errand->handle || errand->outcome != READING_GOES_ON || !limit_ms ||
        now_ms - errand->heard_ms < limit_ms)
        return;
    errand->outcome = fail_as(&errand->err, ERR_TIMEOUT,
                              "the endpoint has sent nothing for %s; check it, or raise "
                              "KENNEL_UPSTREAM_TIMEOUT",
                              format_duration(limit_ms).text);
}
