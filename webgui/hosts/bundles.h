/* The server's models and adapters, as hosts ask for them. */
#pragma once

#include "lib/join/bundle.h"
#include "webgui/fleet/member.h"

/* A short digest of the text, to tell that something has changed. */
void fingerprint(char id[JOIN_ID_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether the model is one that hosts can run, once it is on the server's disk. */
bool model_can_have_replicas(const struct member *member);
/* The member must have its card. */
struct bundle bundle_of_model(const struct member *member);
struct bundle bundle_of_adapter(const char *name, const char *digest);
