#include "sources/listing.h"

#include "lib/common/file.h"
#include "lib/corpus/location.h"
#include "sources/checkout.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

/* A rejected folder with more files than this is listed as one entry. */
#define MAX_REJECTED_FILES 200

struct walk {
    const struct listing_request *request;
    struct listing *listing;
    struct stat data_dir;
    const struct checkout *checkout; /* the innermost; NULL where git ignores nothing */
    size_t checkout_len;             /* of its folder's path */
    size_t give_up_at; /* a count of files, inside a rejected folder; otherwise SIZE_MAX */
};

static void add_file(struct walk *walk, const char *path, int64_t bytes, struct judgement judgement)
{
    *ARRAY_PUSH(walk->listing->files, walk->listing->count) = (struct listed_file){
        .path = xstrdup(path),
        .bytes = bytes,
        .against = judgement.verdict ? xmemdup(&judgement, sizeof(judgement)) : NULL,
        .ruling = overrides_ruling(&walk->request->settings->overrides, path),
    };
}

static void release_file(struct listed_file *file)
{
    free(file->path);
    free(file->against);
}

static void keep_included_from(struct listing *listing, size_t first)
{
    size_t end = listing->count;
    listing->count = first;
    for (struct listed_file *file = listing->files + first; file < listing->files + end; file++) {
        if (ruling_includes(file->ruling))
            listing->files[listing->count++] = *file;
        else
            release_file(file);
    }
}

static int walk_folder(struct walk *walk, const char *folder, struct judgement inherited,
                       struct err *err);

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_rejected_folder(struct walk *walk, const char *folder, struct judgement judgement,
                                struct err *err)
{
    size_t first = walk->listing->count;
    if (!overrides_may_include_from(&walk->request->settings->overrides, folder))
        walk->give_up_at = first + MAX_REJECTED_FILES;
    int rc = walk_folder(walk, folder, judgement, err);
    size_t count = walk->listing->count;
    if (count > first + MAX_REJECTED_FILES)
        keep_included_from(walk->listing, first);
    if (walk->listing->count < count)
        add_file(walk, folder, 0, judgement);
    walk->give_up_at = SIZE_MAX;
    return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_checkout(const struct walk *outer, const char *folder, struct err *err)
{
    const struct listing_request *request = outer->request;
    struct checkout checkout = {0};
    struct walk walk = *outer;
    walk.checkout = &checkout;
    walk.checkout_len = strlen(folder);
    char *full = xasprintf("%s/%s", request->root, folder);
    /* What lies above an archive is Kennel's data directory, which a checkout may well ignore. */
    bool look_above = !*folder && request->settings->kind == SOURCE_FOLDER;
    int rc = checkout_list(full, look_above, request->scratch, &checkout, err);
    if (rc == 0)
        rc = walk_folder(&walk, folder, (struct judgement){CORPUS_ACCEPTED, ""}, err);
    checkout_release(&checkout);
    free(full);
    return rc;
}

static enum checkout_answer ask_git(const struct walk *walk, const char *path)
{
    return walk->checkout ? checkout_ask(walk->checkout, path + walk->checkout_len)
                          : CHECKOUT_KEEPS;
}

static struct judgement judge_place(const struct walk *walk, const char *path, const char *name,
                                    bool is_a_folder)
{
    struct judgement judgement = {CORPUS_ACCEPTED, ""};
    if (is_a_folder)
        judgement = judge_folder_name(name);
    if (!judgement.verdict && ask_git(walk, path) == CHECKOUT_IGNORES)
        return judgement_of(CORPUS_IGNORED, "Git ignores it.");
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
    else if (is_bare_repository(full))
        add_file(walk, path, 0,
                 judgement_of(
                     CORPUS_UNREADABLE,
                     "It is a bare git repository, which can be added as a source of its own."));
    else if (judgement.verdict && !inherited.verdict)
        rc = walk_rejected_folder(walk, path, judgement, err);
    else if (!judgement.verdict && ask_git(walk, path) == CHECKOUT_NESTS_ANOTHER)
        rc = walk_checkout(walk, path, err);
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
            rc = fail_as(err, ERR_TOO_LARGE,
                         "the source has over %d files" REMEDY "add a part of it",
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

int listing_make(const struct listing_request *request, struct listing *listing, struct err *err)
{
    *listing = (struct listing){0};
    if (!is_folder(request->root))
        return fail_as(err, ERR_NOT_FOUND,
                       "%s is not a folder that the server can see" REMEDY
                       "check the path and its mounts",
                       request->root);
    if (is_bare_repository(request->root))
        return fail_invalid(err,
                            "%s is a bare git repository" REMEDY
                            "remove the source and add it again, and Kennel clones it",
                            request->root);
    struct walk walk = {request, listing, .give_up_at = SIZE_MAX};
    stat(request->data_dir, &walk.data_dir);
    /* All that a clone holds is tracked, whatever its .gitignore says. */
    int rc = request->settings->kind == SOURCE_GIT
                 ? walk_folder(&walk, "", (struct judgement){CORPUS_ACCEPTED, ""}, err)
                 : walk_checkout(&walk, "", err);
    if (listing->count > 0)
        qsort(listing->files, listing->count, sizeof(*listing->files), compare_files);
    return rc;
}

void listing_release(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        release_file(&listing->files[i]);
    free(listing->files);
    *listing = (struct listing){0};
}
