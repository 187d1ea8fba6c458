/* kennel login, on a developer's machine. The admin UI makes the key and words the settings, so
 * they are the Connect page's own. Those go to stdout alone, and the words around them to stderr.
 */
#include "cli/command.h"
#include "cli/login_file.h"
#include "lib/common/clock.h"
#include "lib/common/http_client.h"
#include "lib/common/offline.h"
#include "lib/common/server_client.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

#define POLL_EVERY_MS 1000
#define MAX_UNANSWERED 10
#define TIMEOUT_MS 20000L

/* Takes `body`. A proxy's word that the server is away counts as no answer. */
static struct json *ask(const char *server, struct json *body, struct err *err)
{
    char *url = xasprintf("%s/admin/api/terminal-logins", server);
    struct buf request = {0}, text = {0};
    json_print(&request, body);
    CURL *curl = http_client_prepare(NULL, url, (struct http_client_options){0});
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.data);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
    long status = http_client_perform(curl, MIB, &text, err);
    struct json *reply = status < 0 ? NULL : json_parse(buf_str(&text), text.len, err);
    const char *refusal = json_str(json_get(reply, "error"), "message", NULL);
    if (refusal)
        err_set(err, ERR_FORBIDDEN, "%s", refusal);
    else if (status >= 300 || (status >= 0 && !reply))
        err_set(err, ERR_NETWORK,
                "%s answered %ld, and not as Kennel does" REMEDY
                "give the address that its Connect page shows; a proxy must let this route through",
                url, status);
    if (refusal || status >= 300) {
        json_free(reply);
        reply = NULL;
    }
    curl_easy_cleanup(curl);
    buf_release(&text);
    buf_release(&request);
    json_free(body);
    free(url);
    return reply;
}

static struct json *one_member(const char *key, const char *text)
{
    struct json *body = json_new_object();
    json_set_str(body, key, text);
    return body;
}

/* With no display, xdg-open would start a browser in this terminal. */
static void open_browser(char *url)
{
    char *chosen = getenv("BROWSER"),
         *argv[] = {str_empty(chosen) ? "xdg-open" : chosen, url, NULL};
    if (str_empty(chosen) && str_empty(getenv("DISPLAY")) && str_empty(getenv("WAYLAND_DISPLAY")))
        return;
    posix_spawn_file_actions_t silence;
    posix_spawn_file_actions_init(&silence);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&silence, fd, "/dev/null", O_RDWR, 0);
    posix_spawnp(&(pid_t){0}, argv[0], &silence, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&silence);
}

/* The code is typed, and not part of the link: a link can be sent to a colleague, and other users
 * of this machine can read a browser's arguments. */
static void show_code(const char *server, const char *tool, const char *code)
{
    char *escaped = url_escape(tool), *url = xasprintf("%s/admin/#/terminal/%s", server, escaped);
    fprintf(stderr, "Open %s\nand enter the code %.4s-%s\n", url, code, code + strnlen(code, 4));
    open_browser(url);
    free(url);
    free(escaped);
}

static struct json *await_answer(const char *server, const char *secret, struct err *err)
{
    for (int n_unanswered = 0; n_unanswered < MAX_UNANSWERED;) {
        sleep_ms(POLL_EVERY_MS);
        struct json *answer = ask(server, one_member("secret", secret), err);
        if (json_get(answer, "key") || (!answer && err->code != ERR_NETWORK))
            return answer;
        n_unanswered = answer ? 0 : n_unanswered + 1;
        json_free(answer);
    }
    return NULL;
}

/* The key is shown this once, so settings that cannot be written are printed. */
static int deliver(const struct json *answer, bool to_file, struct err *err)
{
    const char *settings = json_str(answer, "settings", json_str(answer, "key", ""));
    const char *file = json_str(answer, "file", NULL);
    fprintf(stderr, "Logged in as %s.\n", json_str(answer, "person", ""));
    int rc = 0;
    if (to_file && !file)
        rc = fail(err, "these settings have no file of their own, so they are printed");
    else if (to_file && login_file_write(file, settings, err) < 0)
        rc = fail_within(err, "the settings are printed, and not written");
    bool is_written = to_file && rc == 0;
    JSON_EACH (note, json_get(answer, "notes"))
        if (!is_written || !strstr(json_as_str(note, ""), file))
            fprintf(stderr, "%s\n", json_as_str(note, ""));
    if (is_written)
        fprintf(stderr, "Done: %s now holds the settings.\n", file);
    else
        puts(settings);
    return rc;
}

static int log_in(const struct invocation *call, struct err *err)
{
    const char *typed = call->operands[0], *page = strstr(typed, "/admin/");
    if (!str_starts_with(typed, "http://") && !str_starts_with(typed, "https://"))
        return fail_invalid(err, "name the server with its scheme, like https://kennel.example");
    if (offline_check("log in", "make a key on the server's Connect page", err) < 0 ||
        http_client_check_trust(err) < 0)
        return -1;
    char *server =
        xstrndup(typed, page ? (size_t)(page - typed) : strlen(typed) - str_ends_with(typed, "/"));
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    struct json *answer = NULL, *begun = ask(server, one_member("host", host), err);
    if (begun) {
        show_code(server, call->n_operands > 1 ? call->operands[1] : "",
                  json_str(begun, "code", ""));
        answer = await_answer(server, json_str(begun, "secret", ""), err);
    }
    int rc = answer ? deliver(answer, flag_value(call, "--write"), err) : -1;
    json_free(answer);
    json_free(begun);
    free(server);
    return rc;
}

const struct command login_command = {
    .name = "login",
    .operands = "URL [TOOL]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Sign in to a server, and get an editor's or agent's settings",
    .flags =
        (const struct flag[]){{.name = "--write", .help = "put them in the tool's own file"}, {0}},
    .run = log_in,
};
