#include "tests/crowd/host.h"

#include "lib/common/json.h"
#include "lib/common/list.h"
#include "lib/common/log.h"
#include "lib/common/random.h"
#include "lib/join/join.h"
#include "lib/worker/protocol.h"
#include "tests/crowd/wire.h"

#define DEVICES                                                                                    \
    "{\"version\":1,\"time_ms\":1,\"devices\":[{\"kind\":\"cpu\",\"id\":\"cpu\",\"name\":"         \
    "\"scripted\",\"cores\":8,\"total_bytes\":68719476736,\"free_bytes\":68719476736}]}"

struct lease {
    long id, attempt;
    int n_tokens; /* sent so far */
};

struct scripted_host {
    struct link link;
    const struct crowd_settings *settings;
    int number;
    char id[JOIN_ID_SIZE];
    struct wire agent, polls, uploads;
    long agent_seq, ack, upload_seq;

    char *model, *job; /* NULL until it has a worker */
    char server[64];
    struct lease *leases;
    size_t n_leases;
    bool uploading;
};

static struct list hosts;
static int n_serving, n_used;

int crowd_hosts_serving(void)
{
    return n_serving;
}

int crowd_hosts_used(void)
{
    return n_used;
}

static void check_status(int status, const char *body)
{
    if (status != 200)
        die(1, "the server answered a host with %d: %s", status, body);
}

static struct buf *begin_message(const struct scripted_host *host)
{
    static struct buf out;
    buf_truncate(&out, 0);
    buf_printf(&out,
               "{\"version\":1,\"model\":\"%s\",\"job\":\"%s\",\"incarnation\":\"%s\",\"pid\":1,"
               "\"server\":\"%s\",",
               host->model, host->job, host->id, host->server);
    return &out;
}

static void add_result(struct buf *out, const struct lease *lease, const char *result)
{
    buf_printf(out, "{\"id\":%ld,\"attempt\":%ld,\"result\":{\"type\":%s}},", lease->id,
               lease->attempt, result);
}

static void upload(struct scripted_host *host)
{
    if (host->uploading || host->n_leases == 0)
        return;
    struct buf *out = begin_message(host);
    buf_printf(out, "\"seq\":%ld,\"results\":[", ++host->upload_seq);
    size_t n_kept = 0;
    for (struct lease *lease = host->leases; lease < host->leases + host->n_leases; lease++) {
        if (lease->n_tokens == 0)
            add_result(out, lease, "\"accepted\",\"usage\":{\"prompt_tokens\":300}");
        add_result(out, lease, "\"text\",\"index\":0,\"text\":\"" CROWD_TOKEN_TEXT "\"");
        if (++lease->n_tokens < host->settings->n_tokens) {
            host->leases[n_kept++] = *lease;
            continue;
        }
        add_result(out, lease, "\"finish\",\"index\":0,\"reason\":\"end\"");
        add_result(out, lease,
                   "\"done\",\"usage\":{\"prompt_tokens\":300,\"completion_tokens\":4}");
    }
    host->n_leases = n_kept;
    buf_truncate(out, out->len - 1);
    buf_add_str(out, "]}");
    host->uploading = true;
    wire_post(&host->uploads, WORKER_UPLOAD_PATH, host->settings->join_token, out->data);
}

static void on_uploaded(struct wire *wire, int status, const char *body,
                        __attribute__((unused)) size_t len)
{
    struct scripted_host *host = CONTAINER_OF(wire, struct scripted_host, uploads);
    check_status(status, body);
    host->uploading = false;
    upload(host);
}

static void poll_for_work(struct scripted_host *host)
{
    struct buf *out = begin_message(host);
    buf_printf(out,
               "\"ack\":%ld,\"capacity\":%d,\"status\":{\"phase\":\"serving\",\"progress\":1}}",
               host->ack, host->settings->capacity);
    wire_post(&host->polls, WORKER_POLL_PATH, host->settings->join_token, out->data);
}

/* What follows the next `key` in the text, or NULL. Inside a JSON string its quotes would be
 * escaped, so a prompt cannot hold one. */
static const char *after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : NULL;
}

static void on_batch(struct wire *wire, int status, const char *body,
                     __attribute__((unused)) size_t len)
{
    struct scripted_host *host = CONTAINER_OF(wire, struct scripted_host, polls);
    check_status(status, body);
    if (!host->server[0]) {
        const char *server = after(body, "\"server\":\"");
        str_copy(host->server, MIN(sizeof host->server, strcspn(server, "\"") + 1), server);
        n_serving++;
    }
    const char *seq = after(body, "\"seq\":");
    n_used += seq && !host->ack;
    host->ack = seq ? strtol(seq, NULL, 10) : host->ack;
    for (const char *at = body; (at = after(at, "{\"id\":"));)
        *ARRAY_PUSH(host->leases, host->n_leases) = (struct lease){
            .id = strtol(at, NULL, 10), .attempt = strtol(after(at, "\"attempt\":"), NULL, 10)};
    poll_for_work(host);
    upload(host);
}

static void start_worker(struct scripted_host *host, const struct json *replica)
{
    host->model = xstrdup(json_str(replica, "model", ""));
    host->job = xasprintf(REPLICA_JOB_PREFIX "%s", json_str(replica, "tag", ""));
    wire_open(&host->polls, host->settings->port, on_batch);
    wire_open(&host->uploads, host->settings->port, on_uploaded);
    poll_for_work(host);
}

static void poll_as_agent(struct scripted_host *host, const struct json *assignments)
{
    struct json *poll = json_new_object(), *bundles = json_set_array(poll, "bundles");
    char *name = xasprintf("scripted-%d", host->number);
    json_set_int(poll, "version", JOIN_PROTOCOL_VERSION);
    json_set_str(poll, "name", name);
    json_set_str(poll, "instance", host->id);
    json_set_str(poll, "incarnation", host->id);
    json_set_int(poll, "seq", ++host->agent_seq);
    json_set_int(poll, "wait_ms", WORKER_POLL_MS);
    json_set_str(poll, "seen", json_str(assignments, "revision", ""));
    json_set(poll, "devices", json_new_printed(DEVICES));
    if (assignments)
        json_set(poll, "replicas", json_copy(json_get(assignments, "replicas")));
    JSON_EACH (bundle, json_get(assignments, "bundles"))
        json_set_str(json_set_object(json_push(bundles, json_copy(bundle)), "status"), "phase",
                     "idle");
    struct buf text = {0};
    json_print(&text, poll);
    wire_post(&host->agent, JOIN_POLL_PATH, host->settings->join_token, text.data);
    buf_release(&text);
    json_free(poll);
    free(name);
}

static void on_assignments(struct wire *wire, int status, const char *body, size_t len)
{
    struct scripted_host *host = CONTAINER_OF(wire, struct scripted_host, agent);
    struct err err;
    check_status(status, body);
    struct json *assignments = json_parse(body, len, &err);
    const struct json *replica = json_first(json_get(assignments, "replicas"));
    poll_as_agent(host, assignments);
    if (replica && !host->job)
        start_worker(host, replica);
    json_free(assignments);
}

void crowd_host_start(const struct crowd_settings *settings, int number)
{
    struct scripted_host *host = xcalloc(1, sizeof *host);
    host->settings = settings;
    host->number = number;
    random_hex(host->id, sizeof host->id);
    list_append(&hosts, &host->link);
    wire_open(&host->agent, settings->port, on_assignments);
    poll_as_agent(host, NULL);
}
