/* An OpenAI-compatible endpoint that serves a model for Kennel: its address, and its key. */
#pragma once

#include "lib/common/json.h"

#define ENDPOINT_MAX_URL_BYTES 1000
#define ENDPOINT_MAX_KEY_BYTES 8192
#define ENDPOINT_MAX_PARALLEL 256
#define ENDPOINT_DEFAULT_PARALLEL 16

/* Whether a model's source is meant as an endpoint: an HTTP address that is not the hub's. */
bool endpoint_is_url(const char *source);

struct endpoint_address {
    /* What "/chat/completions" is appended to. An address with no path gets "/v1". */
    char url[ENDPOINT_MAX_URL_BYTES + 8];
    char host[256];
    bool is_loopback;
};

/* Refuses an address with a password or a query, where a key could hide. */
int endpoint_parse(const char *text, struct endpoint_address *address, struct err *err);
/* Under --offline, refuses any host but this one. */
int endpoint_check_online(const struct endpoint_address *address, struct err *err);

/* The keys are in DATA/upstream.keys, mode 0600. Each is kept with its model's name and its URL,
 * and is given for no other. No failure quotes a key. */
int endpoint_key_check(const char *key, struct err *err);
/* *key is NULL where there is none; the caller frees it. */
int endpoint_key_read(const char *data_dir, const char *name, const char *url, char **key,
                      struct err *err);
/* An empty or NULL key removes the model's. */
int endpoint_key_write(const char *data_dir, const char *name, const char *url, const char *key,
                       struct err *err);
