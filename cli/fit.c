/* kennel model fit: the memory plan of a model on this host, with nothing loaded. */
#include "cli/admin_api.h"
#include "cli/table.h"
#include "cli/this_machine.h"
#include "lib/card/catalogue.h"
#include "lib/card/model_source.h"
#include "lib/common/units.h"
#include "lib/plan/plan.h"

#include <stdio.h>

/* What the command line asks, for any model. */
struct question {
    unsigned roles;
    int64_t context, min_context;
    bool gpus_named;
    struct plan_budget budget;
};

struct subject {
    char name[128];
    unsigned roles;
    bool estimated; /* from the catalogue, not from the file */
    struct model_shape shape;
};

struct answer {
    bool fits;
    struct err refusal;
    struct plan_budget budget;
    struct plan plan;
    int largest_context;
    struct plan_note notes[PLAN_MAX_NOTES];
    size_t n_notes;
};

static int name_gpus(const struct json *ids, const struct device_report *report, int64_t cap,
                     struct plan_budget *budget, struct err *err)
{
    bool named[MAX_GPUS] = {false};
    budget->n_gpus = 0;
    JSON_EACH (item, ids) {
        const char *id = json_as_str(item, "");
        const struct gpu_device *gpu = device_find_gpu(report, id);
        if (str_eq(id, CPU_DEVICE_ID) || (gpu && named[gpu - report->gpus]))
            continue;
        if (!gpu || !gpu->backend[0])
            return fail_invalid(
                err, "--gpus: there is no usable GPU %s" REMEDY "see `kennel doctor`", id);
        named[gpu - report->gpus] = true;
        STR_COPY(budget->gpus[budget->n_gpus].id, gpu->id);
        budget->gpus[budget->n_gpus++].bytes = cap ? MIN(gpu->free_bytes, cap) : gpu->free_bytes;
    }
    return 0;
}

static int read_question(const struct invocation *call, struct question *question, struct err *err)
{
    static struct device_report report;
    int64_t cap;
    if (flag_int(call, "--context", PLAN_MIN_CONTEXT, PLAN_MAX_CONTEXT, &question->context, err) ||
        flag_int(call, "--min-context", PLAN_MIN_CONTEXT,
                 question->context ? question->context : PLAN_MAX_CONTEXT, &question->min_context,
                 err) ||
        cli_memory_cap(call, &cap, err) < 0 || cli_device_report(&report, err) < 0)
        return -1;
    question->budget = plan_budget_from_report(&report, cap);
    question->gpus_named = flag_value(call, "--gpus");

    struct json *lists = json_new_object();
    cli_put_list(lists, "roles", call, "--role");
    cli_put_list(lists, "gpus", call, "--gpus");
    const struct json *roles = json_get(lists, "roles");
    int rc = roles ? roles_from_json(roles, &question->roles, err) : 0;
    if (rc == 0 && question->gpus_named)
        rc = name_gpus(json_get(lists, "gpus"), &report, cap, &question->budget, err);
    json_free(lists);
    return rc;
}

static struct subject subject_of_entry(const struct catalogue_entry *entry)
{
    struct subject subject = {.roles = entry->roles, .estimated = true, .shape = entry->shape};
    STR_COPY(subject.name, entry->name);
    return subject;
}

static bool read_card(const char *data_dir, const char *name, struct subject *subject)
{
    static struct card card;
    struct err ignored;
    if (model_name_check(name, &ignored) < 0 || card_read(data_dir, name, &card, &ignored) < 0)
        return false;
    *subject = (struct subject){.roles = card.roles, .shape = card.shape};
    STR_COPY(subject->name, name);
    return true;
}

static int measure(const char *path, struct subject *subject, struct err *err)
{
    struct json *json =
        cli_run_for_json((const char *[]){"kennel-models", "shape", path, NULL}, err);
    int rc = json ? model_shape_from_json(json, &subject->shape, err) : -1;
    subject->roles = subject->shape.is_encoder ? ROLE_BIT(ROLE_EMBEDDING)
                                               : ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
    if (rc == 0 && json_get(json, "roles"))
        rc = roles_from_json(json_get(json, "roles"), &subject->roles, err);
    json_free(json);
    return rc;
}

static int find_subject(const char *data_dir, const char *text, struct subject *subject,
                        struct err *err)
{
    static struct model_source source;
    if (read_card(data_dir, text, subject))
        return 0;
    if (model_source_parse(text, &source, err) < 0)
        return -1;
    STR_COPY(subject->name, source.name);
    if (source.kind != SOURCE_HUB)
        return measure(text, subject, err);
    if (read_card(data_dir, source.name, subject))
        return 0;
    if (!source.entry)
        return fail_as(
            err, ERR_MODEL_NOT_FOUND,
            "%s is not in the catalogue, so its size is unknown until it is on disk" REMEDY
            "run `kennel model pull %s` first",
            text, text);
    *subject = subject_of_entry(source.entry);
    return 0;
}

static struct answer work_out(const struct subject *subject, const struct question *question)
{
    const struct model_shape *shape = &subject->shape;
    unsigned roles = question->roles ? question->roles : subject->roles;
    struct plan_goal goal = {
        .completion = roles & TYPING_ROLES,
        .chat = roles & ROLE_BIT(ROLE_CHAT),
        .embedding = roles & ROLE_BIT(ROLE_EMBEDDING),
        .context = (int)question->context,
        .min_context = (int)question->min_context,
    };
    struct answer answer = {.budget = question->budget};
    if (!question->gpus_named)
        answer.budget = plan_choose_gpus(shape, &goal, &question->budget);
    answer.fits = plan_fit(shape, &goal, &answer.budget, &answer.plan, &answer.refusal) == 0;
    answer.largest_context = plan_largest_context(shape, &goal, &question->budget);
    struct load_settings wanted = plan_wanted(shape, &goal, &answer.budget);
    if (answer.fits)
        answer.n_notes = plan_compare(shape, &wanted, &answer.plan.settings, answer.notes);
    return answer;
}

static struct json *answer_to_json(const struct subject *subject, const struct answer *answer)
{
    struct json *json = plan_to_json(&answer->plan, &answer->budget);
    json_set_str(json, "name", subject->name);
    json_set_bool(json, "fits", answer->fits);
    json_set_bool(json, "estimated", subject->estimated);
    json_set_int(json, "largest_context", answer->largest_context);
    json_set_int(json, "missing_bytes", plan_shortfall(&answer->plan, &answer->budget));
    json_set_str(json, "error", answer->fits ? NULL : answer->refusal.message);
    struct json *notes = json_set_array(json, "notes");
    for (size_t i = 0; i < answer->n_notes; i++)
        json_push(notes, json_new_str(answer->notes[i].text));
    return json;
}

/* Devices go down and their parts across, with the free bytes last. */
static void print_devices(const struct json *devices)
{
    static const char *const keys[] = {"weights_bytes", "kv_cache_bytes",   "compute_bytes",
                                       "logits_bytes",  "host_cache_bytes", "process_bytes",
                                       "total_bytes",   "free_bytes"};
    struct table table = {0};
    table_heading(&table,
                  "DEVICE\tWEIGHTS\tKV CACHE\tCOMPUTE\tLOGITS\tHOST CACHE\tPROCESS\tTOTAL\tFREE");
    JSON_EACH (device, devices) {
        table_row(&table);
        table_cell(&table, "%s", json_str(device, "id", ""));
        for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
            int64_t bytes = json_int(device, keys[i], 0);
            table_cell(&table, "%s", bytes ? format_size(bytes).text : "");
        }
    }
    table_print(&table);
}

static void print_answer(const struct subject *subject, const struct answer *answer,
                         const struct json *json)
{
    const struct load_settings *settings = &answer->plan.settings;
    printf("%s %s.\n\n", subject->name, answer->fits ? "fits" : "does not fit");
    print_devices(json_get(json, "devices"));
    printf("\nContext %d, %d at once, micro-batch %d", settings->context, settings->parallel,
           settings->micro_batch);
    if (!subject->shape.is_encoder)
        printf(", KV cache of %d tokens in %s", settings->cache_tokens,
               kv_type_name(settings->kv_type));
    puts(".");
    for (size_t i = 0; i < answer->n_notes; i++)
        printf("- %s\n", answer->notes[i].text);
    if (answer->largest_context)
        printf("The largest context that fits is %d; the model was trained for %d.\n",
               answer->largest_context, subject->shape.trained_context);
    if (subject->estimated)
        puts("These figures come from the catalogue, and are measured once the model is on disk.");
}

static int fit_one(const struct invocation *call, const struct question *question, struct err *err)
{
    struct subject subject = {0};
    char *source = cli_model_source(call->operands[0]);
    int rc = find_subject(call->data_dir, source, &subject, err);
    free(source);
    if (rc < 0)
        return -1;
    struct answer answer = work_out(&subject, question);
    struct json *json = answer_to_json(&subject, &answer);
    if (flag_value(call, "--json"))
        cli_print_json(json);
    else
        print_answer(&subject, &answer, json);
    json_free(json);
    fflush(stdout);
    *err = answer.refusal;
    return answer.fits ? 0 : -1;
}

static void add_summary(struct table *table, const struct subject *subject,
                        const struct answer *answer)
{
    const struct plan *plan = &answer->plan;
    table_row(table);
    table_cell(table, "%s", subject->name);
    if (!answer->fits) {
        table_cell(table, "needs %s more", format_size(plan_shortfall(plan, &answer->budget)).text);
        return;
    }
    table_cell(table, "%s", answer->n_notes ? "with lower settings" : "yes");
    table_cell(table, "%d", plan->settings.context);
    table_cell(table, "%s", format_size(plan->host.total).text);
    table_cell(table, "%s", plan->gpu_bytes ? format_size(plan->gpu_bytes).text : "");
}

static void fit_catalogue(const struct invocation *call, const struct question *question)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    struct json *list = json_new_array();
    struct table table = {0};
    bool as_json = flag_value(call, "--json");
    if (!as_json)
        table_heading(&table, "MODEL\tFITS\tCONTEXT\tHOST\tGPUS");
    for (size_t i = 0; i < count; i++) {
        struct subject subject = subject_of_entry(&entries[i]);
        struct answer answer = work_out(&subject, question);
        if (as_json)
            json_push(list, answer_to_json(&subject, &answer));
        else
            add_summary(&table, &subject, &answer);
    }
    if (as_json)
        cli_print_json(list);
    else
        table_print(&table);
    json_free(list);
}

static int fit(const struct invocation *call, struct err *err)
{
    struct question question = {0};
    if (read_question(call, &question, err) < 0)
        return -1;
    if (call->n_operands)
        return fit_one(call, &question, err);
    fit_catalogue(call, &question);
    return 0;
}

static const struct flag flags[] = {
    {.name = "--role", .value = "ROLE...", .help = "what it would serve; all it can fill"},
    {.name = "--context", .value = "N", .help = "the context to plan for"},
    {.name = "--min-context", .value = "N", .help = "the smallest context to settle for"},
    {.name = "--gpus", .value = "GPU...", .help = "indices or UUIDs to split it over, or cpu"},
    MEMORY_FLAG,
    JSON_FLAG,
    {0},
};

const struct command model_fit_command = {
    .name = "model fit",
    .operands = "[NAME_OR_PATH]",
    .max_operands = 1,
    .summary = "Show a model's memory plan, or what of the catalogue fits",
    .flags = flags,
    .run = fit,
};
