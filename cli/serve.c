/* kennel serve: turns its flags into variables, which every job inherits, and becomes the watchdog.
 */
#include "cli/command.h"
#include "cli/data_version.h"
#include "cli/worker_state.h"
#include "lib/common/buf.h"
#include "lib/common/file.h"
#include "lib/common/log.h"

#define SETTING(flag, takes, sets, meaning)                                                        \
    {                                                                                              \
        .name = (flag), .value = (takes), .variable = (sets), .help = (meaning)                    \
    }

/* What a flag takes also says how it is treated: "X..." may be repeated, and FILE is a path. */
static const struct flag flags[] = {
    SETTING("--host", "HOST", "KENNEL_HOST", "the address to listen on; 127.0.0.1"),
    SETTING("--port", "N", "KENNEL_PORT", "the port; 8008, and 0 takes a free one"),
    SETTING("--memory", "SIZE", "KENNEL_MEMORY", "the most to plan with on each device, like 8G"),
    SETTING("--model", "MODEL...", "KENNEL_MODEL", "a name or path to serve, not the defaults"),
    SETTING("--no-default-model", NULL, "KENNEL_NO_DEFAULT_MODEL", "add no model unasked"),
    SETTING("--no-local-models", NULL, "KENNEL_NO_LOCAL_MODELS", "run models on worker hosts only"),
    SETTING("--threads", "N", "KENNEL_THREADS", "CPU threads for each model"),
    SETTING("--llama-server", "FILE", "KENNEL_LLAMA_SERVER", "run this, not the packaged one"),
    SETTING("--vllm", "FILE", "KENNEL_VLLM", "run this vLLM, not the installed one"),
    SETTING("--idle-timeout", "TIME", "KENNEL_IDLE_TIMEOUT", "unload a model unused for this long"),
    SETTING("--busy-timeout", "TIME", "KENNEL_BUSY_TIMEOUT", "the longest one request may run"),
    SETTING("--drain-timeout", "TIME", "KENNEL_DRAIN_TIMEOUT",
            "how long a stop waits for requests; 8s"),
    SETTING("--require-keys", NULL, "KENNEL_REQUIRE_KEYS", "ask local editors for a key too"),
    SETTING("--tls-cert", "FILE", "KENNEL_TLS_CERT", "serve HTTPS with this PEM certificate"),
    SETTING("--tls-key", "FILE", "KENNEL_TLS_KEY", "the certificate's PEM key"),
    SETTING("--base-path", "PATH", "KENNEL_BASE_PATH", "the sub-path behind a proxy, like /ai"),
    SETTING("--public-url", "URL", "KENNEL_PUBLIC_URL", "the address that people use"),
    SETTING("--trusted-proxy", "CIDR...", "KENNEL_TRUSTED_PROXY", "whose headers are believed"),
    SETTING("--allow-origin", "URL...", "KENNEL_ALLOW_ORIGIN", "a web page that may call Kennel"),
    SETTING("--oidc-issuer", "URL", "KENNEL_OIDC_ISSUER", "sign in with this OpenID provider"),
    SETTING("--oidc-client-id", "ID", "KENNEL_OIDC_CLIENT_ID", "Kennel's client there"),
    SETTING("--oidc-scopes", "WORDS", "KENNEL_OIDC_SCOPES", "the scopes to ask it for"),
    SETTING("--oidc-groups-claim", "NAME", "KENNEL_OIDC_GROUPS_CLAIM", "lists groups; groups"),
    SETTING("--oidc-name-claim", "NAME", "KENNEL_OIDC_NAME_CLAIM", "names a person; email"),
    SETTING("--oidc-check-every", "TIME", "KENNEL_OIDC_CHECK_EVERY", "ask about everyone; 15m"),
    SETTING("--oidc-grace", "TIME", "KENNEL_OIDC_GRACE", "access while the provider is down; 24h"),
    SETTING("--user-header", "NAME", "KENNEL_USER_HEADER", "single sign-on: who is logged in"),
    SETTING("--groups-header", "NAME", "KENNEL_GROUPS_HEADER", "single sign-on: their groups"),
    SETTING("--admin-group", "NAME...", "KENNEL_ADMIN_GROUP", "single sign-on: admins"),
    SETTING("--viewer-group", "NAME...", "KENNEL_VIEWER_GROUP", "single sign-on: viewers"),
    SETTING("--user-group", "NAME...", "KENNEL_USER_GROUP", "single sign-on: users"),
    SETTING("--anonymous-usage", NULL, "KENNEL_ANONYMOUS_USAGE", "keep no usage by person"),
    {0},
};

/* A mistyped flag is refused here, by its own name, before anything starts. */
static int check_values(const struct invocation *call, struct err *err)
{
    int64_t unused;
    if (flag_int(call, "--port", 0, 65535, &unused, err) < 0 ||
        flag_int(call, "--threads", 1, 1024, &unused, err) < 0 ||
        flag_size(call, "--memory", &unused, err) < 0 ||
        flag_duration(call, "--drain-timeout", &unused, err) < 0 ||
        flag_duration(call, "--idle-timeout", &unused, err) < 0)
        return -1;
    return flag_duration(call, "--busy-timeout", &unused, err);
}

static char *value_for_jobs(const struct given_flag *given)
{
    if (str_eq(given->flag->name, "--model"))
        return cli_model_source(given->value);
    if (str_eq(given->flag->value, "FILE"))
        return path_absolute(given->value);
    return xasprintf("%s", given->flag->value ? given->value : "1");
}

static void export_flag(const struct invocation *call, const struct flag *flag)
{
    bool is_list = flag->value && str_ends_with(flag->value, "...");
    struct buf text = {0};
    for (size_t i = 0; i < call->n_flags; i++) {
        if (call->flags[i].flag != flag)
            continue;
        char *value = value_for_jobs(&call->flags[i]);
        if (!is_list)
            buf_truncate(&text, 0);
        buf_printf(&text, "%s%s", value, is_list ? "\n" : "");
        free(value);
    }
    if (text.len)
        setenv(flag->variable, text.data, 1);
    buf_release(&text);
}

static int serve(const struct invocation *call, struct err *err)
{
    if (check_values(call, err) < 0)
        return -1;
    if (is_worker_data_dir(call->data_dir))
        die(EXIT_NO_RETRY,
            "%s is a worker host's data directory; give the server its own with --data",
            call->data_dir);
    if (data_version_check(call->data_dir, err) < 0)
        die(EXIT_NO_RETRY, "%s", err->message);
    for (const struct flag *flag = flags; flag->name; flag++)
        export_flag(call, flag);
    setenv("KENNEL_DATA", call->data_dir, 1);
    return cli_exec((const char *[]){"kennel-watchdog", "--data", call->data_dir, NULL}, err);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the server until it is interrupted",
    .flags = flags,
    .run = serve,
};
