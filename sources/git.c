#include "sources/git.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/offline.h"
#include "lib/common/units.h"
#include "sources/command.h"
#include "sources/git_failure.h"

#include <ctype.h>
#include <stdio.h>

#define ANSWER_WITHIN_MS 8000
#define SILENCE_MS (5 * 60 * 1000)
#define MAX_SECRET_BYTES (64 * KIB)
#define MAX_READ_ARGUMENTS 24
#define PINNED_HOST "pinned_host"

/* Paths are relative to the source's folder, which spares them the shell's and ssh's quoting. */
#define SSH_COMMAND                                                                                \
    "GIT_SSH_COMMAND=ssh -F /dev/null -i ./" SOURCE_DEPLOY_KEY " -o IdentitiesOnly=yes"            \
    " -o IdentityAgent=none -o BatchMode=yes -o ConnectTimeout=7 -o UpdateHostKeys=no"             \
    " -o GlobalKnownHostsFile=/dev/null -o HostKeyAlias=source -o LogLevel=ERROR"
#define TRUST_FIRST_KEY                                                                            \
    " -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=" SOURCE_KNOWN_HOSTS
#define TRUST_PINNED_KEY " -o StrictHostKeyChecking=yes -o UserKnownHostsFile=" PINNED_HOST
/* A repository on this machine is often another user's. It is read as a git host would serve it,
 * with no protocol by which its configuration could have missing objects fetched. */
#define LOCAL_UPLOAD_PACK "--upload-pack=GIT_ALLOW_PROTOCOL= git -c 'safe.directory=*' upload-pack"
/* printf is built into the shell, so the token is in no process's arguments. */
#define TOKEN_HELPER                                                                               \
    "!f() { printf 'username=%s\\npassword=%s\\n' \"$KENNEL_GIT_USER\" \"$KENNEL_GIT_TOKEN\"; }; " \
    "f"

static void trim(struct buf *text)
{
    while (text->len > 0 && isspace((unsigned char)text->data[text->len - 1]))
        buf_truncate(text, text->len - 1);
    buf_consume(text, strspn(buf_str(text), " \t\n"));
}

/* Appends what the tool prints, trimmed. */
static int ask(const char *const *argv, struct buf *out, struct err *err)
{
    struct tool_call call = {argv, .first_silence_ms = SILENCE_MS, .silence_ms = SILENCE_MS};
    int status = tool_run(&call, err);
    trim(&call.output);
    trim(&call.errors);
    if (status > 0)
        err_set(err, ERR_INVALID_REQUEST, "%s failed: %s", argv[0], buf_str(&call.errors));
    buf_add_str(out, buf_str(&call.output));
    tool_release(&call);
    return status == 0 ? 0 : -1;
}

int git_revision(const char *clone, struct buf *out, struct err *err)
{
    const char *argv[] = {"git",       "-C",       clone,  "--git-dir=.git",
                          "rev-parse", "--verify", "HEAD", NULL};
    if (ask(argv, out, err) == 0)
        return 0;
    return fail_invalid(err, "the repository has no commit on its default branch" REMEDY
                             "name a branch");
}

int git_read(const char *clone, const char *const *arguments, struct buf *out, struct err *err)
{
    const char *argv[MAX_READ_ARGUMENTS] = {"git",         "-C",
                                            clone,         "--git-dir=.",
                                            "-c",          "core.quotePath=false",
                                            "-c",          "core.bigFileThreshold=1m",
                                            arguments[0],  "--diff-filter=M",
                                            "--no-renames"};
    size_t count = 0;
    while (argv[count])
        count++;
    while (*++arguments && count + 1 < MAX_READ_ARGUMENTS)
        argv[count++] = *arguments;
    return ask(argv, out, err);
}

/* ssh takes a key only with LF line ends, a last one too, and a mode of 0600. */
static int tidy_key(const char *path, struct err *err)
{
    struct buf key = {0};
    int rc = file_read_secret(path, MAX_SECRET_BYTES, &key, err);
    buf_add_char(&key, '\n');
    if (rc == 0)
        rc = file_publish(path, key.data, key.len, PUBLISH_SECRET, err);
    buf_release(&key);
    return rc;
}

int git_deploy_key(const char *folder, struct buf *out, struct err *err)
{
    char *path = xasprintf("%s/" SOURCE_DEPLOY_KEY, folder);
    const char *make[] = {"ssh-keygen", "-q",     "-t", "ed25519", "-N", "",
                          "-C",         "kennel", "-f", path,      NULL};
    const char *show[] = {"ssh-keygen", "-y", "-P", "", "-f", path, NULL};
    int rc = file_exists(path) ? tidy_key(path, err) : ask(make, out, err);
    if (rc == 0 && ask(show, out, err) < 0)
        rc = err->code != ERR_INVALID_REQUEST
                 ? -1
                 : fail_invalid(err,
                                "the deploy key is not a private key without a passphrase" REMEDY
                                "give another, or give none and Kennel makes one");
    /* ssh would offer the public half of an earlier key, were that left beside this one. */
    char *public_path = xasprintf("%s.pub", path);
    if (rc == 0)
        rc = file_publish(public_path, buf_str(out), out->len, PUBLISH_VOLATILE, err);
    free(public_path);
    free(path);
    return rc;
}

struct clone {
    const char *folder;
    const struct source_settings *settings;
    struct progress_file *report;
    char **environment;
    size_t n_environment;
    struct buf token, public_key;
};

/* Takes the entry. */
static void add_variable(struct clone *clone, char *entry)
{
    *ARRAY_PUSH(clone->environment, clone->n_environment) = entry;
}

static bool is_loopback(const char *host)
{
    size_t len = strcspn(host, ":/");
    return (len == strlen("localhost") && str_starts_with(host, "localhost")) ||
           (str_starts_with(host, "127.") && strspn(host, "0123456789.") == len);
}

/* The helper answers for the URL's own host alone, so a redirect cannot draw the token out. */
static int offer_token(struct clone *clone, const char *path, struct err *err)
{
    const char *url = clone->settings->location, *host = strstr(url, "://") + strlen("://");
    if (str_starts_with(url, "http://") && !is_loopback(host))
        return fail_invalid(err, "the token would cross the network in clear" REMEDY
                                 "use an https:// URL");
    if (file_read_secret(path, MAX_SECRET_BYTES, &clone->token, err) < 0)
        return -1;
    if (strchr(buf_str(&clone->token), '\n'))
        return fail_invalid(err, "the token has several lines" REMEDY "give the token alone");
    const char *user = clone->settings->username;
    int origin_len = (int)(host - url + strcspn(host, "/"));
    add_variable(clone, xstrdup("GIT_CONFIG_COUNT=1"));
    add_variable(clone, xasprintf("GIT_CONFIG_KEY_0=credential.%.*s.helper", origin_len, url));
    add_variable(clone, xstrdup("GIT_CONFIG_VALUE_0=" TOKEN_HELPER));
    add_variable(clone, xasprintf("KENNEL_GIT_USER=%s", user ? user : "oauth2"));
    add_variable(clone, xasprintf("KENNEL_GIT_TOKEN=%s", buf_str(&clone->token)));
    return 0;
}

static int prepare_http(struct clone *clone, struct err *err)
{
    char *path = xasprintf("%s/" SOURCE_TOKEN, clone->folder);
    int rc = file_exists(path) ? offer_token(clone, path, err) : 0;
    free(path);
    return rc;
}

/* ssh-keyscan puts the host's name first, and a .pub file does not. */
static int pin_host_key(const struct clone *clone, struct err *err)
{
    const char *key = clone->settings->host_key, *body = strstr(key, " AAAA");
    if (!body)
        return fail_invalid(err, "\"host_key\" is not a public key" REMEDY
                                 "give a line that ssh-keyscan "
                                 "prints, such as \"ssh-ed25519 AAAA...\"");
    const char *space = memrchr(key, ' ', body - key);
    char *line = xasprintf("source %s\n", space ? space + 1 : key);
    char *path = xasprintf("%s/" PINNED_HOST, clone->folder);
    int rc = file_publish(path, line, strlen(line), PUBLISH_VOLATILE, err);
    free(path);
    free(line);
    return rc;
}

static int prepare_ssh(struct clone *clone, struct err *err)
{
    bool is_pinned = clone->settings->host_key;
    add_variable(clone,
                 xstrdup(is_pinned ? SSH_COMMAND TRUST_PINNED_KEY : SSH_COMMAND TRUST_FIRST_KEY));
    if (is_pinned && pin_host_key(clone, err) < 0)
        return -1;
    return git_deploy_key(clone->folder, &clone->public_key, err);
}

/* Git redraws "Receiving objects:  42% (21/50), 1.50 MiB | 1.2 MiB/s". */
static int watch_progress(void *context, const char *errors, struct err *err)
{
    const struct clone *clone = context;
    const char *const label = "Receiving objects:", *last = NULL;
    for (const char *at = errors; (at = strstr(at, label)); at++)
        last = at + strlen(label);
    if (!last)
        return 0;
    scan_report_progress(clone->report, "fetching", strtod(last, NULL) / 100, "cloning");
    char size[32];
    int64_t bytes;
    struct err unparsed;
    if (sscanf(last, "%*[^)]), %31[^|] |", size) == 1 && str_ends_with(size, " ")) {
        size[strlen(size) - 1] = '\0';
        if (parse_size(size, &bytes, &unparsed) == 0 && bytes > GIT_MAX_CLONE_BYTES)
            return fail_as(err, ERR_TOO_LARGE,
                           "what is fetched of the repository is over %s" REMEDY
                           "add a part of it as a folder",
                           format_size(GIT_MAX_CLONE_BYTES).text);
    }
    return 0;
}

static int run_clone(struct clone *clone, int depth, const char *target, struct err *err)
{
    const struct source_settings *settings = clone->settings;
    char *branch =
        settings->branch ? xasprintf("--branch=%s", settings->branch) : xstrdup("--no-tags");
    bool is_local = *settings->location == '/';
    char depth_flag[32];
    snprintf(depth_flag, sizeof depth_flag, "--depth=%d", depth);
    const char *argv[] = {"git",
                          "-C",
                          clone->folder,
                          "clone",
                          depth_flag,
                          "--progress",
                          depth > 1 ? "--bare" : "--no-bare",
                          "--template=",
                          "--no-local",
                          is_local ? LOCAL_UPLOAD_PACK : "--single-branch",
                          branch,
                          "--",
                          settings->location,
                          target,
                          NULL};
    add_variable(clone, xasprintf("GIT_ALLOW_PROTOCOL=%s", is_local ? "file" : "https:http:ssh"));
    add_variable(clone, NULL);
    struct tool_call call = {
        argv,       (const char **)clone->environment, is_local ? SILENCE_MS : ANSWER_WITHIN_MS,
        SILENCE_MS, .watch = watch_progress,           .context = clone};
    int status = tool_run(&call, err);
    if (status > 0)
        git_explain_failure(buf_str(&call.errors), buf_str(&clone->token),
                            buf_str(&clone->public_key), err);
    else if (status < 0 && err->code == ERR_TIMEOUT)
        err_set(err, ERR_NETWORK, "%s" REMEDY "check the URL, the firewall and HTTPS_PROXY",
                err->message);
    tool_release(&call);
    free(branch);
    return status == 0 ? 0 : fail_within(err, "cannot clone %s", settings->location);
}

int git_clone(const char *folder, const struct source_settings *settings, int depth,
              const char *target, struct progress_file *report, struct err *err)
{
    struct clone clone = {folder, settings, .report = report};
    const char *url = settings->location;
    bool is_http = str_starts_with(url, "https://") || str_starts_with(url, "http://");
    bool is_local = *url == '/';
    if (!is_local && offline_check("fetch a git repository", "add a checkout by its path", err) < 0)
        return -1;
    scan_report_progress(report, "fetching", 0, "connecting");
    int rc = is_local ? 0 : is_http ? prepare_http(&clone, err) : prepare_ssh(&clone, err);
    if (rc == 0)
        rc = run_clone(&clone, depth, target, err);
    for (size_t i = 0; i < clone.n_environment; i++)
        free(clone.environment[i]);
    free(clone.environment);
    buf_release(&clone.token);
    buf_release(&clone.public_key);
    return rc;
}
