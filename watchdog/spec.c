#include "watchdog/spec.h"

#include "lib/common/spelling.h"
#include "lib/common/units.h"

#include <ctype.h>
#include <math.h>

#define DEFAULT_PERIOD_MS 60000
#define DEFAULT_STOP_TIMEOUT_MS 5000
#define LONGEST_TIME_S (366 * 86400)

const char *const policy_names[N_POLICIES] = {
    [POLICY_ALWAYS_ON] = "always_on",
    [POLICY_LOW_PRIORITY] = "always_on_low_priority",
    [POLICY_WHEN_FILE_APPEARS] = "when_file_appears",
    [POLICY_PERIODIC] = "periodic",
    [POLICY_SINGLE_SHOT] = "single_shot",
    [POLICY_AT_NIGHT] = "at_night",
};

/* One member of the file, on its way to the field `out`. */
struct member {
    const struct json *document, *value;
    const char *key;
    void *out;
    const struct spec_places *places;
};

static char *expand(const char *text, const struct spec_places *places)
{
    struct buf out = {0};
    while (*text) {
        bool is_data = str_starts_with(text, "%DATA%");
        if (is_data || str_starts_with(text, "%BIN%")) {
            buf_add_str(&out, is_data ? places->data_dir : places->bin_dir);
            text = strchr(text + 1, '%') + 1;
        } else {
            buf_add_char(&out, *text++);
        }
    }
    return buf_detach(&out);
}

/* Gives the member's field a list with room for each of its items. */
static char **new_list(const struct member *member)
{
    return *(char ***)member->out = xcalloc(json_count(member->value) + 1, sizeof(char *));
}

static int read_command(const struct member *member, struct err *err)
{
    if (json_type(member->value) != JSON_ARRAY || !*json_as_str(json_first(member->value), ""))
        return fail_invalid(err, "\"command_line\" must be a list that starts with a program, like "
                                 "[\"sleep\", \"10\"]; no shell is used");
    char **argv = new_list(member);
    JSON_EACH (word, member->value) {
        if (json_type(word) != JSON_STRING)
            return fail_invalid(err, "every word of \"command_line\" must be in quotes");
        *argv++ = expand(json_as_str(word, ""), member->places);
    }
    return 0;
}

static int read_policy(const struct member *member, struct err *err)
{
    const struct json *word = member->value;
    if (json_type(word) == JSON_ARRAY && json_count(word) == 1)
        word = json_first(word);
    const char *name = json_as_str(word, NULL);
    int policy = name ? str_index(policy_names, N_POLICIES, name) : -1;
    if (policy >= 0) {
        *(enum policy *)member->out = (enum policy)policy;
        return 0;
    }
    err_set(err, ERR_INVALID_REQUEST, "\"policy\" must be one of ");
    for (int i = 0; i < N_POLICIES; i++)
        err_set(err, err->code, "%s%s%s", err->message, i ? ", " : "", policy_names[i]);
    return name ? fail_within(err, "unknown policy \"%.80s\"", name) : -1;
}

static int read_gpus(const struct member *member, struct err *err)
{
    bool valid = json_type(member->value) == JSON_ARRAY;
    char **gpus = new_list(member);
    JSON_EACH (gpu, member->value) {
        const char *name = json_as_str(gpu, "");
        int64_t index = json_as_int(gpu, -1);
        valid = valid && (index >= 0 || (*name && !strpbrk(name, ", ")));
        *gpus++ = index >= 0 ? xasprintf("%lld", (long long)index) : xstrdup(name);
    }
    return valid ? 0
                 : fail_invalid(err, "\"gpus\" must be a list of indices or UUIDs, like [0, 1]");
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int read_env(const struct member *member, struct err *err)
{
    if (json_type(member->value) != JSON_OBJECT)
        return fail_invalid(err, "\"env\" must be an object, like {\"NAME\": \"value\"}");
    char **env = new_list(member);
    size_t count = 0;
    JSON_EACH (variable, member->value) {
        const char *name = json_key(variable), *text = json_as_str(variable, NULL);
        if (!*name || strchr(name, '='))
            return fail_invalid(err, "a name in \"env\" is empty or holds \"=\"");
        if (!text && json_type(variable) != JSON_NULL)
            return fail_invalid(err, "the value of %.80s in \"env\" must be in quotes", name);
        char *value = text ? expand(text, member->places) : NULL;
        env[count++] = value ? xasprintf("%s=%s", name, value) : xstrdup(name);
        free(value);
    }
    qsort(env, count, sizeof *env, compare_texts); /* so that their order is no change */
    return 0;
}

static int read_flag_path(const struct member *member, struct err *err)
{
    const char *text = json_as_str(member->value, "");
    if (!*text)
        return fail_invalid(err, "\"%s\" must be the path of a file", member->key);
    char *path = expand(text, member->places);
    *(char **)member->out =
        path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", member->places->data_dir, path);
    free(path);
    return 0;
}

static int read_seconds(const struct member *member, struct err *err)
{
    double seconds = json_as_number(member->value, -1);
    if (!(seconds >= 0 && seconds <= LONGEST_TIME_S))
        return fail_invalid(err, "\"%s\" must be a number of seconds, from 0 to %d", member->key,
                            LONGEST_TIME_S);
    *(int64_t *)member->out = (int64_t)ceil(seconds * 1000);
    return 0;
}

static int read_night(const struct member *member, struct err *err)
{
    if (!night_parse(json_as_str(member->value, ""), member->out))
        return fail_invalid(err, "\"at_night\" must be two different times, like \"22:00-06:00\"");
    return 0;
}

static int read_switch(const struct member *member, struct err *err)
{
    return json_read_bool(member->document, member->key, member->out, err);
}

static int read_text(const struct member *member, struct err *err)
{
    const char *text = NULL;
    int rc = json_read_str(member->document, member->key, &text, err);
    str_assign(member->out, text);
    return rc;
}

static const struct key {
    const char *name;
    int (*read)(const struct member *member, struct err *err);
    size_t offset;
} keys[] = {
    {"command_line", read_command, offsetof(struct spec, argv)},
    {"policy", read_policy, offsetof(struct spec, rules.policy)},
    {"gpus", read_gpus, offsetof(struct spec, gpus)},
    {"share_gpu", read_switch, offsetof(struct spec, share_gpu)},
    {"when_file_appears", read_flag_path, offsetof(struct spec, start_flag)},
    {"interrupt_when_file_appears", read_flag_path, offsetof(struct spec, stop_flag)},
    {"restart_every", read_seconds, offsetof(struct spec, rules.restart_every_ms)},
    {"at_night", read_night, offsetof(struct spec, night)},
    {"env", read_env, offsetof(struct spec, env)},
    {"stop_timeout", read_seconds, offsetof(struct spec, rules.stop_timeout_ms)},
    {"stall_timeout", read_seconds, offsetof(struct spec, rules.stall_timeout_ms)},
    {"unfinished", read_switch, offsetof(struct spec, unfinished)},
    {"essential", read_switch, offsetof(struct spec, rules.essential)},
    {"tag", read_text, offsetof(struct spec, tag)},
};

static int read_member(struct spec *spec, struct member *member, bool *seen, struct err *err)
{
    struct spelling guess = {.typed = member->key};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!str_eq(keys[i].name, member->key))
            continue;
        if (seen[i])
            return fail_invalid(err, "\"%s\" is given twice", member->key);
        seen[i] = true;
        member->out = (char *)spec + keys[i].offset;
        return json_type(member->value) == JSON_NULL ? 0 : keys[i].read(member, err);
    }
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        spelling_consider(&guess, keys[i].name, strlen(keys[i].name));
    if (guess.best)
        return fail_invalid(err, "unknown key \"%s\"" REMEDY "did you mean \"%s\"?", member->key,
                            guess.best);
    return fail_invalid(err, "unknown key \"%.80s\"" REMEDY "docs/jobs.md lists the keys",
                        member->key);
}

/* The line on which the top object's member number `index` begins, in text that is valid JSON. */
static size_t line_of_member(const char *text, size_t len, size_t index)
{
    size_t line = 1, members = 0;
    int depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < len; at++) {
        char c = text[at];
        if (members > index && !isspace((unsigned char)c))
            break;
        line += c == '\n';
        in_string ^= c == '"';
        if (in_string) {
            at += c == '\\';
            continue;
        }
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        members += depth == 1 && (c == '{' || c == ',');
    }
    return line;
}

static int read_members(struct spec *spec, const struct json *document, const char *text,
                        size_t len, const struct spec_places *places, struct err *err)
{
    if (json_type(document) != JSON_OBJECT)
        return fail_invalid(err, "line 1: a job file is one JSON object");
    spec->unfinished = json_bool(document, "unfinished", false);
    if (spec->unfinished)
        return 0;
    bool seen[ARRAY_LEN(keys)] = {0};
    size_t index = 0;
    JSON_EACH (value, document) {
        struct member member = {document, value, json_key(value), NULL, places};
        if (read_member(spec, &member, seen, err) < 0)
            return fail_within(err, "line %zu", line_of_member(text, len, index));
        index++;
    }
    if (!spec->argv || !json_get(document, "policy"))
        return fail_invalid(err, "line 1: \"%s\" is missing",
                            spec->argv ? "policy" : "command_line");
    return 0;
}

static void fill_in_for_policy(struct spec *spec, const char *job_name, const char *data_dir)
{
    struct rules *rules = &spec->rules;
    if (rules->policy == POLICY_PERIODIC && !rules->restart_every_ms)
        rules->restart_every_ms = DEFAULT_PERIOD_MS;
    if (rules->policy == POLICY_WHEN_FILE_APPEARS && !spec->start_flag)
        spec->start_flag = xasprintf("%s/%s.start", data_dir, job_name);
    rules->awaits_flag = spec->start_flag && (rules->policy == POLICY_WHEN_FILE_APPEARS ||
                                              rules->policy == POLICY_SINGLE_SHOT);
}

struct spec *spec_parse(const char *text, size_t len, const char *job_name,
                        const struct spec_places *places, struct err *err)
{
    struct json *document = json_parse(text, len, err);
    if (!document)
        return NULL;
    struct spec *spec = xcalloc(1, sizeof *spec);
    spec->rules.stop_timeout_ms = DEFAULT_STOP_TIMEOUT_MS;
    spec->night = NIGHT_DEFAULT;
    int rc = read_members(spec, document, text, len, places, err);
    json_free(document);
    if (rc < 0) {
        spec_free(spec);
        return NULL;
    }
    if (!spec->env)
        spec->env = xcalloc(1, sizeof *spec->env);
    fill_in_for_policy(spec, job_name, places->data_dir);
    return spec;
}

static void free_list(char **list)
{
    for (char **item = list; item && *item; item++)
        free(*item);
    free(list);
}

void spec_free(struct spec *spec)
{
    if (!spec)
        return;
    free_list(spec->argv);
    free_list(spec->env);
    free_list(spec->gpus);
    free(spec->start_flag);
    free(spec->stop_flag);
    free(spec->tag);
    free(spec);
}

static bool lists_equal(char *const *a, char *const *b)
{
    if (!a || !b)
        return a == b;
    while (*a && str_eq(*a, *b))
        a++, b++;
    return !*a && !*b;
}

static bool rules_equal(const struct rules *a, const struct rules *b)
{
    return a->policy == b->policy && a->essential == b->essential &&
           a->restart_every_ms == b->restart_every_ms && a->stop_timeout_ms == b->stop_timeout_ms &&
           a->stall_timeout_ms == b->stall_timeout_ms;
}

bool spec_equal(const struct spec *a, const struct spec *b)
{
    if (!a || !b)
        return a == b;
    return rules_equal(&a->rules, &b->rules) && lists_equal(a->argv, b->argv) &&
           lists_equal(a->env, b->env) && lists_equal(a->gpus, b->gpus) &&
           a->share_gpu == b->share_gpu && str_eq(a->start_flag, b->start_flag) &&
           str_eq(a->stop_flag, b->stop_flag) && a->night.from_s == b->night.from_s &&
           a->night.to_s == b->night.to_s && str_eq(a->tag, b->tag);
}
