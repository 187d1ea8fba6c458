/* kennel worker: sets a data directory up to join a server, and becomes its watchdog. */
#include "cli/command.h"
#include "cli/worker_state.h"
#include "lib/common/data_lock.h"
#include "lib/common/file.h"
#include "lib/common/job_template.h"
#include "lib/common/offline.h"
#include "lib/common/random.h"
#include "lib/join/join.h"

#include <curl/curl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTINGS_FORMAT 1

static const struct flag flags[] = {
    {"--join", "URL", "the server's address; the last one", 0, "KENNEL_JOIN"},
    {"--token-file", "FILE", "holds the join token, unless KENNEL_JOIN_TOKEN does", 0,
     "KENNEL_JOIN_TOKEN_FILE"},
    {"--name", "NAME", "what the server calls this host; its host name", 0, "KENNEL_HOST_NAME"},
    {"--ca-file", "FILE", "PEM certificates to trust for an https server", 0, "KENNEL_CA_FILE"},
    {"--memory", "SIZE", "the most to plan with on each device, like 8G", 0, "KENNEL_MEMORY"},
    {"--threads", "N", "CPU threads for each model", 0, "KENNEL_THREADS"},
    {"--drain-timeout", "TIME", "how long a stop waits for requests; 8s", 0,
     "KENNEL_DRAIN_TIMEOUT"},
    {.name = "--health", .help = "start nothing, and exit 0 if this host's agent is alive"},
    {.name = "--ready", .help = "start nothing, and exit 0 if it has joined and loaded its models"},
    {0},
};

static int export_flags(const struct invocation *call, struct err *err)
{
    int64_t unused;
    if (flag_int(call, "--threads", 1, 1024, &unused, err) < 0 ||
        flag_size(call, "--memory", &unused, err) < 0 ||
        flag_duration(call, "--drain-timeout", &unused, err) < 0)
        return -1;
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag->variable && flag_value(call, flag->name))
            setenv(flag->variable, flag_value(call, flag->name), 1);
    if (flag_value(call, "--token-file"))
        unsetenv("KENNEL_JOIN_TOKEN");
    setenv("KENNEL_DATA", call->data_dir, 1);
    return 0;
}

static const char *setting(const char *variable, const struct json *saved, const char *key)
{
    return str_empty(getenv(variable)) ? json_str(saved, key, NULL) : getenv(variable);
}

static bool url_has(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool has = curl_url_get(url, part, &text, 0) == CURLUE_OK;
    curl_free(text);
    return has;
}

/* With no slash at its end. A password in it would be in argv, so there may be none. */
static int set_url(struct json *settings, const char *text, struct err *err)
{
    if (!text)
        return fail_invalid(err, "name the server: kennel worker --join http://SERVER:8008");
    CURLU *url = curl_url();
    bool valid = (strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0) &&
                 curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
                 !url_has(url, CURLUPART_USER) && !strpbrk(text, "?#");
    curl_url_cleanup(url);
    if (!valid)
        return fail_invalid(err, "--join takes an address like http://SERVER:8008 or "
                                 "https://dev.example/ai, with no user, query or fragment");
    size_t len = strlen(text);
    while (text[len - 1] == '/')
        len--;
    json_set(settings, "url", json_new_strn(text, len));
    return 0;
}

static int set_name(struct json *settings, const char *given, struct err *err)
{
    char own[HOST_NAME_SIZE] = "";
    gethostname(own, sizeof own - 1);
    const char *name = given ? given : own;
    json_set_str(settings, "name", name);
    json_set_bool(settings, "named", given);
    if (strcasecmp(name, HOST_NAME_OF_SERVER) == 0)
        return fail_invalid(err, "\"%s\" means the server's own machine" REMEDY "choose a --name",
                            name);
    return host_name_check(name, "a host's name, which --name sets,", err);
}

static int set_ca_file(struct json *settings, const char *given, struct err *err)
{
    if (!given)
        return 0;
    char *path = path_absolute(given);
    json_set_str(settings, "ca_file", path);
    int rc = access(path, R_OK) == 0 ? 0 : fail_errno(err, "cannot read the CA file %s", path);
    free(path);
    return rc;
}

/* What is not given now stays as it was at the last start. */
static int make_settings(const struct json *saved, struct json *settings, struct err *err)
{
    if (json_int(saved, "format", 0) > SETTINGS_FORMAT)
        return fail(err, "%s was written by a newer Kennel" REMEDY "upgrade this one",
                    JOIN_SETTINGS_FILE);
    char instance[JOIN_ID_SIZE];
    random_hex(instance, sizeof instance);
    json_set_int(settings, "format", SETTINGS_FORMAT);
    json_set_str(settings, "instance", json_str(saved, "instance", instance));
    const struct json *named = json_bool(saved, "named", false) ? saved : NULL;
    if (set_url(settings, setting("KENNEL_JOIN", saved, "url"), err) < 0 ||
        set_name(settings, setting("KENNEL_HOST_NAME", named, "name"), err) < 0)
        return -1;
    return set_ca_file(settings, setting("KENNEL_CA_FILE", saved, "ca_file"), err);
}

/* *token stays NULL where the saved one serves, which is never sent to another address. */
static int find_token(bool same_server, char **token, struct err *err)
{
    const char *shared = getenv("KENNEL_WORKER_TOKEN");
    if (join_token_from_environment(token, err) < 0)
        return -1;
    if (!*token && !str_empty(shared))
        return join_token_parse(shared, "KENNEL_WORKER_TOKEN", token, err);
    if (*token || same_server)
        return 0;
    return fail_invalid(err, "joining takes a token in KENNEL_JOIN_TOKEN or --token-file" REMEDY
                             "`kennel host add NAME` on the server prints one");
}

static int check_data_dir(const char *data_dir, struct err *err)
{
    char *database = xasprintf("%s/kennel.db", data_dir);
    bool is_servers = file_exists(database);
    free(database);
    if (is_servers)
        return fail(err,
                    "%s is a server's data directory" REMEDY "give the worker its own with --data",
                    data_dir);
    if (data_lock_is_held(data_dir))
        return fail(err, "Kennel is already running on %s" REMEDY "stop it, or use another --data",
                    data_dir);
    return 0;
}

/* The watchdog runs the agent and the fetcher in place of the web process. */
static int write_jobs(const char *data_dir, struct err *err)
{
    static const char *const templates[] = {"agent", "fetch"};
    struct json *off = json_new_object();
    json_set_bool(off, "unfinished", true);
    int rc = job_file_write(data_dir, "web", off, err);
    json_free(off);
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(templates); i++) {
        char *name = xasprintf("kennel-%s", templates[i]);
        struct json *job = job_template_fill(data_dir, templates[i], NULL, NULL, err);
        rc = job ? job_file_write(data_dir, name, job, err) : -1;
        json_free(job);
        free(name);
    }
    return rc;
}

static int save(const char *data_dir, const struct json *settings, const char *token,
                struct err *err)
{
    bool is_new = !is_folder(data_dir);
    char *jobs = xasprintf("%s/jobs.d", data_dir), *path = xasprintf("%s/worker.token", data_dir);
    int rc = folder_create(jobs, err);
    if (rc == 0 && is_new)
        chmod(data_dir, 0700);
    if (rc == 0 && token)
        rc = file_publish(path, token, strlen(token), PUBLISH_SECRET, err);
    if (rc == 0)
        rc = join_file_write(data_dir, JOIN_SETTINGS_FILE, settings, PUBLISH_DURABLE, err);
    free(path);
    free(jobs);
    return rc < 0 ? -1 : write_jobs(data_dir, err);
}

static int set_up(const char *data_dir, struct err *err)
{
    struct json *saved = join_file_read(data_dir, JOIN_SETTINGS_FILE),
                *settings = json_new_object();
    char *token = NULL;
    int rc = make_settings(saved, settings, err);
    if (rc == 0)
        rc = find_token(str_eq(json_str(saved, "url", NULL), json_str(settings, "url", "")), &token,
                        err);
    if (rc == 0)
        rc = save(data_dir, settings, token, err);
    free(token);
    json_free(settings);
    json_free(saved);
    return rc;
}

static int work(const struct invocation *call, struct err *err)
{
    if (flag_value(call, "--health") || flag_value(call, "--ready"))
        return worker_state_check(call->data_dir, flag_value(call, "--ready"), err);
    if (offline_check("join a server", "run `kennel serve` here instead", err) < 0 ||
        export_flags(call, err) < 0 || check_data_dir(call->data_dir, err) < 0 ||
        set_up(call->data_dir, err) < 0)
        return -1;
    /* Jobs read the token from its file. */
    unsetenv("KENNEL_JOIN_TOKEN");
    unsetenv("KENNEL_WORKER_TOKEN");
    return cli_exec((const char *[]){"kennel-watchdog", "--data", call->data_dir, NULL}, err);
}

const struct command worker_command = {
    .name = "worker",
    .summary = "Run models for a server on another machine, until it is interrupted",
    .flags = flags,
    .run = work,
};
