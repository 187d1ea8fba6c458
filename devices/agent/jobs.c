#include "devices/agent/jobs.h"

#include "devices/agent/store.h"
#include "lib/card/engine.h"
#include "lib/common/children.h"
#include "lib/common/job_template.h"
#include "lib/plan/worker_job.h"
#include "lib/worker/status.h"

#include <stdio.h>

#define JOB_PREFIX "kennel-infer-"
#define MAX_REPLICAS 64

/* An assignment that has been checked. */
struct order {
    struct bundle bundle;
    const char *tag;
    struct load_settings settings;
    bool on_vllm, fp8;
    unsigned roles;
};

static int read_order(const struct json *entry, struct order *order, struct err *err)
{
    *order = (struct order){.tag = json_str(entry, "tag", NULL)};
    if (!join_id_is_valid(order->tag))
        return fail_invalid(err, "an assignment needs a tag");
    if (bundle_parse(bundle_kind_name(BUNDLE_MODEL), json_str(entry, "model", NULL),
                     json_str(entry, "version", NULL), &order->bundle, err) < 0)
        return -1;
    const struct json *vllm = json_get(entry, "vllm");
    order->on_vllm = json_type(vllm) == JSON_OBJECT;
    order->fp8 = json_bool(vllm, "fp8", false);
    if (roles_from_json(json_get(vllm, "roles"), &order->roles, err) < 0)
        return -1;
    return load_settings_from_json(json_get(entry, "settings"), &order->settings, err);
}

/* A model's job file, or its status: in "jobs.d" as "cfg", or in "run/jobs" as "json". */
static struct json *read_about(const char *data_dir, const char *folder, const char *model,
                               const char *extension)
{
    char *name = xasprintf("%s/" JOB_PREFIX "%s.%s", folder, model, extension);
    struct json *json = join_file_read(data_dir, name);
    free(name);
    return json;
}

static int check_gpus(const struct device_report *report, const struct load_settings *settings,
                      struct err *err)
{
    for (int g = 0; g < settings->n_gpus; g++)
        if (!device_find_gpu(report, settings->gpus[g]))
            return fail_invalid(err, "this host has no GPU %s", settings->gpus[g]);
    return 0;
}

static struct json *make_job(const char *data_dir, const struct order *order, struct err *err)
{
    static struct device_report report;
    if (order->settings.n_gpus > 0 && (device_report_read(data_dir, &report, err) < 0 ||
                                       check_gpus(&report, &order->settings, err) < 0))
        return NULL;
    char *alias = xasprintf(REPLICA_JOB_PREFIX "%s", order->tag);
    struct json *arguments = worker_job_arguments(order->bundle.name, alias, &order->settings);
    struct json *keys = worker_job_gpu_keys(&report, &order->settings);
    if (order->on_vllm) {
        struct json *options = json_new_object();
        json_set_str(options, "engine", engine_name(ENGINE_VLLM));
        json_set(options, "roles", roles_to_json(order->roles));
        json_set_bool(options, "fp8", order->fp8);
        worker_job_add_options(arguments, options);
    }
    struct json *job =
        job_template_fill(data_dir, order->on_vllm ? "upstream" : "infer", arguments, keys, err);
    if (job)
        json_set_str(job, "tag", order->tag);
    json_free(keys);
    json_free(arguments);
    free(alias);
    return job;
}

static int write_job(const char *data_dir, const struct order *order, const struct json *copies,
                     struct err *err)
{
    struct json *present = read_about(data_dir, "jobs.d", order->bundle.name, "cfg");
    bool is_written = str_eq(json_str(present, "tag", NULL), order->tag);
    json_free(present);
    const struct json *copy = json_get(bundle_find(copies, &order->bundle), "status");
    if (is_written || !str_eq(json_str(copy, "phase", NULL), phase_name(PHASE_IDLE)))
        return 0;
    char *name = xasprintf(JOB_PREFIX "%s", order->bundle.name);
    struct json *job = make_job(data_dir, order, err);
    int rc = job ? job_file_write(data_dir, name, job, err) : -1;
    json_free(job);
    free(name);
    return rc;
}

static struct json *obey(const char *data_dir, const struct json *entry, const struct json *copies)
{
    struct order order;
    struct err err;
    struct json *account = json_copy(entry);
    if (read_order(entry, &order, &err) < 0) {
        err_prefix(&err, "the host refuses the assignment");
        json_set_str(account, "error", err.message);
        json_remove(account, "job");
        return account;
    }
    json_set_str(account, "error",
                 write_job(data_dir, &order, copies, &err) < 0 ? err.message : NULL);
    json_set(account, "job", read_about(data_dir, "run/jobs", order.bundle.name, "json"));
    return account;
}

static bool lists(const struct json *replicas, const char *model)
{
    JSON_EACH (entry, replicas)
        if (str_eq(json_str(entry, "model", NULL), model))
            return true;
    return false;
}

/* The models that have a file in the folder and are not among `replicas`; the caller frees them. */
static struct json *others_in(const char *data_dir, const char *folder, const char *suffix,
                              const struct json *replicas)
{
    struct json *files = store_list(data_dir, folder), *models = json_new_array();
    JSON_EACH (entry, files) {
        const char *file = json_as_str(entry, "");
        if (!str_starts_with(file, JOB_PREFIX) || !str_ends_with(file, suffix))
            continue;
        file += strlen(JOB_PREFIX);
        char *model = xstrndup(file, strlen(file) - strlen(suffix));
        if (!lists(replicas, model))
            json_push(models, json_new_str(model));
        free(model);
    }
    json_free(files);
    return models;
}

static void remove_others(const char *data_dir, struct json *replicas)
{
    struct json *written = others_in(data_dir, "jobs.d", ".cfg", replicas);
    JSON_EACH (model, written) {
        char *name = xasprintf(JOB_PREFIX "%s", json_as_str(model, ""));
        job_file_remove(data_dir, name);
        free(name);
    }
    struct json *ending = others_in(data_dir, "run/jobs", ".json", replicas);
    JSON_EACH (model, ending) {
        struct json *account = json_push_object(replicas);
        json_set(account, "model", json_copy(model));
        json_set(account, "job", read_about(data_dir, "run/jobs", json_as_str(model, ""), "json"));
    }
    json_free(ending);
    json_free(written);
}

struct json *jobs_reconcile(const char *data_dir, const struct json *assigned,
                            const struct json *copies)
{
    struct json *replicas = json_new_array();
    size_t count = 0;
    JSON_EACH (entry, assigned) {
        const char *model = json_str(entry, "model", NULL);
        if (model && !lists(replicas, model) && count++ < MAX_REPLICAS)
            json_push(replicas, obey(data_dir, entry, copies));
    }
    remove_others(data_dir, replicas);
    return replicas;
}

bool jobs_have_settled(const struct json *replicas)
{
    JSON_EACH (entry, replicas) {
        const struct json *job = json_get(entry, "job");
        bool is_assigned = str_eq(json_str(job, "tag", ""), json_str(entry, "tag", NULL));
        if (!json_get(entry, "error") &&
            !(is_assigned && json_bool(job, "ready", false) && json_int(job, "pid", 0)))
            return false;
    }
    return true;
}

int64_t jobs_own_bytes(const struct json *replicas)
{
    int64_t bytes = 0;
    JSON_EACH (entry, replicas)
        bytes += process_anonymous_bytes((int)json_int(json_get(entry, "job"), "pid", 0));
    return bytes;
}
