/* From argv to a struct invocation. */
#include "cli/command.h"
#include "cli/help.h"
#include "lib/common/buf.h"
#include "lib/common/paths.h"
#include "lib/common/units.h"

struct words {
    char **at, **end;
};

/* The flag that `word` names, as "--name", "--name=value" or "-n". */
static const struct flag *find_flag(const struct flag *flags, const char *word)
{
    size_t len = strcspn(word, "=");
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        bool is_short = flag->letter && word[1] == flag->letter && !word[2];
        if (is_short || (strlen(flag->name) == len && strncmp(flag->name, word, len) == 0))
            return flag;
    }
    return NULL;
}

static int take_flag(struct invocation *call, const char *word, struct words *rest, struct err *err)
{
    const struct flag *flag = find_flag(cli_common_flags, word);
    if (!flag && call->command)
        flag = find_flag(call->command->flags, word);
    if (!flag)
        return cli_fail_unknown_flag(call->command, word, err);
    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : "";
    if (equals && !flag->value)
        return fail_invalid(err, "%s takes no value", flag->name);
    if (!equals && flag->value && rest->at < rest->end && !str_starts_with(*rest->at, "--"))
        value = *rest->at++;
    if (flag->value && !*value)
        return fail_invalid(err, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    *ARRAY_PUSH(call->flags, call->n_flags) = (struct given_flag){flag, value};
    return 0;
}

/* Adds a word to the command's name. A name may stay unfinished: "model" awaits its second word. */
static int take_name(struct invocation *call, const char *word, struct buf *name, struct err *err)
{
    if (!name->len && str_eq(word, "help"))
        return take_flag(call, "--help", &(struct words){0}, err);
    bool is_first = name->len == 0;
    buf_printf(name, "%s%s", is_first ? "" : " ", word);
    for (const struct command *const *command = cli_commands; *command; command++) {
        if (str_eq((*command)->name, buf_str(name)))
            call->command = *command;
        if (call->command || (is_first && cli_is_in_group(*command, word)))
            return 0;
    }
    return cli_fail_unknown_command(buf_str(name), err);
}

static int check_complete(const struct invocation *call, const char *name, struct err *err)
{
    const struct command *command = call->command;
    if (flag_value(call, "--help") || flag_value(call, "--version"))
        return 0;
    if (!command)
        return *name ? cli_fail_unknown_command(name, err) : 0;
    if (call->n_operands < command->min_operands)
        return fail_invalid(err, "`kennel %s` needs %s" REMEDY "see `kennel %s --help`", name,
                            command->operands, name);
    if (call->n_operands > command->max_operands)
        return fail_invalid(err,
                            "`kennel %s` does not expect \"%s\"" REMEDY "see `kennel %s --help`",
                            name, call->operands[command->max_operands], name);
    return 0;
}

int invocation_parse(struct invocation *call, int argc, char **argv, struct err *err)
{
    struct buf name = {0};
    bool flags_ended = false;
    int rc = 0;
    for (struct words rest = {argv + 1, argv + argc}; rc == 0 && rest.at < rest.end;) {
        const char *word = *rest.at++;
        if (!flags_ended && str_eq(word, "--"))
            flags_ended = true;
        else if (!flags_ended && word[0] == '-' && word[1])
            rc = take_flag(call, word, &rest, err);
        else if (call->command)
            *ARRAY_PUSH(call->operands, call->n_operands) = word;
        else
            rc = take_name(call, word, &name, err);
    }
    if (rc == 0)
        rc = check_complete(call, buf_str(&name), err);
    if (rc == 0 && call->command)
        call->data_dir = data_dir_resolve(flag_value(call, "--data"));
    buf_release(&name);
    return rc;
}

void invocation_release(struct invocation *call)
{
    free(call->data_dir);
    free(call->operands);
    free(call->flags);
    *call = (struct invocation){0};
}

const char *flag_value(const struct invocation *call, const char *name)
{
    for (size_t i = call->n_flags; i-- > 0;)
        if (str_eq(call->flags[i].flag->name, name))
            return call->flags[i].value;
    return NULL;
}

int flag_int(const struct invocation *call, const char *name, int64_t min, int64_t max,
             int64_t *out, struct err *err)
{
    const char *text = flag_value(call, name);
    return text && parse_int(text, min, max, out, err) < 0 ? fail_within(err, "%s", name) : 0;
}

int flag_size(const struct invocation *call, const char *name, int64_t *bytes, struct err *err)
{
    const char *text = flag_value(call, name);
    return text && parse_size(text, bytes, err) < 0 ? fail_within(err, "%s", name) : 0;
}

int flag_duration(const struct invocation *call, const char *name, int64_t *ms, struct err *err)
{
    const char *text = flag_value(call, name);
    return text && parse_duration(text, ms, err) < 0 ? fail_within(err, "%s", name) : 0;
}
