#include "sources/listing.h"

#include "lib/common/file.h"
#include "sources/command.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <sys/stat.h>

/* A rejected folder with more files than this is listed as one entry. */
#define MAX_REJECTED_FILES 200
#define GIT_SILENCE_MS (10 * 60 * 1000)

struct walk {
    const struct listing_request *request;
    struct listing *listing;
    struct stat data_dir;
    struct buf ignored_paths; /* each followed by a NUL */
    void *ignored;            /* a tree of pointers into them */
    size_t give_up_at;        /* a count of files, inside a rejected folder; otherwise SIZE_MAX */
};

static bool pattern_covers(const char *pattern, const char *path)
{
    pattern += str_starts_with(pattern, "./") ? 2 : str_starts_with(pattern, "/");
    size_t len = strlen(pattern) - str_ends_with(pattern, "/");
    if (strncmp(path, pattern, len) == 0 && (path[len] == '\0' || path[len] == '/'))
        return true;
    char *glob = xstrndup(pattern, len);
    bool covers = fnmatch(glob, path, FNM_LEADING_DIR) == 0;
    free(glob);
    return covers;
}

enum ruling listing_ruling(const struct source_settings *settings, const char *path)
{
    for (size_t i = settings->n_overrides; i-- > 0;) {
        const struct source_override *override = &settings->overrides[i];
        if (!pattern_covers(override->pattern, path))
            continue;
        if (!override->include)
            return RULING_EXCLUDE;
        return str_eq(override->pattern, path) ? RULING_INCLUDE_BY_NAME : RULING_INCLUDE;
    }
    return RULING_NONE;
}

static bool may_include_from(const struct source_settings *settings, const char *folder)
{
    for (size_t i = 0; i < settings->n_overrides; i++) {
        const char *pattern = settings->overrides[i].pattern;
        if (settings->overrides[i].include &&
            (strpbrk(pattern, "*?[") || strstr(pattern, folder) || pattern_covers(pattern, folder)))
            return true;
    }
    return false;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int run_git(const char *const *argv, struct buf *output, struct err *err)
{
    struct tool_call call = {argv, .first_silence_ms = GIT_SILENCE_MS,
                             .silence_ms = GIT_SILENCE_MS};
    int status = tool_run(&call, err);
    if (status > 0)
        err_set(err, ERR_INTERNAL, "git cannot tell which files are ignored: %s",
                buf_str(&call.errors));
    buf_add(output, buf_str(&call.output), call.output.len);
    tool_release(&call);
    return status == 0 ? 0 : -1;
}

/* Git works from an empty repository of ours, since the tree's own could name programs to run. */
static int find_ignored(struct walk *walk, struct err *err)
{
    const char *scratch = walk->request->scratch, *root = walk->request->root;
    const char *init[] = {"git", "init", "--quiet", "--bare", "--template=", scratch, NULL};
    const char *list[] = {"git",       "-C",          root,
                          "--git-dir", scratch,       "--work-tree=.",
                          "ls-files",  "-z",          "--others",
                          "--ignored", "--directory", "--exclude-per-directory=.gitignore",
                          NULL};
    struct buf *paths = &walk->ignored_paths;
    struct err ignored;
    file_remove_tree(scratch, &ignored); /* a git that was killed leaves its locks */
    int rc = run_git(init, paths, err) < 0 ? -1 : run_git(list, paths, err);
    file_remove_tree(scratch, &ignored);
    for (size_t at = 0; rc == 0 && at < paths->len; at += strlen(paths->data + at) + 1)
        tsearch(paths->data + at, &walk->ignored, compare_texts);
    return rc;
}

static void add_file(struct walk *walk, const char *path, int64_t bytes, struct judgement judgement)
{
    *ARRAY_PUSH(walk->listing->files, walk->listing->count) = (struct listed_file){
        .path = xstrdup(path),
        .bytes = bytes,
        .against = judgement.verdict ? xmemdup(&judgement, sizeof(judgement)) : NULL,
        .ruling = listing_ruling(walk->request->settings, path),
    };
}

static void drop_files_from(struct listing *listing, size_t first)
{
    for (; listing->count > first; listing->count--) {
        free(listing->files[listing->count - 1].path);
        free(listing->files[listing->count - 1].against);
    }
}

static int walk_folder(struct walk *walk, const char *folder, struct judgement inherited,
                       struct err *err);

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_rejected_folder(struct walk *walk, const char *folder, struct judgement judgement,
                                struct err *err)
{
    size_t first = walk->listing->count;
    if (!may_include_from(walk->request->settings, folder))
        walk->give_up_at = first + MAX_REJECTED_FILES;
    int rc = walk_folder(walk, folder, judgement, err);
    if (walk->listing->count > walk->give_up_at) {
        drop_files_from(walk->listing, first);
        add_file(walk, folder, 0, judgement);
    }
    walk->give_up_at = SIZE_MAX;
    return rc;
}

static struct judgement judge_place(const struct walk *walk, const char *path, const char *name,
                                    bool is_a_folder)
{
    struct judgement judgement = {CORPUS_ACCEPTED, ""};
    if (is_a_folder)
        judgement = judge_folder_name(name);
    if (!judgement.verdict && tfind(path, &walk->ignored, compare_texts))
        return judgement_of(CORPUS_IGNORED, "A .gitignore file covers it.");
    return judgement;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_entry(struct walk *walk, const char *folder, const char *name,
                      struct judgement inherited, struct err *err)
{
    struct stat status = {0};
    char *full = xasprintf("%s/%s%s", walk->request->root, folder, name);
    int error = lstat(full, &status) < 0 ? errno : 0, rc = 0;
    bool is_a_folder = S_ISDIR(status.st_mode);
    char *path = xasprintf("%s%s%s", folder, name, is_a_folder ? "/" : "");
    struct judgement judgement =
        inherited.verdict ? inherited : judge_place(walk, path, name, is_a_folder);
    if (error)
        add_file(walk, path, 0, judgement_of(CORPUS_UNREADABLE, "%s.", strerror(error)));
    else if (S_ISREG(status.st_mode))
        add_file(walk, path, status.st_size, judgement);
    else if (!is_a_folder)
        add_file(walk, path, 0, judgement_of(CORPUS_UNREADABLE, "It is a link or a special file."));
    else if (status.st_dev == walk->data_dir.st_dev && status.st_ino == walk->data_dir.st_ino)
        add_file(walk, path, 0, judgement_of(CORPUS_EXCLUDED, "It is Kennel's data directory."));
    else if (judgement.verdict && !inherited.verdict)
        rc = walk_rejected_folder(walk, path, judgement, err);
    else
        rc = walk_folder(walk, path, judgement, err);
    free(path);
    free(full);
    return rc;
}

/* `folder` is "" or ends in a slash. NOLINTNEXTLINE(misc-no-recursion) */
static int walk_folder(struct walk *walk, const char *folder, struct judgement inherited,
                       struct err *err)
{
    static const char *const unlisted[] = {".", "..", ".git", ".hg", ".svn", "__MACOSX"};
    scan_report_progress(walk->request->report, "scanning", 0, folder);
    char *full = xasprintf("%s/%s", walk->request->root, folder);
    DIR *entries = opendir(full);
    int rc = 0;
    if (!entries && *folder && (errno == EACCES || errno == ENOENT))
        add_file(walk, folder, 0, judgement_of(CORPUS_UNREADABLE, "%s.", strerror(errno)));
    else if (!entries)
        rc = fail_errno(err, "cannot list %s", full);
    for (struct dirent *entry; entries && rc == 0 && walk->listing->count <= walk->give_up_at &&
                               (entry = readdir(entries));) {
        if (walk->listing->count >= LISTING_MAX_FILES)
            rc = fail_as(err, ERR_TOO_LARGE, "the source has over %d files; add a part of it",
                         LISTING_MAX_FILES);
        else if (str_index(unlisted, ARRAY_LEN(unlisted), entry->d_name) < 0)
            rc = walk_entry(walk, folder, entry->d_name, inherited, err);
    }
    if (entries)
        closedir(entries);
    free(full);
    return rc;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->path, ((const struct listed_file *)b)->path);
}

static void keep(void *borrowed)
{
    (void)borrowed;
}

int listing_make(const struct listing_request *request, struct listing *listing, struct err *err)
{
    *listing = (struct listing){0};
    if (!is_folder(request->root))
        return fail_as(err, ERR_NOT_FOUND,
                       "%s is not a folder that the server can see; check the path and its mounts",
                       request->root);
    struct walk walk = {request, listing, .give_up_at = SIZE_MAX};
    stat(request->data_dir, &walk.data_dir);
    /* All that a clone holds is tracked, whatever its .gitignore says. */
    int rc = request->settings->kind == SOURCE_GIT ? 0 : find_ignored(&walk, err);
    if (rc == 0)
        rc = walk_folder(&walk, "", (struct judgement){CORPUS_ACCEPTED, ""}, err);
    if (listing->count > 0)
        qsort(listing->files, listing->count, sizeof(*listing->files), compare_files);
    tdestroy(walk.ignored, keep);
    buf_release(&walk.ignored_paths);
    return rc;
}

void listing_release(struct listing *listing)
{
    drop_files_from(listing, 0);
    free(listing->files);
    *listing = (struct listing){0};
}
