#include "sources/checkout.h"

#include "lib/common/file.h"
#include "lib/common/log.h"
#include "sources/command.h"

#include <unistd.h>

#define SILENCE_MS (10 * 60 * 1000)

/* Listing can run two things that a configuration names: a file monitor, and the transport by which
 * a partial clone fetches a missing .gitignore. With no protocol allowed, there is no transport. */
#define NO_MONITOR "-c", "core.fsmonitor="
static const char *const no_transport[] = {"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", NULL};

/* Git's exit status, or -1. The output replaces what `output` held. */
static int run_git(const char *const *argv, bool with_users_config, struct buf *output,
                   struct err *err)
{
    struct tool_call call = {argv, no_transport, SILENCE_MS, SILENCE_MS,
                             .with_users_config = with_users_config};
    int status = tool_run(&call, err);
    /* Git only warns of this, and goes on as if the file ignored nothing. */
    bool missed_rules = status == 0 && strstr(buf_str(&call.errors), ".gitignore': Permission");
    if (status > 0 || missed_rules)
        err_set(err, ERR_INTERNAL, "git cannot tell which files are ignored: %s",
                buf_str(&call.errors));
    buf_truncate(output, 0);
    buf_add(output, buf_str(&call.output), call.output.len);
    tool_release(&call);
    return missed_rules ? -1 : status;
}

/* Naming the repository also spares git's check of its owner, which guards against the same. */
static int list_with(const char *git_dir, const char *top, const char *folder, const char *rules,
                     struct buf *paths, struct err *err)
{
    const char *argv[] = {"git",
                          NO_MONITOR,
                          "-C",
                          folder,
                          "--git-dir",
                          git_dir,
                          "--work-tree",
                          top,
                          "ls-files",
                          "-z",
                          "--cached",
                          "--others",
                          "--exclude-standard",
                          rules,
                          NULL};
    return run_git(argv, true, paths, err);
}

static int list_with_empty_repository(const char *scratch, const char *top, const char *folder,
                                      struct buf *paths, struct err *err)
{
    const char *init[] = {"git", "init", "--quiet", "--bare", "--template=", scratch, NULL};
    char *rules = xasprintf("--exclude-from=%s/.git/info/exclude", top);
    bool has_rules = access(strchr(rules, '=') + 1, R_OK) == 0;
    struct err ignored;
    file_remove_tree(scratch, &ignored); /* a git that was killed leaves its locks */
    int status = run_git(init, false, paths, err);
    if (status == 0)
        status = list_with(scratch, top, folder, has_rules ? rules : NULL, paths, err);
    file_remove_tree(scratch, &ignored);
    free(rules);
    return status;
}

/* The nearest ".git", or NULL. The caller frees it. */
static char *find_git_dir(const char *folder, bool look_above)
{
    for (const char *end = folder + strlen(folder); end;
         end = look_above ? memrchr(folder, '/', end - folder) : NULL) {
        char *git_dir = xasprintf("%.*s/.git", (int)(end - folder), folder);
        if (file_exists(git_dir))
            return git_dir;
        free(git_dir);
    }
    return NULL;
}

char *checkout_top(const char *folder, char **within)
{
    char *real = realpath(folder, NULL), *git_dir = real ? find_git_dir(real, true) : NULL;
    char *top = git_dir ? path_folder(git_dir) : NULL;
    if (top) {
        const char *rest = real + MIN(strlen(top), strlen(real));
        *within = xstrdup(rest + (*rest == '/'));
    }
    free(git_dir);
    free(real);
    return top;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int checkout_list(const char *folder, bool look_above, const char *scratch,
                  struct checkout *checkout, struct err *err)
{
    char *real = realpath(folder, NULL);
    if (!real)
        return fail_errno(err, "cannot list %s", folder);
    char *git_dir = find_git_dir(real, look_above);
    char *top = git_dir ? path_folder(git_dir) : xstrdup(real);
    struct buf *text = &checkout->text;
    int status = git_dir ? list_with(git_dir, top, real, NULL, text, err) : 1;
    if (status > 0 && git_dir)
        log_warning("%s: %s", git_dir, err->message);
    if (status > 0)
        status = list_with_empty_repository(scratch, top, real, text, err);
    for (size_t at = 0; status == 0 && at < text->len; at += strlen(text->data + at) + 1)
        *ARRAY_PUSH(checkout->paths, checkout->count) = text->data + at;
    if (checkout->count > 0)
        qsort(checkout->paths, checkout->count, sizeof *checkout->paths, compare_paths);
    free(top);
    free(git_dir);
    free(real);
    return status == 0 ? 0 : -1;
}

/* The first of the paths that is not before the first `len` bytes of this one, or "". */
static const char *first_from(const struct checkout *checkout, const char *path, size_t len)
{
    size_t low = 0, high = checkout->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(checkout->paths[middle], path, len) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < checkout->count ? checkout->paths[low] : "";
}

/* Git lists no folder but a repository within: a submodule as "name", and another as "name/". */
enum checkout_answer checkout_ask(const struct checkout *checkout, const char *path)
{
    size_t len = strlen(path);
    const char *found = first_from(checkout, path, len);
    if (!str_ends_with(path, "/"))
        return str_eq(found, path) ? CHECKOUT_KEEPS : CHECKOUT_IGNORES;
    if (str_starts_with(found, path))
        return found[len] ? CHECKOUT_KEEPS : CHECKOUT_NESTS_ANOTHER;
    found = first_from(checkout, path, len - 1);
    bool is_submodule = strlen(found) == len - 1 && str_starts_with(path, found);
    return is_submodule ? CHECKOUT_NESTS_ANOTHER : CHECKOUT_IGNORES;
}

void checkout_release(struct checkout *checkout)
{
    buf_release(&checkout->text);
    free(checkout->paths);
    *checkout = (struct checkout){0};
}
