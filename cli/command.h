/* The subcommands of `kennel`. Each is a struct command in its own file, listed in commands.c.
 * Parsing, --data, --help and the messages for mistyped flags come with the table. */
#pragma once

#include "lib/common/err.h"

/* The exit status for a command line that makes no sense. Any other failure is 1. */
#define EXIT_USAGE 2

struct flag {
    const char *name;  /* "--context" */
    const char *value; /* what it takes, as help shows it ("N"), or NULL for a switch */
    const char *help;
    char letter;          /* its short form, or 0 */
    const char *variable; /* for `serve`: the variable that it sets */
};

struct given_flag {
    const struct flag *flag;
    const char *value; /* "" for a switch */
};

/* One parsed command line. Its strings point into argv. */
struct invocation {
    const struct command *command; /* NULL where none was named */
    char *data_dir;                /* absolute */
    const char **operands;
    size_t n_operands;
    struct given_flag *flags; /* in the order given, repeats included */
    size_t n_flags;
};

struct command {
    const char *name;     /* one word or two: "status", "model add" */
    const char *operands; /* as help shows them ("NAME", "[JOB]"), or NULL */
    size_t min_operands, max_operands;
    const char *summary;
    const struct flag *flags; /* ends with a NULL name; may be NULL */
    /* Returns the exit status, or -1 with `err` filled, which is printed and exits 1. */
    int (*run)(const struct invocation *call, struct err *err);
};

#define ONE_OPERAND(shown) .operands = (shown), .min_operands = 1, .max_operands = 1
#define JSON_FLAG                                                                                  \
    {                                                                                              \
        .name = "--json", .help = "print JSON"                                                     \
    }

/* Ends with NULL. */
extern const struct command *const cli_commands[];

/* Finds the command and checks its flags and operands. Release `call` whatever the result. */
int invocation_parse(struct invocation *call, int argc, char **argv, struct err *err);
void invocation_release(struct invocation *call);

/* The flag's last value, "" for a switch, or NULL where it was not given. */
const char *flag_value(const struct invocation *call, const char *name);
/* Each leaves *out as it is where the flag was not given, and names the flag in a failure. */
int flag_int(const struct invocation *call, const char *name, int64_t min, int64_t max,
             int64_t *out, struct err *err);
int flag_size(const struct invocation *call, const char *name, int64_t *bytes, struct err *err);
int flag_duration(const struct invocation *call, const char *name, int64_t *ms, struct err *err);

/* A model's source as the server needs it: a path is made absolute, a hub or catalogue name is
 * left alone. The caller frees it. */
char *cli_model_source(const char *typed) NEVER_NULL;
/* Replaces this process with the program argv[0] from beside it. Returns only -1. */
int cli_exec(const char *const *argv, struct err *err);

/* Help for one command, or with NULL for all of them. */
void cli_print_help(const struct command *command);
