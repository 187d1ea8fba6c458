/* crowd SETTINGS.json: scripted hosts join a server, and editors keep streams open on it, each
 * asking again as soon as it is answered. Prints the figures of each round as JSON.
 *
 * The settings are "port", "web_pid", "join_token", "keys", "hosts", "streams", "tokens", "rounds"
 * and "round_ms". One more round comes first, and is not counted. */
#include "lib/common/clock.h"
#include "lib/common/json.h"
#include "lib/common/log.h"
#include "tests/crowd/host.h"
#include "tests/crowd/wire.h"

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#define PREFIX_LINES 24
#define SUFFIX_LINES 8
#define LINE "    total = total + weigh(item, scale)\\n"

struct editor {
    struct wire wire;
    const char *key;
    int number;
    int64_t asked_us;
};

static struct crowd_settings settings;
static struct editor *editors;
static struct {
    int64_t n_answered, n_wrong, waited_us, slowest_us;
} tally;

/* No two prompts are alike, so none is answered from an earlier suggestion. */
static void ask(struct editor *editor)
{
    static struct buf body;
    static int64_t serial;
    buf_truncate(&body, 0);
    buf_printf(&body, "{\"stream\":true,\"max_tokens\":64,\"temperature\":0,\"prompt\":\"# %d\\n",
               editor->number);
    for (int i = 0; i < PREFIX_LINES; i++)
        buf_add_str(&body, LINE);
    buf_printf(&body, "    x%lld = \",\"suffix\":\"\\n", (long long)++serial);
    for (int i = 0; i < SUFFIX_LINES; i++)
        buf_add_str(&body, LINE);
    buf_add_str(&body, "\"}");
    editor->asked_us = monotonic_us();
    wire_post(&editor->wire, "/v1/completions", editor->key, body.data);
}

static void on_answer(struct wire *wire, int status, const char *body,
                      __attribute__((unused)) size_t len)
{
    struct editor *editor = CONTAINER_OF(wire, struct editor, wire);
    int n_tokens = 0;
    for (const char *at = body; (at = strstr(at, CROWD_TOKEN_TEXT)); at++)
        n_tokens++;
    bool right = status == 200 && n_tokens == settings.n_tokens && strstr(body, "data: [DONE]");
    if (!right && tally.n_wrong++ == 0)
        log_error("a wrong answer, with status %d: %s", status, body);
    int64_t waited_us = monotonic_us() - editor->asked_us;
    tally.n_answered += right;
    tally.waited_us += waited_us;
    tally.slowest_us = MAX(tally.slowest_us, waited_us);
    ask(editor);
}

static void start_editors(const struct json *keys, int count)
{
    editors = xcalloc(count, sizeof *editors);
    const struct json *key = NULL;
    for (int i = 0; i < count; i++) {
        key = key && json_next(key) ? json_next(key) : json_first(keys);
        editors[i] = (struct editor){.key = json_as_str(key, ""), .number = i};
        wire_open(&editors[i].wire, settings.port, on_answer);
        ask(&editors[i]);
    }
}

/* Of all its threads; pid 0 is this process. */
static double cpu_us(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        die(1, "cannot read the CPU time of process %d", pid);
    return (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3;
}

static struct json *run_round(pid_t web_pid, int64_t round_ms)
{
    tally.n_answered = tally.waited_us = tally.slowest_us = 0;
    double web_us = cpu_us(web_pid), own_us = cpu_us(0);
    int64_t began_us = monotonic_us();
    while (monotonic_us() < began_us + 1000 * round_ms || tally.n_answered + tally.n_wrong == 0)
        wire_turn();
    double count = (double)MAX(tally.n_answered, 1);
    struct json *round = json_new_object();
    json_set_number(round, "per_second",
                    1e6 * (double)tally.n_answered / (double)(monotonic_us() - began_us));
    json_set_number(round, "web_cpu_us", (cpu_us(web_pid) - web_us) / count);
    json_set_number(round, "load_cpu_us", (cpu_us(0) - own_us) / count);
    json_set_number(round, "mean_ms", (double)tally.waited_us / 1000 / count);
    json_set_number(round, "slowest_ms", (double)tally.slowest_us / 1000);
    json_set_int(round, "wrong", tally.n_wrong);
    json_set_int(round, "hosts_used", crowd_hosts_used());
    return round;
}

static void allow_many_files(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
    struct err err = {.message = "usage: crowd SETTINGS.json"};
    struct json *given = argc == 2 ? json_parse_file(argv[1], 16 * MIB, &err) : NULL;
    if (!given)
        die(2, "%s", err.message);
    int n_hosts = (int)json_int(given, "hosts", 1), n_streams = (int)json_int(given, "streams", 1);
    settings = (struct crowd_settings){.port = (int)json_int(given, "port", 0),
                                       .capacity = n_streams / n_hosts + 2,
                                       .n_tokens = (int)json_int(given, "tokens", 1),
                                       .join_token = json_str(given, "join_token", "")};
    allow_many_files();
    for (int i = 0; i < n_hosts; i++)
        crowd_host_start(&settings, i);
    while (crowd_hosts_serving() < n_hosts)
        wire_turn();
    start_editors(json_get(given, "keys"), n_streams);

    struct buf text = {0};
    for (int64_t i = 0; i <= json_int(given, "rounds", 1); i++) {
        struct json *round =
            run_round((pid_t)json_int(given, "web_pid", 0), json_int(given, "round_ms", 1000));
        buf_truncate(&text, 0);
        json_print(&text, round);
        if (i > 0)
            puts(text.data);
        json_free(round);
    }
    buf_release(&text);
    json_free(given);
    return 0;
}
