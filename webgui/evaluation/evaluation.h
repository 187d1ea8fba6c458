/* `kennel eval`: what was asked to be measured on a source, and what came of it. Evaluations run
 * one at a time, so that none is timed beside another. */
#pragma once

#include "webgui/tuning/chore.h"
#include "webgui/tuning/ledger.h"

/* Past this many, the oldest that has ended is forgotten. */
#define MAX_EVALUATIONS 100

struct evaluation {
    struct link link;
    char name[LEDGER_NAME_BYTES];
    struct json *order; /* {source, models, retrieval, only, lines, context_bytes}, all checked */
    int64_t created_ms, finished_ms;
    struct json *result; /* of lib/training/evaluation_file.h, or NULL */
    struct trouble trouble;

    struct chore job;
    bool removed, erasing;
    struct http_call *remover;
};

/* Takes the order. Fails if MAX_EVALUATIONS are waiting. */
struct evaluation *evaluation_new(struct json *order, struct err *err);
/* Fails with ERR_NOT_FOUND. */
struct evaluation *evaluation_find(const char *name, struct err *err);
void evaluation_save(const struct evaluation *evaluation, struct receipt receipt);

/* Neither has the result. */
struct json *evaluation_to_json(const struct evaluation *evaluation);
struct json *evaluations_to_json(void);

/* For webgui/tuning's start and its step. */
int evaluations_load(struct err *err);
void evaluations_follow(void);

extern const struct route evaluation_routes[];
