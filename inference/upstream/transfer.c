#include "inference/upstream/transfer.h"

#include "inference/upstream/refusal.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"

#define MAX_REFUSAL_BYTES (256 * KIB)
/* Of the context, for a reply whose prompt is estimated to leave less. */
#define LEAST_REPLY_SHARE 16

static void prepare(struct transfer *transfer)
{
    buf_release(&transfer->request.body);
    buf_truncate(&transfer->refusal, 0);
    int rc = request_build(&transfer->task, reader_progress(transfer->reader),
                           &transfer->wire->target, &transfer->request, &transfer->err);
    transfer->outcome = rc < 0 ? READING_FAILED : READING_GOES_ON;
}

static void *prepare_steering(void *context)
{
    struct transfer *transfer = context;
    transfer->prepared = steering_prepare(transfer->steering, &transfer->err) < 0 ? -1 : 1;
    curl_multi_wakeup(transfer->wire->multi);
    return NULL;
}

static void start_steering(struct transfer *transfer, result_fn *receive)
{
    struct task *task = &transfer->task;
    transfer->steering = steering_new(task, &transfer->wire->target, receive, transfer->context);
    reader_steer(transfer->reader, transfer->steering);
    transfer->is_preparing =
        task->kind != TASK_FILL &&
        pthread_create(&transfer->preparer, NULL, prepare_steering, transfer) == 0;
    if (!transfer->is_preparing && steering_prepare(transfer->steering, &transfer->err) < 0)
        transfer->outcome = READING_FAILED;
}

bool transfer_is_due(struct transfer *transfer)
{
    if (transfer->is_preparing && transfer->prepared) {
        pthread_join(transfer->preparer, NULL);
        transfer->is_preparing = false;
        transfer->outcome = transfer->prepared < 0 ? READING_FAILED : READING_GOES_ON;
    }
    return !transfer->is_preparing && !transfer->handle && transfer->outcome == READING_GOES_ON;
}

struct transfer *transfer_new(struct wire *wire, struct task *task, result_fn *receive,
                              void *context)
{
    struct transfer *transfer = xcalloc(1, sizeof *transfer);
    transfer->task = *task;
    *task = (struct task){0};
    transfer->wire = wire;
    transfer->context = context;
    transfer->reader = reader_new(&transfer->task, &wire->target, receive, context);
    if (steering_applies(&transfer->task, &wire->target))
        start_steering(transfer, receive);
    else
        prepare(transfer);
    return transfer;
}

static void hang_up(struct transfer *transfer)
{
    if (transfer->handle)
        curl_multi_remove_handle(transfer->wire->multi, transfer->handle);
    curl_easy_cleanup(transfer->handle);
    transfer->handle = NULL;
}

void transfer_free(struct transfer *transfer)
{
    hang_up(transfer);
    if (transfer->is_preparing)
        pthread_join(transfer->preparer, NULL);
    steering_free(transfer->steering);
    reader_free(transfer->reader);
    task_release(&transfer->task);
    buf_release(&transfer->request.body);
    buf_release(&transfer->refusal);
    free(transfer);
}

static bool is_refused(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    return status >= 300;
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->heard_ms = monotonic_ms();
    transfer->has_news = true;
    if (is_refused(transfer))
        buf_add(&transfer->refusal, bytes, size * count);
    else if (transfer->outcome == READING_GOES_ON)
        transfer->outcome =
            reader_feed(transfer->reader, bytes, size * count, transfer->heard_ms, &transfer->err);
    bool goes_on = transfer->outcome != READING_FAILED &&
                   transfer->outcome != READING_NEEDS_REQUEST &&
                   transfer->refusal.len <= MAX_REFUSAL_BYTES;
    return goes_on ? size * count : 0;
}

void transfer_start(struct transfer *transfer)
{
    const struct api_request *request = &transfer->request;
    transfer->heard_ms = monotonic_ms();
    if (transfer->steering) {
        buf_release(&transfer->request.body);
        steering_request(transfer->steering, transfer->slice, transfer->heard_ms,
                         &transfer->request);
    }
    reader_begin(transfer->reader, request, transfer->heard_ms);
    if (transfer->task.kind == TASK_TEMPLATE && !transfer->wire->target.is_llama_server) {
        reader_answer_with_estimate(transfer->reader);
        transfer->outcome = READING_DONE;
        return;
    }
    CURL *handle = transfer->handle =
        wire_handle(transfer->wire, request->route, request->at_root, transfer->problem);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, buf_str(&request->body));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(transfer->wire->multi, handle);
}

/* A task's max_tokens shrinks to what the context leaves, and a fill is cut to fit. Most servers
 * refuse instead, and only the refusal gives the figures. */
static bool shorten(struct transfer *transfer)
{
    struct task_progress *progress = reader_progress(transfer->reader);
    const struct err *err = &transfer->err;
    if (progress->overflowed || transfer->task.kind == TASK_EMBED)
        return false;
    /* vLLM does not count a prompt if max_tokens alone is too much, and else stops where it is. */
    bool is_uncounted = (!err->tokens && transfer->task.max_tokens > err->max_tokens) ||
                        (transfer->task.kind != TASK_FILL && transfer->task.max_tokens > 1 &&
                         strstr(err->message, "contains at least"));
    if (is_uncounted && err->max_tokens > 0 && !progress->room) {
        progress->leaves_limit_out = transfer->task.kind == TASK_CHAT;
        progress->room = MAX(err->max_tokens / LEAST_REPLY_SHARE + 1,
                             err->max_tokens - transfer->request.estimated_tokens);
        return true;
    }
    progress->overflowed = true;
    progress->room = err->tokens ? MAX(0, err->max_tokens - err->tokens) : 0;
    return progress->room > 0 || transfer->task.kind == TASK_FILL;
}

static bool is_worth_repeating(struct transfer *transfer)
{
    if (transfer->outcome != READING_FAILED)
        return transfer->outcome == READING_NEEDS_REQUEST;
    if (reader_has_answered(transfer->reader))
        return false;
    if (transfer->err.code == ERR_CONTEXT_LENGTH)
        return shorten(transfer);
    unsigned known = transfer->request.refused_fields;
    return transfer->err.code == ERR_INVALID_REQUEST &&
           request_learn_refusal(&transfer->wire->target, &transfer->request,
                                 transfer->err.message) &&
           transfer->wire->target.refused_fields != known;
}

static void end_request(struct transfer *transfer, CURLcode result)
{
    if (transfer->outcome == READING_GOES_ON && (result != CURLE_OK || is_refused(transfer))) {
        wire_explain(transfer->wire, transfer->handle, result, transfer->problem,
                     &transfer->refusal, &transfer->err);
        transfer->outcome = READING_FAILED;
    } else if (transfer->outcome == READING_GOES_ON) {
        transfer->outcome = reader_end(transfer->reader, monotonic_ms(), &transfer->err);
    }
    hang_up(transfer);
    if (transfer->steering && transfer->outcome == READING_NEEDS_REQUEST)
        transfer->outcome = READING_GOES_ON;
    if (transfer->steering || !is_worth_repeating(transfer))
        return;
    prepare(transfer);
    if (transfer->outcome == READING_GOES_ON)
        transfer_start(transfer);
}

void transfers_advance(struct wire *wire)
{
    int count;
    curl_multi_perform(wire->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(wire->multi, &count));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end_request((struct transfer *)transfer, message->data.result);
    }
}

void transfer_check_silence(struct transfer *transfer, int64_t now_ms)
{
    int64_t limit_ms = transfer->wire->silence_ms;
    if (!transfer->handle || transfer->outcome != READING_GOES_ON || !limit_ms ||
        now_ms - transfer->heard_ms < limit_ms)
        return;
    transfer->outcome = fail_as(&transfer->err, ERR_TIMEOUT,
                                "the endpoint has sent nothing for %s" REMEDY "check it, or raise "
                                "KENNEL_UPSTREAM_TIMEOUT",
                                format_duration(limit_ms).text);
}
