/* Failures that get an answer. A function that can fail returns -1 or NULL and fills a struct err,
 * whose message gives the cause, the figures and the remedy:
 *
 *   return fail(err, "%s is cut short" REMEDY "download it again", path);
 */
#pragma once

#include "lib/common/base.h"

/* Clients see these by name (err_code_name), so a name never changes. */
enum err_code {
    ERR_INTERNAL,
    ERR_INVALID_REQUEST,
    ERR_CONTEXT_LENGTH,
    ERR_TOO_LARGE,
    ERR_UNAUTHORIZED,
    ERR_FORBIDDEN,
    ERR_NOT_FOUND,
    ERR_METHOD,
    ERR_CONFLICT,
    ERR_RATE_LIMITED,
    ERR_OVERLOADED,
    ERR_TIMEOUT,
    ERR_MODEL_NOT_FOUND,
    ERR_MODEL_NOT_READY,
    ERR_MODEL_FAILED,
    ERR_MODEL_INVALID,
    ERR_WORKER_LOST,
    ERR_OUT_OF_MEMORY,
    ERR_DISK_FULL,
    ERR_NETWORK,
    ERR_HUB_REFUSED,
    ERR_UPSTREAM, /* another engine failed, or refused Kennel itself */
    N_ERR_CODES
};

/* What Kennel itself can do about a failure. Each has a row in remedy.c. */
enum remedy_action {
    ACTION_NONE,
    ACTION_SHOW_LOG,
    ACTION_RETRY_MODEL,
    ACTION_REFRESH_SOURCE,
    ACTION_RESUME_RUN,
    ACTION_STOP_RUN,
    ACTION_ROLL_BACK,
    N_ACTIONS
};

/* In a format, it parts the cause from the remedy, and is printed as "; ". It means nothing in an
 * argument, so no file's name or quoted text can move the boundary. */
#define REMEDY "\037"

/* Holds no pointer, so it copies by assignment. Where one is kept, {0} is no failure. */
struct err {
    enum err_code code;
    char message[1024]; /* whole, for people: the cause, then the remedy */
    size_t cause_len;   /* where there is a remedy; else 0 */
    enum remedy_action action;
    char subject[160]; /* of the action */

    int retry_after_s;      /* when trying again may help, or 0 */
    int tokens, max_tokens; /* ERR_CONTEXT_LENGTH: the prompt's, and the most that fit; or 0 */
};

void err_set(struct err *err, enum err_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends ": " and errno's text. ENOSPC and EDQUOT become ERR_DISK_FULL. Keeps errno. */
void err_set_errno(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "PREFIX: " before the message, and keeps all else. */
void err_prefix(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Gives it a remedy, unless it has one. A long cause is cut to make room. */
void err_advise(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* The remedy, or "". It points into the message. */
const char *err_remedy(const struct err *err) NEVER_NULL;
/* The message without its remedy, by value: `err_cause(err).text` lasts until the statement ends.
 */
struct err_cause {
    char text[sizeof((struct err *)0)->message];
} err_cause(const struct err *err);

/* The first three as expressions worth -1, for `return fail(...)`. The arguments may name
 * err->message. They are macros so that static analysis sees the value. */
#define fail(err, ...) (err_set((err), ERR_INTERNAL, __VA_ARGS__), -1)
#define fail_as(err, code, ...) (err_set((err), (code), __VA_ARGS__), -1)
#define fail_invalid(err, ...) fail_as((err), ERR_INVALID_REQUEST, __VA_ARGS__)
#define fail_errno(err, ...) (err_set_errno((err), __VA_ARGS__), -1)
#define fail_within(err, ...) (err_prefix((err), __VA_ARGS__), -1)

const char *err_code_name(enum err_code code);
/* An unknown name is ERR_INTERNAL. */
enum err_code err_code_from_name(const char *name);
