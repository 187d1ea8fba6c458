#include "webgui/core/config.h"

#include "lib/common/paths.h"
#include "lib/common/units.h"

#include <strings.h>

struct config config;

const char *env_text(const char *name)
{
    const char *text = getenv(name);
    return str_empty(text) ? NULL : text;
}

int env_bool(const char *name, bool *out, struct err *err)
{
    static const char *const no_and_yes[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    const char *text = env_text(name);
    if (!text)
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(no_and_yes); i++)
        if (strcasecmp(text, no_and_yes[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    return fail_invalid(err, "%s is \"%s\"" REMEDY "set it to 1 or 0", name, text);
}

int env_duration(const char *name, int64_t *ms, struct err *err)
{
    const char *text = env_text(name);
    return text && parse_duration(text, ms, err) < 0 ? fail_within(err, "%s", name) : 0;
}

void env_list(const char *name, struct word_list *out)
{
    const char *text = env_text(name);
    const char *separators = text && strchr(text, '\n') ? "\r\n" : ",";
    while (!str_empty(text)) {
        text += strspn(text, " ");
        size_t len = strcspn(text, separators), kept = len;
        while (kept > 0 && text[kept - 1] == ' ')
            kept--;
        if (kept > 0)
            *ARRAY_PUSH(out->words, out->count) = xstrndup(text, kept);
        text += len + (text[len] != '\0');
    }
}

/* "ai", "/ai" and "/ai/" all mean "/ai". */
static char *tidy_base_path(const char *text)
{
    text = text ? text + strspn(text, "/") : "";
    size_t len = strlen(text);
    while (len > 0 && text[len - 1] == '/')
        len--;
    return xasprintf("%s%.*s", len ? "/" : "", (int)len, text);
}

static int load_numbers(struct err *err)
{
    const char *port_text = env_text("KENNEL_PORT"), *memory = env_text("KENNEL_MEMORY");
    int64_t port = 8008;
    /* Kubernetes sets this variable to tcp://... in every pod beside a service called kennel. */
    if (port_text && !str_starts_with(port_text, "tcp://") &&
        parse_int(port_text, 0, 65535, &port, err) < 0)
        return fail_within(err, "--port");
    config.port = (int)port;
    if (memory && parse_size(memory, &config.memory_bytes, err) < 0)
        return fail_within(err, "--memory");
    config.client_timeout_ms = 75000;
    config.drain_timeout_ms = 8000;
    if (env_duration("KENNEL_CLIENT_TIMEOUT", &config.client_timeout_ms, err) < 0 ||
        env_duration("KENNEL_DRAIN_TIMEOUT", &config.drain_timeout_ms, err) < 0)
        return -1;
    if (config.client_timeout_ms < 1000 || config.client_timeout_ms > 86400000)
        return fail_invalid(err, "KENNEL_CLIENT_TIMEOUT must be from 1s to 24h");
    return 0;
}

int config_load(const char *data_flag, struct err *err)
{
    const char *host = env_text("KENNEL_HOST");
    config.data_dir = data_dir_resolve(data_flag);
    config.host = host ? host : "127.0.0.1";
    config.tls_cert = env_text("KENNEL_TLS_CERT");
    config.tls_key = env_text("KENNEL_TLS_KEY");
    config.base_path = tidy_base_path(env_text("KENNEL_BASE_PATH"));
    config.public_url = env_text("KENNEL_PUBLIC_URL");
    config.oidc_issuer = env_text("KENNEL_OIDC_ISSUER");
    env_list("KENNEL_MODEL", &config.models);
    env_list("KENNEL_TRUSTED_PROXY", &config.trusted_proxies);
    env_list("KENNEL_ALLOW_ORIGIN", &config.allowed_origins);
    if (!config.tls_cert != !config.tls_key)
        return fail_invalid(err, "HTTPS needs both --tls-cert and --tls-key, and only one is set");
    if (config.public_url && !str_starts_with(config.public_url, "http://") &&
        !str_starts_with(config.public_url, "https://"))
        return fail_invalid(err, "--public-url must start with http:// or https://");
    if (env_bool("KENNEL_NO_DEFAULT_MODEL", &config.no_default_model, err) < 0 ||
        env_bool("KENNEL_REQUIRE_KEYS", &config.require_keys, err) < 0 ||
        env_bool("KENNEL_ANONYMOUS_USAGE", &config.anonymous_usage, err) < 0)
        return -1;
    config.require_keys |= config.oidc_issuer != NULL;
    return load_numbers(err);
}

char *data_path(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *relative = xvasprintf(format, args);
    va_end(args);
    char *path = xasprintf("%s/%s", config.data_dir, relative);
    free(relative);
    return path;
}
