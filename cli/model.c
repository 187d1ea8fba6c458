/* kennel model: add, set, remove, retry, unload, list and pull. */
#include "cli/admin_api.h"
#include "cli/command.h"
#include "cli/model_view.h"
#include "lib/card/model_source.h"
#include "lib/common/file.h"

#include <stdio.h>
#include <sys/stat.h>

#define WAIT_FLAG                                                                                  \
    {                                                                                              \
        .name = "--wait", .help = "show its progress until it is ready, or has failed"             \
    }
#define NAME_FLAG                                                                                  \
    {                                                                                              \
        .name = "--name", .value = "NAME", .help = "what to call it"                               \
    }

/* `model set` takes all but the first. */
static const struct flag add_flags[] = {
    NAME_FLAG,
    {.name = "--role",
     .value = "ROLE...",
     .help = "completion, chat or embedding; all it can fill"},
    {.name = "--context", .value = "N", .help = "the most tokens of one request"},
    {.name = "--min-context", .value = "N", .help = "never step down to a smaller context"},
    {.name = "--gpus", .value = "GPU...", .help = "indices or UUIDs, like 0,1; or cpu"},
    {.name = "--pin", .help = "never evict it"},
    {.name = "--unpin", .help = "let it be evicted when it is idle"},
    {.name = "--idle-timeout", .value = "TIME", .help = "unload it when unused for this long"},
    {.name = "--busy-timeout", .value = "TIME", .help = "the longest that one request may run"},
    {.name = "--engine", .value = "ENGINE", .help = "kennel, llama-server, vllm or auto"},
    {.name = "--fp8", .help = "have vLLM hold the weights in 8 bits"},
    {.name = "--no-fp8", .help = "have it hold them as they are stored, as at first"},
    {.name = "--upstream-model", .value = "MODEL", .help = "what an endpoint calls the model"},
    {.name = "--api-key-file", .value = "FILE", .help = "holds an endpoint's key; - is stdin"},
    {.name = "--fim-family", .value = "FAMILY", .help = "an endpoint's FIM markers, like qwen"},
    {.name = "--parallel", .value = "N", .help = "the most requests to send an endpoint at once"},
    {.name = "--allow-sources", .help = "let an endpoint be sent the code of sources"},
    {.name = "--deny-sources", .help = "send an endpoint no code of sources, as at first"},
    WAIT_FLAG,
    {0},
};

static int put_switch(struct json *body, const char *key, const struct invocation *call,
                      const char *on, const char *off, struct err *err)
{
    if (flag_value(call, on) && flag_value(call, off))
        return fail_invalid(err, "give %s or %s, not both", on, off);
    if (flag_value(call, on) || flag_value(call, off))
        json_set_bool(body, key, flag_value(call, on));
    return 0;
}

static int put_settings(struct json *body, const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {
        {"--context", "context", false},
        {"--min-context", "min_context", false},
        {"--idle-timeout", "idle_timeout_ms", true},
        {"--busy-timeout", "busy_timeout_ms", true},
        {"--parallel", "parallel", false},
        {0},
    };
    if (put_switch(body, "pinned", call, "--pin", "--unpin", err) < 0 ||
        put_switch(body, "fp8", call, "--fp8", "--no-fp8", err) < 0 ||
        put_switch(body, "allow_sources", call, "--allow-sources", "--deny-sources", err) < 0)
        return -1;
    cli_put_list(body, "roles", call, "--role");
    cli_put_list(body, "gpus", call, "--gpus");
    cli_put_text(body, "engine", call, "--engine");
    cli_put_text(body, "upstream_model", call, "--upstream-model");
    cli_put_text(body, "fim_family", call, "--fim-family");
    if (cli_put_secret(body, "api_key", flag_value(call, "--api-key-file"), err) < 0)
        return -1;
    return cli_put_numbers(body, call, numbers, err);
}

/* Sends the request, says what was done to which model, and honours --wait. */
static int change(const struct invocation *call, struct admin_request request, const char *done,
                  struct err *err)
{
    request.route = "/models";
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    const char *name = json_str(reply, "name", call->operands[0]);
    printf("%s %s.\n", done, name);
    int rc = flag_value(call, "--wait") ? cli_wait_for_model(call->data_dir, name, err) : 0;
    json_free(reply);
    return rc;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The same for the model that the operand names. A name wins over a path, however that is spelled.
 */
static int change_named(const struct invocation *call, struct admin_request request,
                        const char *done, struct err *err)
{
    const char *typed = request.name = call->operands[0];
    struct admin_request look = {.method = "GET", .route = "/status"};
    struct json *status = file_exists(typed) ? cli_ask(call->data_dir, look, err) : NULL;
    JSON_EACH (model, json_get(status, "models")) {
        const char *name = json_str(model, "name", "");
        if (str_eq(name, typed) || is_same_file(json_str(model, "source", ""), typed))
            request.name = name;
        if (str_eq(name, typed))
            break;
    }
    int rc = change(call, request, done, err);
    json_free(status);
    return rc;
}

static int add_model(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    char *source = cli_model_source(call->operands[0]);
    json_set_str(body, "source", source);
    if (flag_value(call, "--name"))
        json_set_str(body, "name", flag_value(call, "--name"));
    int rc = put_settings(body, call, err);
    if (rc == 0)
        rc = change(call, (struct admin_request){.method = "POST", .body = body}, "Added", err);
    if (rc == 0 && !flag_value(call, "--wait"))
        puts("`kennel status` shows its progress.");
    free(source);
    json_free(body);
    return rc;
}

static int set_model(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    struct admin_request request = {.method = "PATCH", .body = body};
    int rc = put_settings(body, call, err);
    if (rc == 0 && !json_first(body))
        rc = fail_invalid(err, "name a setting to change" REMEDY "see `kennel model set --help`");
    if (rc == 0)
        rc = change_named(call, request, "Changed", err);
    json_free(body);
    return rc;
}

static int remove_model(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "DELETE",
                                    .suffix = flag_value(call, "--files") ? "?files=true" : NULL};
    return change_named(call, request, "Removed", err);
}

static int retry_model(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "POST", .suffix = "/retry"};
    return change_named(call, request, "Retrying", err);
}

static int unload_model(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "POST", .suffix = "/unload"};
    return change_named(call, request, "Unloading", err);
}

static int list_models(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/status"};
    return cli_list(call, request, "models", cli_print_models, err);
}

static int pull_model(const struct invocation *call, struct err *err)
{
    struct model_source parsed;
    char *source = cli_model_source(call->operands[0]);
    const char *name = flag_value(call, "--name");
    if (model_source_parse(source, &parsed, err) == 0) {
        const char *argv[] = {"kennel-models",
                              "--data",
                              call->data_dir,
                              "pull",
                              source,
                              "--name",
                              name ? name : parsed.name,
                              "--terminal",
                              NULL};
        cli_exec(argv, err);
    }
    free(source);
    return -1;
}

const struct command model_add_command = {
    .name = "model add",
    ONE_OPERAND("NAME_OR_PATH"),
    .summary = "Serve a catalogue name, hub repository, GGUF file, folder or endpoint",
    .flags = add_flags,
    .run = add_model,
};

const struct command model_set_command = {
    .name = "model set",
    ONE_OPERAND("NAME"),
    .summary = "Change a model's settings",
    .flags = add_flags + 1,
    .run = set_model,
};

const struct command model_remove_command = {
    .name = "model remove",
    ONE_OPERAND("NAME"),
    .summary = "Stop serving a model",
    .flags = (const struct flag[]){{.name = "--files", .help = "delete its download too"}, {0}},
    .run = remove_model,
};

const struct command model_retry_command = {
    .name = "model retry",
    ONE_OPERAND("NAME"),
    .summary = "Try a failed model again",
    .flags = (const struct flag[]){WAIT_FLAG, {0}},
    .run = retry_model,
};

const struct command model_unload_command = {
    .name = "model unload",
    ONE_OPERAND("NAME"),
    .summary = "Free a model's memory until it is next asked for",
    .run = unload_model,
};

const struct command model_list_command = {
    .name = "model list",
    .summary = "Show the models and where each stands",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_models,
};

const struct command model_pull_command = {
    .name = "model pull",
    ONE_OPERAND("NAME_OR_PATH"),
    .summary = "Download and convert a model, with no server",
    .flags = (const struct flag[]){NAME_FLAG, {0}},
    .run = pull_model,
};
