/* The bytes of another server's replies, as a task's results. It reads server-sent events and whole
 * JSON alike, however they are cut. Pure. */
#pragma once

#include "inference/upstream/request.h"
#include "lib/worker/result.h"

/* Of one event, or of a reply that is not streamed. */
#define READER_MAX_BYTES (64 * MIB)
#define READER_MAX_DIMENSIONS 65536

enum reading {
    READING_FAILED = -1, /* the caller sends the ERROR */
    READING_GOES_ON,
    READING_NEEDS_REQUEST, /* build the next one from reader_progress() */
    READING_DONE,          /* DONE has been sent, and the rest of the reply does not matter */
};

struct reply_reader;
struct steering;

/* The task and the target must outlive it. */
struct reply_reader *reader_new(const struct task *task, const struct target *target,
                                result_fn *receive, void *context) NEVER_NULL;
void reader_free(struct reply_reader *reader);

/* Hands each event to the steering, in place of reading it. */
void reader_steer(struct reply_reader *reader, struct steering *steering);
struct task_progress *reader_progress(struct reply_reader *reader) NEVER_NULL;
/* Whether any result has been sent. Until then the task may be asked again. */
bool reader_has_answered(const struct reply_reader *reader);

/* For each request of the task: begin, feed the body of a reply of status 200, and end. */
void reader_begin(struct reply_reader *reader, const struct api_request *request, int64_t now_ms);
enum reading reader_feed(struct reply_reader *reader, const char *bytes, size_t len, int64_t now_ms,
                         struct err *err);
enum reading reader_end(struct reply_reader *reader, int64_t now_ms, struct err *err);
/* Answers a TASK_TEMPLATE with no text and the request's estimate, in place of a reply. */
void reader_answer_with_estimate(struct reply_reader *reader);
