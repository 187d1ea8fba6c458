/* `kennel eval`: what was asked to be measured on a source, and what came of it. Evaluations run
 * one at a time, so that none is timed beside another. */
#pragma once

#include "webgui/jobs/rows.h"
#include "webgui/jobs/runner.h"

/* Past this many, the oldest that has ended is forgotten. */
#define MAX_EVALUATIONS 100

struct evaluation {
    struct link link;
    char name[ROW_NAME_BYTES];
    struct json
        *settings; /* {source, models, retrieval, only, lines, context_bytes}, all checked */
    int64_t created_ms, finished_ms;
    struct json *result; /* of lib/training/evaluation_file.h, or NULL */
    struct err failure;

    struct runner job;
    bool removed, erasing;
    struct http_call *remover;
};

/* Oldest first. */
extern struct list all_evaluations;
#define EVALUATION_EACH(name) LIST_EACH (name, &all_evaluations, struct evaluation, link)

/* Takes the settings. Fails if MAX_EVALUATIONS are waiting. */
struct evaluation *evaluation_new(struct json *settings, struct err *err);
/* Fails with ERR_NOT_FOUND. */
struct evaluation *evaluation_find(const char *name, struct err *err);
void evaluation_save(const struct evaluation *evaluation, struct receipt receipt);

/* Neither has the result. */
struct json *evaluation_to_json(const struct evaluation *evaluation);
struct json *evaluations_to_json(void);

struct source;
/* Whether it has yet to read the source, or quotes it. Both end once that is marked as removed. */
bool evaluation_holds(const struct evaluation *evaluation, const struct source *source);

/* Reads the evaluations, and takes up what was under way. */
int evaluations_start(struct err *err);
