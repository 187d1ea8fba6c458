#include "watchdog/roster.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/paths.h"
#include "watchdog/journal.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Some editors save by moving the old file away and writing a new one. */
#define SAVE_GRACE_MS 50
/* Leaves room in a file name for ".log.1" and for the letters of a temporary file. */
#define JOB_NAME_MAX 200
#define DERIVED_PREFIX "kennel-"

/* The job that a folder's entry is about, or NULL. Hidden files are editors' and writers' own. */
static char *job_name_of(const char *entry, const char *suffix)
{
    if (entry[0] == '.' || !str_ends_with(entry, suffix))
        return NULL;
    return xstrndup(entry, strlen(entry) - strlen(suffix));
}

static struct job *find_job(const struct roster *roster, const char *name)
{
    LIST_EACH (job, &roster->jobs, struct job, link)
        if (str_eq(job->name, name))
            return job;
    return NULL;
}

static void on_link_change(struct watch *watch, const char *entry)
{
    (void)entry;
    CONTAINER_OF(watch, struct job, link_watch)->reload_at_ms = 0;
}

static void note_job_file(const struct roster_folder *folder, const char *entry)
{
    char *name = job_name_of(entry, ".cfg");
    if (!name)
        return;
    struct job *job = find_job(folder->roster, name);
    if (!job) {
        job = job_new(name);
        job->link_watch.on_change = on_link_change;
        list_append(&folder->roster->jobs, &job->link);
    }
    job->reload_at_ms = 0;
    free(name);
}

static void on_folder_change(struct watch *watch, const char *entry)
{
    struct roster_folder *folder = CONTAINER_OF(watch, struct roster_folder, watch);
    if (entry && folder != &folder->roster->requests)
        note_job_file(folder, entry);
    else
        folder->needs_scan = true;
}

static void init_folder(struct roster *roster, struct roster_folder *folder, char *path)
{
    *folder = (struct roster_folder){{.on_change = on_folder_change}, roster, path, true};
}

void roster_init(struct roster *roster, struct spec_places places)
{
    *roster = (struct roster){.places = places};
    init_folder(roster, &roster->own, xasprintf("%s/jobs.d", places.data_dir));
    init_folder(roster, &roster->shipped, shipped_path("jobs.d"));
    init_folder(roster, &roster->requests, xasprintf("%s/run/requests", places.data_dir));
}

void roster_release(struct roster *roster)
{
    LIST_EACH (job, &roster->jobs, struct job, link)
        job_free(job);
    struct roster_folder *folders[] = {&roster->own, &roster->shipped, &roster->requests};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        watch_cancel(&folders[i]->watch);
        free(folders[i]->path);
    }
}

static void each_entry(const struct roster_folder *folder,
                       void (*visit)(const struct roster_folder *folder, const char *entry))
{
    struct dirent **entries = NULL;
    int count = scandir(folder->path, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        journal_problem("cannot read the folder %s: %s", folder->path, strerror(errno));
    for (int i = 0; i < count; i++) {
        visit(folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

static bool scan_if_needed(struct roster_folder *folder,
                           void (*visit)(const struct roster_folder *folder, const char *entry))
{
    if (!folder->needs_scan)
        return false;
    folder->needs_scan = false;
    watch_folder(&folder->watch, folder->path);
    each_entry(folder, visit);
    return true;
}

static struct spec *read_spec(const struct roster *roster, const char *name, const char *path,
                              struct err *err)
{
    struct buf text = {0};
    struct spec *spec = NULL;
    if (file_read_text(path, JOB_FILE_MAX_BYTES, &text, err) == 0) {
        spec = spec_parse(buf_str(&text), text.len, name, &roster->places, err);
        if (!spec)
            err_prefix(err, "%s", path);
    }
    buf_release(&text);
    return spec;
}

static void set_file(struct job *job, const char *path, const char *error)
{
    job->status_stale |= !str_eq(job->file, path) || !str_eq(job->file_error, error);
    if (error && !str_eq(job->file_error, error))
        journal_problem("%s%s", error, job->spec ? " (its last good version is kept)" : "");
    job->missing_since_ms = NEVER;
    str_assign(&job->file, path);
    str_assign(&job->file_error, error);
}

static void drop_file(struct job *job)
{
    job_set_spec(job, NULL);
    set_file(job, NULL, NULL);
}

/* A broken override that has no good version yet leaves the shipped job in force. */
static void fall_back(const struct roster *roster, struct job *job, const char *shipped)
{
    struct err ignored;
    struct spec *spec = read_spec(roster, job->name, shipped, &ignored);
    if (spec && !spec->unfinished)
        job_set_spec(job, spec);
    else
        spec_free(spec);
}

static void load(const struct roster *roster, struct job *job, const char *path,
                 const char *shipped)
{
    struct err err;
    struct spec *spec = read_spec(roster, job->name, path, &err);
    if (!spec) {
        if (!job->spec)
            fall_back(roster, job, shipped);
        set_file(job, path, err.message);
    } else if (spec->unfinished) {
        spec_free(spec);
        drop_file(job);
    } else {
        job_set_spec(job, spec);
        set_file(job, path, NULL);
    }
}

static bool is_present(const char *path)
{
    return file_exists(path) || (errno != ENOENT && errno != ENOTDIR);
}

static void reload(const struct roster *roster, struct job *job, int64_t now_ms)
{
    char *own = xasprintf("%s/%s.cfg", roster->own.path, job->name);
    char *shipped = xasprintf("%s/%s.cfg", roster->shipped.path, job->name);
    /* The folder's watch hears of a plain file. A link can change anywhere along its way. */
    struct stat info;
    if (lstat(own, &info) == 0 && S_ISLNK(info.st_mode))
        watch_file(&job->link_watch, own);
    else
        watch_cancel(&job->link_watch);

    const char *path = is_present(own) ? own : is_present(shipped) ? shipped : NULL;
    bool has_gone = job->file && path != own && !str_eq(job->file, path);
    job->missing_since_ms = has_gone ? MIN(job->missing_since_ms, now_ms) : NEVER;
    job->reload_at_ms = NEVER;
    if (has_gone && now_ms < job->missing_since_ms + SAVE_GRACE_MS)
        job->reload_at_ms = job->missing_since_ms + SAVE_GRACE_MS;
    else if (path && strlen(job->name) > JOB_NAME_MAX)
        journal_problem("%s is skipped: its name is over %d bytes", path, JOB_NAME_MAX);
    else if (path)
        load(roster, job, path, shipped);
    else
        drop_file(job);
    free(shipped);
    free(own);
}

static void grant_request(const struct roster_folder *folder, const char *entry)
{
    char *name = job_name_of(entry, ".restart");
    char *path = xasprintf("%s/%s", folder->path, entry);
    struct job *job = name && unlink(path) == 0 ? find_job(folder->roster, name) : NULL;
    if (job && job->spec)
        job_handle(job, ON_RESTART);
    free(path);
    free(name);
}

void roster_refresh(struct roster *roster, int64_t now_ms)
{
    bool scanned = scan_if_needed(&roster->shipped, note_job_file);
    scanned |= scan_if_needed(&roster->own, note_job_file);
    LIST_EACH (job, &roster->jobs, struct job, link)
        if (scanned || job->reload_at_ms <= now_ms)
            reload(roster, job, now_ms);
    scan_if_needed(&roster->requests, grant_request);
}

static void remove_if_derived(const struct roster_folder *folder, const char *entry)
{
    if (!str_starts_with(entry, DERIVED_PREFIX) || !str_ends_with(entry, ".cfg"))
        return;
    struct err ignored;
    char *path = xasprintf("%s/%s", folder->path, entry);
    struct json *document = json_parse_file(path, JOB_FILE_MAX_BYTES, &ignored);
    if (json_get(document, "tag"))
        unlink(path);
    json_free(document);
    free(path);
}

void roster_remove_derived(const struct roster *roster)
{
    each_entry(&roster->own, remove_if_derived);
}
