/* `kennel bench`: replays typing into the user's own code, with more and more people at once. */
#include <curl/curl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/admin_api.h"
#include "cli/bench_typists.h"
#include "cli/table.h"
#include "lib/common/random.h"

#define MAX_TYPISTS 256
#define MAX_EPISODES 200
#define MAX_TARGETS 8
/* Few episodes are shorter, so that nobody runs out of them before --seconds are up. */
#define EPISODE_KEYS 60

struct bench {
    int64_t most_typists, fewest_typists, n_episodes, seed, key_delay_ms, latency_ms, seconds;
    struct bench_target targets[MAX_TARGETS];
    size_t n_targets;
    struct bench_script script;
    size_t n_typed; /* episodes: none is typed twice, since a server may remember it */
    struct json *report;
};

static int read_numbers(const struct invocation *call, struct bench *bench, struct err *err)
{
    /* A fixed default would have a second run answered from the first one's caches. */
    uint16_t drawn;
    random_fill(&drawn, sizeof(drawn));
    *bench = (struct bench){.most_typists = 1,
                            .fewest_typists = 1,
                            .n_episodes = 2,
                            .seed = drawn,
                            .key_delay_ms = 150,
                            .latency_ms = 500};
    if (flag_int(call, "--typists", 1, MAX_TYPISTS, &bench->most_typists, err) < 0 ||
        flag_int(call, "--from", 1, bench->most_typists, &bench->fewest_typists, err) < 0 ||
        flag_int(call, "--episodes", 1, MAX_EPISODES, &bench->n_episodes, err) < 0 ||
        flag_int(call, "--seed", 0, UINT32_MAX, &bench->seed, err) < 0 ||
        flag_int(call, "--seconds", 1, 600, &bench->seconds, err) < 0 ||
        flag_int(call, "--key-ms", 0, 10000, &bench->key_delay_ms, err) < 0)
        return -1;
    if (bench->seconds && !flag_value(call, "--episodes"))
        bench->n_episodes = MIN(
            1 + 1000 * bench->seconds / MAX(EPISODE_KEYS * bench->key_delay_ms, 1), MAX_EPISODES);
    return flag_int(call, "--latency-ms", 1, 600000, &bench->latency_ms, err);
}

static int find_own_server(const struct invocation *call, struct bench_target *target,
                           struct err *err)
{
    if (flag_value(call, "--url"))
        return bench_target_set_url(target, flag_value(call, "--url"), err);
    /* The address in the file is good only while its server answers. */
    if (cli_tell(call->data_dir, (struct admin_request){.method = "GET", .route = "/status"}, err) <
        0)
        return -1;
    char *path = xasprintf("%s/run/server.json", call->data_dir);
    struct json *address = json_parse_file(path, 64 * KIB, err);
    int rc = address ? bench_target_set_url(target, json_str(address, "local_url", ""), err) : -1;
    json_free(address);
    free(path);
    return rc;
}

static int add_peer(struct bench *bench, const char *text, struct err *err)
{
    if (bench->n_targets == MAX_TARGETS)
        return fail_invalid(err, "--against may be given %d times at most", MAX_TARGETS - 1);
    struct bench_target *peer = &bench->targets[bench->n_targets];
    /* A key for Kennel is never sent to another server. */
    *peer = (struct bench_target){.shape = bench->targets[0].shape,
                                  .key_variable = "KENNEL_PEER_API_KEY"};
    if (bench_target_parse(peer, text, err) < 0)
        return fail_within(err, "--against");
    if (!peer->label[0])
        STR_COPY(peer->label, strstr(peer->url, "//") + 2);
    for (size_t i = 0; i < bench->n_targets; i++)
        if (str_eq(bench->targets[i].label, peer->label))
            return fail_invalid(err, "two servers are called '%s'" REMEDY "write LABEL=SHAPE,URL",
                                peer->label);
    bench->n_targets++;
    return 0;
}

static int read_targets(const struct invocation *call, struct bench *bench, struct err *err)
{
    struct bench_target *own = &bench->targets[bench->n_targets++];
    *own = (struct bench_target){.label = "kennel", .key_variable = "KENNEL_API_KEY"};
    STR_COPY(own->model, flag_value(call, "--model"));
    const char *shape = flag_value(call, "--shape");
    if (shape && bench_shape_parse(shape, &own->shape, err) < 0)
        return -1;
    for (size_t i = 0; i < call->n_flags; i++)
        if (str_eq(call->flags[i].flag->name, "--against") &&
            add_peer(bench, call->flags[i].value, err) < 0)
            return -1;
    return find_own_server(call, own, err);
}

/* Doubles, but ends on the most. 0 follows that. */
static int64_t next_level(const struct bench *bench, int64_t n_typists)
{
    return n_typists == bench->most_typists ? 0 : MIN(2 * n_typists, bench->most_typists);
}

static size_t episodes_needed(const struct bench *bench)
{
    size_t count = 0;
    for (int64_t level = bench->fewest_typists; level > 0; level = next_level(bench, level))
        count += level * bench->n_episodes;
    return count;
}

/* Finds a wrong address or key at once, and keeps a model's loading out of the figures. */
static int warm_up(const struct bench_target *target, struct err *err)
{
    const struct bench_pause pause = {.above = "", .typed = "answer = 4", .truth = "2"};
    struct bench_editor *editor = bench_editor_new(target, 0);
    struct bench_sample sample;
    int rc = bench_editor_ask(editor, &pause, "\n", &sample, err);
    bench_editor_free(editor);
    return rc;
}

static struct json *report_of(const struct bench *bench, const struct bench_target *target)
{
    return json_edit(json_edit(bench->report, "servers"), target->label);
}

static void start_report(struct bench *bench)
{
    bench->report = json_new_object();
    json_set_int(bench->report, "seed", bench->seed);
    json_set_int(bench->report, "episodes", bench->n_episodes);
    json_set_int(bench->report, "seconds", bench->seconds);
    json_set_int(bench->report, "key_ms", bench->key_delay_ms);
    json_set_int(bench->report, "latency_ms", bench->latency_ms);
    struct json *servers = json_set_object(bench->report, "servers");
    for (size_t i = 0; i < bench->n_targets; i++) {
        struct json *server = json_set_object(servers, bench->targets[i].label);
        json_set_str(server, "url", bench->targets[i].url);
        json_set_str(server, "shape", bench_shape_name(bench->targets[i].shape));
        json_set_array(server, "runs");
    }
}

static void report_run(const struct bench *bench, const struct bench_target *target,
                       int64_t n_typists, const struct bench_samples *samples)
{
    struct json *server = report_of(bench, target), *runs = json_edit(server, "runs");
    struct json *run = json_push_object(runs);
    json_set_int(run, "typists", n_typists);
    bench_figures_set(run, samples);
    json_set_int(server, "typists_served", bench_typists_served(runs, bench->latency_ms));
}

/* The servers take each round in turn, so their ratio survives a noisy machine. A round is one
 * episode for everybody, or with --seconds all of them. */
static int measure_level(struct bench *bench, int64_t n_typists, struct err *err)
{
    struct bench_samples samples[MAX_TARGETS] = {0};
    int rc = 0;
    int64_t n_rounds = bench->seconds ? 1 : bench->n_episodes;
    for (int64_t number = 1; number <= n_rounds && rc == 0; number++) {
        fprintf(stderr, "%" PRId64 " typing, round %" PRId64 " of %" PRId64 "\n", n_typists, number,
                n_rounds);
        struct bench_round round = {.episodes = &bench->script.episodes[bench->n_typed],
                                    .n_typists = n_typists,
                                    .n_episodes = bench->n_episodes / n_rounds,
                                    .key_delay_ms = bench->key_delay_ms,
                                    .duration_ms = 1000 * bench->seconds};
        for (size_t i = 0; i < bench->n_targets && rc == 0; i++)
            rc = bench_typists_run(&bench->targets[i], round, &samples[i], err);
        bench->n_typed += round.n_typists * round.n_episodes;
    }
    for (size_t i = 0; i < bench->n_targets; i++) {
        if (rc == 0)
            report_run(bench, &bench->targets[i], n_typists, &samples[i]);
        free(samples[i].items);
    }
    return rc;
}

static void print_verdict(const struct bench *bench, const struct json *server)
{
    int64_t served = json_int(server, "typists_served", 0);
    int64_t shown = served > 0 ? served : bench->fewest_typists;
    const char *bound = served == 0 ? "too slow for" : "serves";
    printf("%s: %s %s%" PRId64 " %s, at a limit of %" PRId64 " ms for 95%% of later requests.\n",
           json_key(server), bound, served == bench->most_typists ? "at least " : "", shown,
           shown == 1 ? "person" : "people", bench->latency_ms);
}

static void add_row(struct table *table, const char *label, const struct json *run)
{
    static const char *const times[] = {"first_p50_ms", "later_mean_ms", "later_p50_ms",
                                        "later_p95_ms"};
    table_row(table);
    table_cell(table, "%s", label);
    table_cell(table, "%" PRId64, json_int(run, "typists", 0));
    table_cell(table, "%" PRId64, json_int(run, "requests", 0));
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        table_cell(table, "%.0f ms", json_number(run, times[i], 0));
    table_cell(table, "%.1f%%", json_number(run, "exact_percent", 0));
    table_cell(table, "%" PRId64, json_int(run, "skipped", 0));
}

static void print_for_people(const struct bench *bench)
{
    const struct json *servers = json_get(bench->report, "servers");
    struct table table = {0};
    table_heading(&table,
                  "SERVER\tTYPISTS\tREQUESTS\tFIRST P50\tLATER MEAN\tLATER P50\tLATER P95\tEXACT"
                  "\tSKIPPED");
    JSON_EACH (server, servers)
        JSON_EACH (run, json_get(server, "runs"))
            add_row(&table, json_key(server), run);
    table_print(&table);
    printf("\nA first request is at a new place in a file, and later ones follow the typing there "
           "(seed %" PRId64 ").\n",
           bench->seed);
    JSON_EACH (server, servers)
        print_verdict(bench, server);
}

static int measure(struct bench *bench, struct err *err)
{
    for (size_t i = 0; i < bench->n_targets; i++)
        if (warm_up(&bench->targets[i], err) < 0)
            return -1;
    start_report(bench);
    for (int64_t level = bench->fewest_typists; level > 0; level = next_level(bench, level))
        if (measure_level(bench, level, err) < 0)
            return -1;
    return 0;
}

static int run_bench(const struct invocation *call, struct err *err)
{
    struct bench bench;
    if (read_numbers(call, &bench, err) < 0 || read_targets(call, &bench, err) < 0)
        return -1;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    const char *folder = call->n_operands > 0 ? call->operands[0] : ".";
    int rc = bench_script_draw(folder, episodes_needed(&bench), bench.seed, &bench.script, err);
    if (rc == 0)
        rc = measure(&bench, err);
    if (rc == 0 && flag_value(call, "--json"))
        cli_print_json(bench.report);
    else if (rc == 0)
        print_for_people(&bench);
    json_free(bench.report);
    bench_script_release(&bench.script);
    curl_global_cleanup();
    return rc;
}

static const struct flag flags[] = {
    {.name = "--typists", .value = "N", .help = "the most people typing at once (1)"},
    {.name = "--from", .value = "N", .help = "the fewest, which is doubled up to the most (1)"},
    {.name = "--latency-ms", .value = "N", .help = "the wait that 95% of requests may have (500)"},
    {.name = "--against",
     .value = "URL",
     .help = "another server to compare, or LABEL=SHAPE,URL[,MODEL]; may be repeated"},
    {.name = "--url", .value = "URL", .help = "Kennel's address, if it is not the local one"},
    {.name = "--model", .value = "NAME", .help = "Kennel's model (its default for completion)"},
    {.name = "--shape", .value = "SHAPE", .help = "infill, raw, suffix or ollama (infill)"},
    {.name = "--episodes", .value = "N", .help = "places where each person types three lines (2)"},
    {.name = "--seconds", .value = "N", .help = "type for this long, moving from place to place"},
    {.name = "--key-ms", .value = "N", .help = "the time that a key takes to type (150)"},
    {.name = "--seed", .value = "N", .help = "chooses the places (drawn afresh)"},
    {.name = "--json", .help = "print the figures as JSON"},
    {0},
};

const struct command bench_command = {
    .name = "bench",
    .operands = "[FOLDER]",
    .max_operands = 1,
    .summary = "Replay typing into your own code, and say how many people can be served",
    .flags = flags,
    .run = run_bench,
};
