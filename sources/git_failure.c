#include "sources/git_failure.h"

#include "lib/common/buf.h"

#define MAX_QUOTED_BYTES 400

static const struct {
    const char *sign;
    enum err_code code;
    const char *cause, *remedy;
} known[] = {
    {"Host key verification failed", ERR_FORBIDDEN,
     "the server's host key is not the one that Kennel trusts",
     "if its owner has changed it, give "
     "the new one as the source's host key"},
    {"possible repository corruption", ERR_INVALID_REQUEST,
     "the repository lacks files of its history, as a clone made with --filter does",
     "add it by its URL, or from a whole clone"},
    {"Authentication failed", ERR_UNAUTHORIZED, "the server refused the token",
     "give one that may read the repository, with the user's name "
     "if the server wants one"},
    {"could not read Username", ERR_UNAUTHORIZED, "the server wants credentials",
     "give a token that may read the repository, and the URL as "
     "the server has it now"},
    {"returned error: 403", ERR_FORBIDDEN, "the server forbids it",
     "give a token that may read the repository"},
    {"certificate", ERR_NETWORK, "the server's TLS certificate is not trusted",
     "add its authority to the system's store, or "
     "name that authority's file in GIT_SSL_CAINFO"},
    {"not found in upstream", ERR_NOT_FOUND, "the repository has no such branch",
     "check its name, or leave it out"},
    {"not found", ERR_NOT_FOUND, "the server has no such repository, or hides it",
     "check the URL and who may read it"},
    {"does not appear to be a git repository", ERR_NOT_FOUND, "the server has no such repository",
     "check the URL"},
    {"No space left on device", ERR_DISK_FULL, "the disk is full", "free some space"},
};

/* On one line, without git's greeting. */
static void quote_errors(struct buf *out, const char *errors, const char *token)
{
    if (str_starts_with(errors, "Cloning into"))
        errors += strcspn(errors, "\n");
    while (*errors) {
        bool is_token = *token && str_starts_with(errors, token);
        if (is_token)
            buf_add_str(out, "[token]");
        else if (!strchr("\r\n\t ", *errors))
            buf_add_char(out, *errors);
        else if (out->len > 0 && out->data[out->len - 1] != ' ')
            buf_add_char(out, ' ');
        errors += is_token ? strlen(token) : 1;
    }
    buf_truncate(out, out->len - str_ends_with(buf_str(out), " "));
    buf_consume(out, out->len - MIN(out->len, MAX_QUOTED_BYTES));
}

void git_explain_failure(const char *errors, const char *token, const char *public_key,
                         struct err *err)
{
    if (strstr(errors, "Permission denied (")) {
        err_set(err, ERR_UNAUTHORIZED,
                "the server refused the deploy key" REMEDY "let this key read the repository: %s",
                public_key);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(known); i++) {
        if (strstr(errors, known[i].sign)) {
            err_set(err, known[i].code, "%s" REMEDY "%s", known[i].cause, known[i].remedy);
            return;
        }
    }
    struct buf quoted = {0};
    quote_errors(&quoted, errors, token);
    err_set(err, ERR_NETWORK,
            "git says \"%s\"" REMEDY "check the URL, and that this machine can reach it",
            buf_str(&quoted));
    buf_release(&quoted);
}
