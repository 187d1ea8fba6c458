/* Failures that get an answer. A function that can fail returns -1 or NULL and fills a struct err,
 * whose message gives the cause, the figures and the remedy. */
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

struct err {
    enum err_code code;
    int retry_after_s; /* when trying again may help, or 0 */
    char message[1024];
    int tokens, max_tokens; /* ERR_CONTEXT_LENGTH: the prompt's, and the most that fit; or 0 */
};

void err_set(struct err *err, enum err_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends ": " and errno's text. ENOSPC and EDQUOT become ERR_DISK_FULL. Keeps errno. */
void err_set_errno(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "PREFIX: " before the message, and keeps the code. */
void err_prefix(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same as expressions worth -1, for `return fail(...)`. The arguments may name err->message.
 * They are macros so that static analysis sees the value. */
#define fail(err, ...) (err_set((err), ERR_INTERNAL, __VA_ARGS__), -1)
#define fail_as(err, code, ...) (err_set((err), (code), __VA_ARGS__), -1)
#define fail_invalid(err, ...) fail_as((err), ERR_INVALID_REQUEST, __VA_ARGS__)
#define fail_errno(err, ...) (err_set_errno((err), __VA_ARGS__), -1)
#define fail_within(err, ...) (err_prefix((err), __VA_ARGS__), -1)

const char *err_code_name(enum err_code code);
/* An unknown name is ERR_INTERNAL. */
enum err_code err_code_from_name(const char *name);
