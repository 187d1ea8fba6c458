/* What editors' calls hold together, in memory and in connections. Both are capped, so that however
 * many come, the process lives and the admin's calls get through. Other calls are not counted. */
#pragma once

#include "lib/common/err.h"

#define BURDEN_MAX_BYTES (256 * MIB)
/* A call that holds no more, as a completion does, is never refused for the others' sake. */
#define BURDEN_LIGHT_BYTES (128 * KIB)

struct http_call;

/* For a routed call, which burden_release() must see when it ends. ERR_OVERLOADED. */
int burden_admit(struct http_call *call, struct err *err);
void burden_release(struct http_call *call);

/* Negative bytes are given back. */
void burden_add(struct http_call *call, int64_t bytes);
/* ERR_OVERLOADED if the calls hold too much, and this one is not light. */
int burden_check(const struct http_call *call, struct err *err);
