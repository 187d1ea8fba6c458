/* The web process's settings. `kennel serve` turns each of its flags into the variable named here.
 */
#pragma once

#include "lib/common/err.h"

/* A list in a variable is split at line ends if it has any, else at commas. */
struct word_list {
    char **words;
    size_t count;
};

struct config {
    char *data_dir;            /* --data, or KENNEL_DATA; absolute */
    const char *host;          /* KENNEL_HOST, 127.0.0.1 */
    int port;                  /* KENNEL_PORT, 8008; 0 takes a free one */
    int64_t memory_bytes;      /* KENNEL_MEMORY; 0 where unset */
    int64_t client_timeout_ms; /* KENNEL_CLIENT_TIMEOUT, 75 s: see http/connection.h */
    int64_t drain_timeout_ms;  /* KENNEL_DRAIN_TIMEOUT, 8 s, within what `docker stop` allows */
    struct word_list models;   /* KENNEL_MODEL */
    bool no_default_model;     /* KENNEL_NO_DEFAULT_MODEL */
    bool require_keys;         /* KENNEL_REQUIRE_KEYS, or there is an OpenID provider */
    bool anonymous_usage;      /* KENNEL_ANONYMOUS_USAGE: usage is not kept by person */
    const char *tls_cert, *tls_key;   /* KENNEL_TLS_CERT and KENNEL_TLS_KEY: PEM files, or NULL */
    char *base_path;                  /* KENNEL_BASE_PATH: "/ai", or "" */
    const char *public_url;           /* KENNEL_PUBLIC_URL: the address that people use, or NULL */
    const char *oidc_issuer;          /* KENNEL_OIDC_ISSUER: the OpenID provider, or NULL */
    struct word_list trusted_proxies; /* KENNEL_TRUSTED_PROXY: addresses or CIDR ranges */
    struct word_list
        allowed_origins; /* KENNEL_ALLOW_ORIGIN: web pages that may call the editor routes */
};

/* Read-only once config_load() has returned. */
extern struct config config;

int config_load(const char *data_flag, struct err *err);

/* For a module's own variables. Each leaves *out as it is where the variable is unset or empty. */
const char *env_text(const char *name); /* NULL then */
int env_bool(const char *name, bool *out, struct err *err);
int env_duration(const char *name, int64_t *ms, struct err *err);
void env_list(const char *name, struct word_list *out);

/* A path under the data directory; the caller frees it. */
char *data_path(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
