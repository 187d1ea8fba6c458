/* Runs git or ssh-keygen, with no shell, no input and a limit on silence. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

struct tool_call {
    const char *const *argv;        /* ends with NULL */
    const char *const *environment; /* NAME=value entries to add, ending with NULL; may be NULL */
    /* How long it may go without printing: before its second line of errors, and after. The first
     * is git's own greeting, and the second shows that the other end has answered. */
    int first_silence_ms, silence_ms;
    /* Gets the end of the errors whenever there is more, and may fail the call. May be NULL. */
    int (*watch)(void *context, const char *errors, struct err *err);
    void *context;
    bool with_users_config; /* for what git ignores, and nothing that connects */

    struct buf output, errors; /* only the last few KiB of errors */
};

/* The exit status, or -1 if it could not run, fell silent (ERR_TIMEOUT) or was failed by `watch`.
 * No GIT_* variable of ours reaches it but those of TLS, nor by default any git configuration of
 * the user's. */
int tool_run(struct tool_call *call, struct err *err);
void tool_release(struct tool_call *call);
