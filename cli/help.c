#include "cli/help.h"

#include "lib/common/buf.h"
#include "lib/common/spelling.h"

#include <stdio.h>

#define HELP_COLUMN 28

const struct flag cli_common_flags[] = {
    {.name = "--data", .value = "DIR", .help = "the data directory", .variable = "KENNEL_DATA"},
    {.name = "--offline", .help = "forbid all outbound traffic", .variable = "KENNEL_OFFLINE"},
    {.name = "--help", .help = "show this help", .letter = 'h'},
    {.name = "--version", .help = "show the version"},
    {0},
};

/* Pads a line that is `used` columns long, and adds what it means. */
static void print_meaning(int used, const char *meaning)
{
    printf("%*s%s", MAX(HELP_COLUMN - used, 2), "", meaning);
}

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        int used = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
        used += printf("%s %s", flag->name, flag->value ? flag->value : "");
        print_meaning(used, flag->help);
        if (flag->variable)
            printf(" [%s]", flag->variable);
        putchar('\n');
    }
}

static const char *operands_of(const struct command *command)
{
    return command->operands ? command->operands : "";
}

void cli_print_help(const struct command *command)
{
    if (command) {
        printf("Usage: kennel %s [FLAGS] %s\n\n%s\n\nFlags:\n", command->name, operands_of(command),
               command->summary);
        print_flags(command->flags);
        print_flags(cli_common_flags);
        return;
    }
    puts("Kennel is a self-hosted backend for coding assistants.\n\n"
         "Usage: kennel COMMAND [FLAGS]\n\nCommands:");
    for (const struct command *const *each = cli_commands; *each; each++) {
        print_meaning(printf("  %s %s", (*each)->name, operands_of(*each)), (*each)->summary);
        putchar('\n');
    }
    puts("\nFlags of every command:");
    print_flags(cli_common_flags);
    puts("\n`kennel COMMAND --help` lists a command's own flags.");
}

bool cli_is_in_group(const struct command *command, const char *group)
{
    return str_starts_with(command->name, group) && command->name[strlen(group)] == ' ';
}

int cli_fail_unknown_command(const char *name, struct err *err)
{
    char *group = xstrndup(name, strcspn(name, " "));
    struct spelling whole = {.typed = name}, first_word = {.typed = group};
    struct buf members = {0};
    for (const struct command *const *each = cli_commands; *each; each++) {
        const char *known = (*each)->name;
        spelling_consider(&whole, known, strlen(known));
        spelling_consider(&first_word, known, strcspn(known, " "));
        if (cli_is_in_group(*each, group))
            buf_printf(&members, "%s%s", members.len ? ", " : "", known + strlen(group) + 1);
    }
    const struct spelling *guess = members.len ? &whole : &first_word;
    if (guess->best)
        err_set(err, ERR_INVALID_REQUEST,
                "there is no command \"%s\"" REMEDY "did you mean `kennel %.*s`?", name,
                (int)guess->best_len, guess->best);
    else if (members.len)
        err_set(err, ERR_INVALID_REQUEST, "`kennel %s` needs one of: %s", group, members.data);
    else
        err_set(err, ERR_INVALID_REQUEST, "there is no command \"%s\"" REMEDY "see `kennel --help`",
                name);
    buf_release(&members);
    free(group);
    return -1;
}

static void consider_flags(struct spelling *guess, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++)
        spelling_consider(guess, flag->name, strlen(flag->name));
}

int cli_fail_unknown_flag(const struct command *command, const char *word, struct err *err)
{
    char *name = xstrndup(word, strcspn(word, "="));
    struct spelling guess = {.typed = name};
    consider_flags(&guess, cli_common_flags);
    consider_flags(&guess, command ? command->flags : NULL);
    if (guess.best)
        err_set(err, ERR_INVALID_REQUEST, "there is no flag %s" REMEDY "did you mean %s?", name,
                guess.best);
    else if (command)
        err_set(err, ERR_INVALID_REQUEST, "there is no flag %s" REMEDY "see `kennel %s --help`",
                name, command->name);
    else
        err_set(err, ERR_INVALID_REQUEST, "name a command before %s" REMEDY "see `kennel --help`",
                name);
    free(name);
    return -1;
}
