/* What tabby-agent calls, for Tabby's VS Code, JetBrains and Vim plugins. */
#include <sys/utsname.h>
#include <unistd.h>

#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/openai_reply.h"
#include "webgui/records/usage.h"

/* The agent skips the server's settings below 0.9.0. */
#define COMPATIBLE_VERSION "v0.31.0"
#define MAX_TOKENS 128

/* The least useful first, as a fill takes them. Within each list, the agent puts the best first. */
static const char *const snippet_lists[] = {
    "relevant_snippets_from_recently_opened_files",
    "relevant_snippets_from_changed_files",
    "declarations",
};

static int read_snippets(const struct json *list, struct task *task, struct err *err)
{
    size_t first = task->fill.n_snippets;
    JSON_EACH (item, list) {
        const char *path = "", *text = "";
        if (json_read_str(item, "filepath", &path, err) < 0 ||
            json_read_str(item, "body", &text, err) < 0)
            return -1;
        if (*text)
            task_add_snippet(task, path, text);
    }
    struct snippet *snippets = task->fill.snippets;
    for (size_t low = first, high = task->fill.n_snippets; low + 1 < high; low++, high--) {
        struct snippet kept = snippets[low];
        snippets[low] = snippets[high - 1];
        snippets[high - 1] = kept;
    }
    return 0;
}

/* The last part of the path alone: the rest of a remote's URL may hold a password. */
static char *repository_name(const char *url)
{
    size_t end = strcspn(url, "?#");
    while (end && url[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && !strchr("/:@", url[start - 1]))
        start--;
    if (end - start >= 4 && strncmp(url + end - 4, ".git", 4) == 0)
        end -= 4;
    return end > start ? xstrndup(url + start, end - start) : NULL;
}

static int read_segments(const struct json *segments, struct task_list *list, struct err *err)
{
    const char *prefix = NULL, *suffix = "", *path = NULL, *git_url = "";
    if (json_read_str(segments, "prefix", &prefix, err) < 0 ||
        json_read_str(segments, "suffix", &suffix, err) < 0 ||
        json_read_str(segments, "filepath", &path, err) < 0 ||
        json_read_str(segments, "git_url", &git_url, err) < 0)
        return -1;
    if (!prefix)
        return fail_invalid(err, "\"segments\" must be an object with a string \"prefix\"");
    struct task *task = task_list_add_fill(list, prefix, suffix);
    str_assign(&task->fill.path, path);
    task->fill.repository = repository_name(git_url);
    for (size_t i = 0; i < ARRAY_LEN(snippet_lists); i++) {
        const struct json *snippets = NULL;
        if (json_read_typed(segments, snippet_lists[i], JSON_ARRAY, &snippets, err) < 0 ||
            read_snippets(snippets, task, err) < 0)
            return -1;
    }
    return 0;
}

static int read_completion(const struct json *body, struct task_list *list, struct err *err)
{
    const struct json *debug = NULL;
    const char *raw_prompt = NULL, *language = NULL, *mode = "standard";
    if (json_read_typed(body, "debug_options", JSON_OBJECT, &debug, err) < 0 ||
        json_read_str(debug, "raw_prompt", &raw_prompt, err) < 0 ||
        json_read_str(body, "language", &language, err) < 0 ||
        json_read_str(body, "mode", &mode, err) < 0)
        return -1;
    if (!str_eq(mode, "standard"))
        return fail_invalid(err,
                            "\"mode\" can only be \"standard\": Kennel suggests no next edits");
    if (raw_prompt)
        task_add_text(task_list_add(list, TASK_RAW), raw_prompt);
    else if (read_segments(json_get(body, "segments"), list, err) < 0)
        return -1;

    struct task *task = list->tasks;
    task->fill.language = xstrdup(language);
    task->max_tokens = MAX_TOKENS;
    if (body_read_sampling(body, task, err) < 0)
        return -1;
    return json_read_bool(body, "exact", &task->exact, err);
}

/* Only the worker sees a prompt that it has built, so only a raw one can be given back. */
static struct json *completion_reply(const struct answer *answer)
{
    struct json *reply = openai_text_whole(answer);
    const struct json *debug = json_get(answer->request, "debug_options");
    if (!debug)
        return reply;
    struct json *data = json_set_object(reply, "debug_data");
    if (json_bool(debug, "return_prompt", false))
        json_set_str(data, "prompt", json_str(debug, "raw_prompt", NULL));
    if (!json_bool(debug, "return_snippets", false))
        return reply;
    struct json *snippets = json_set_array(data, "snippets");
    for (size_t i = ARRAY_LEN(snippet_lists); i-- > 0;) {
        JSON_EACH (snippet, json_get(json_get(answer->request, "segments"), snippet_lists[i]))
            json_push(snippets, json_copy(snippet));
    }
    return reply;
}

const struct translation tabby_completion = {
    .api = API_TABBY, .id_prefix = "cmpl", .read = read_completion, .whole = completion_reply};

/* A model is named even while it is not loaded: an agent that finds none stays switched off. */
static void add_model(struct json *health, const struct caller *caller, enum role role,
                      const char *key, const char *device_key)
{
    const struct model *model = models_default(role, caller);
    if (model)
        json_set_str(health, key, model->name);
    json_set_str(health, device_key, model && model->status.on_gpu ? "cuda" : "cpu");
}

/* Tabby's object, and llama-server's "status", which has this path too. */
static void get_health(struct http_call *call)
{
    struct utsname system = {0};
    uname(&system);
    struct json *health = json_new_object();
    json_set_str(health, "status", "ok");
    add_model(health, http_caller(call), ROLE_COMPLETION, "model", "device");
    add_model(health, http_caller(call), ROLE_CHAT, "chat_model", "chat_device");
    json_set_str(health, "arch", system.machine);
    json_set_str(health, "cpu_info", system.machine);
    json_set_int(health, "cpu_count", sysconf(_SC_NPROCESSORS_ONLN));
    json_set_array(health, "cuda_devices");
    /* True would promise Tabby's own chat page. */
    json_set_bool(health, "webserver", false);
    struct json *version = json_set_object(health, "version");
    json_set_str(version, "build_date", "");
    json_set_str(version, "build_timestamp", "");
    json_set_str(version, "git_sha", "");
    json_set_str(version, "git_describe", COMPATIBLE_VERSION);
    http_reply_json(call, 200, health);
}

static void get_settings(struct http_call *call)
{
    http_reply_json(call, 200, json_wrap("disable_client_side_telemetry", json_new_bool(true)));
}

static void post_event(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    if (!body)
        return;
    const char *type = json_str(body, "type", ""), *id = json_str(body, "completion_id", NULL);
    bool viewed = str_eq(type, "view"), selected = str_eq(type, "select");
    if (!id || !(viewed || selected || str_eq(type, "dismiss"))) {
        http_fail_as(
            call, ERR_INVALID_REQUEST,
            "an event needs a \"completion_id\", and a \"type\" of view, select or dismiss");
        return;
    }
    if (viewed || selected)
        usage_add_suggestion(http_caller(call), id,
                             viewed ? SUGGESTION_SHOWN : SUGGESTION_ACCEPTED);
    http_reply_json(call, 200, json_new_object());
}

/* Health needs the key, since a 401 there is how the agent learns that its token is wrong. */
const struct route tabby_routes[] = {
    {"GET", "/v1/health", ACCESS_EDITOR, get_health, NULL, NULL},
    {"POST", "/v1/health", ACCESS_EDITOR, get_health, NULL, NULL},
    {"GET", "/v1beta/server_setting", ACCESS_EDITOR, get_settings, NULL, NULL},
    {"POST", "/v1/events", ACCESS_EDITOR, post_event, NULL, NULL},
    {0},
};
