/* kennel finetune: activate, rollback, export and import. */
#include "cli/admin_api.h"
#include "cli/tuning_view.h"
#include "lib/common/file.h"

#include <stdio.h>
#include <strings.h>

#define MAX_ADAPTER_BYTES (4 * GIB)
#define MODEL_FLAG                                                                                 \
    {                                                                                              \
        .name = "--model", .value = "NAME", .help = "its base, where there are several"            \
    }

static int switch_adapter(const char *data_dir, struct admin_request request, struct err *err)
{
    struct json *reply = cli_ask(data_dir, request, err);
    if (!reply)
        return -1;
    const char *active = json_str(reply, "active", NULL);
    const char *editing = json_str(reply, "active_for_edits", NULL);
    printf("%s now answers with %s%s%s.\n", json_str(reply, "model", ""),
           active ? active : "no adapter", editing ? ", and predicts edits with " : "",
           editing ? editing : "");
    if (active || editing)
        puts(CLI_ADAPTER_WARNING);
    json_free(reply);
    return 0;
}

static struct json *fetch_adapters(const char *data_dir, struct err *err)
{
    return cli_ask(data_dir, (struct admin_request){"GET", .route = "/adapters"}, err);
}

/* --model, or else the model whose adapter was changed last. */
static int switch_model(const struct invocation *call, const char *suffix, struct err *err)
{
    struct json *registry = fetch_adapters(call->data_dir, err);
    if (!registry)
        return -1;
    const char *latest = NULL;
    int64_t latest_ms = -1;
    JSON_EACH (history, json_get(registry, "history")) {
        int64_t time_ms = json_int(json_first(history), "time_ms", -1);
        if (time_ms > latest_ms)
            latest = json_key(history);
        latest_ms = MAX(latest_ms, time_ms);
    }
    const char *model = flag_value(call, "--model") ? flag_value(call, "--model") : latest;
    struct admin_request request = {"POST", "/models", model, .suffix = suffix};
    int rc = model ? switch_adapter(call->data_dir, request, err)
                   : fail(err, "no adapter has been activated");
    json_free(registry);
    return rc;
}

static int activate(const struct invocation *call, struct err *err)
{
    if (strcasecmp(call->operands[0], "base") == 0)
        return switch_model(call, "/deactivate", err);
    struct admin_request request = {"POST", "/adapters", call->operands[0], .suffix = "/activate"};
    return switch_adapter(call->data_dir, request, err);
}

static int roll_back(const struct invocation *call, struct err *err)
{
    return switch_model(call, "/rollback", err);
}

static int copy_file(const char *from, const char *to, struct err *err)
{
    struct buf bytes = {0};
    int rc = file_read(from, MAX_ADAPTER_BYTES, &bytes, err);
    if (rc == 0)
        rc = file_publish(to, bytes.data, bytes.len, PUBLISH_DURABLE | PUBLISH_SECRET, err);
    buf_release(&bytes);
    return rc;
}

static int export_adapter(const struct invocation *call, struct err *err)
{
    const char *name = call->operands[0], *file = call->operands[1], *path = NULL;
    if (file_exists(file))
        return fail_invalid(err, "%s exists already" REMEDY "name a new file", file);
    struct json *registry = fetch_adapters(call->data_dir, err);
    if (!registry)
        return -1;
    JSON_EACH (adapter, json_get(registry, "adapters"))
        if (strcasecmp(json_str(adapter, "name", ""), name) == 0)
            path = json_str(adapter, "path", NULL);
    int rc = path ? copy_file(path, file, err)
                  : fail(err, "there is no adapter \"%.200s\"" REMEDY "see `kennel finetune list`",
                         name);
    if (rc == 0)
        printf("Wrote %s. It can repeat its sources, so guard it as you do them.\n", file);
    json_free(registry);
    return rc;
}

static void put_completion_model(struct json *body, const char *data_dir)
{
    struct err err;
    struct json *status = cli_status(data_dir, &err);
    JSON_EACH (model, json_get(status, "models"))
        JSON_EACH (role, json_get(model, "default_for"))
            if (str_eq(json_as_str(role, NULL), "completion"))
                json_set_str(body, "model", json_str(model, "name", ""));
    json_free(status);
}

static int import_adapter(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    char *path = path_absolute(call->operands[0]);
    const char *file = path_base_name(path), *dot = strrchr(file, '.');
    json_set_str(body, "path", path);
    json_set(body, "name", json_new_strn(file, dot ? (size_t)(dot - file) : strlen(file)));
    cli_put_text(body, "name", call, "--name");
    put_completion_model(body, call->data_dir);
    cli_put_text(body, "model", call, "--model");
    struct json *reply =
        cli_ask(call->data_dir, (struct admin_request){"POST", "/adapters", .body = body}, err);
    int rc = reply ? 0 : -1;
    if (reply)
        printf("Imported %s. `kennel finetune activate %s` makes it the default.\n",
               json_str(reply, "id", ""), json_str(reply, "name", ""));
    json_free(reply);
    json_free(body);
    free(path);
    return rc;
}

const struct command finetune_activate_command = {
    .name = "finetune activate",
    ONE_OPERAND("RUN"),
    .summary = "Answer for a model's plain name with this adapter, or with `base`",
    .flags = (const struct flag[]){MODEL_FLAG, {0}},
    .run = activate,
};

const struct command finetune_rollback_command = {
    .name = "finetune rollback",
    .summary = "Undo the last activation",
    .flags = (const struct flag[]){MODEL_FLAG, {0}},
    .run = roll_back,
};

const struct command finetune_export_command = {
    .name = "finetune export",
    .operands = "RUN FILE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Write an adapter as a GGUF file",
    .run = export_adapter,
};

const struct command finetune_import_command = {
    .name = "finetune import",
    ONE_OPERAND("FILE"),
    .summary = "Add a LoRA adapter from a GGUF file",
    .flags = (const struct flag[]){{.name = "--name", .value = "NAME", .help = "what to call it"},
                                   MODEL_FLAG,
                                   {0}},
    .run = import_adapter,
};
