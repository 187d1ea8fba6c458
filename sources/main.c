/* kennel-sources: fetches a source of code, scans it into a corpus, and indexes and embeds that. */
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "sources/embedding.h"
#include "sources/git.h"
#include "sources/history.h"
#include "sources/indexer.h"
#include "sources/scan.h"
#include "sources/unpack.h"

#include <fcntl.h>
#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_UNPACKED_BYTES (4 * GIB)

static const char usage[] =
    "usage: kennel-sources [--data DIR] scan NAME [--no-fetch]\n"
    "       kennel-sources [--data DIR] index NAME\n"
    "       kennel-sources [--data DIR] embed NAME MODEL\n"
    "       kennel-sources [--data DIR] key NAME\n"
    "       kennel-sources [--data DIR] edits RUN\n"
    "\n"
    "NAME is a folder of DIR/sources. `kennel source` has the server run this program.\n";

struct source_job {
    const char *data_dir, *name;
    bool no_fetch, is_narrowed;
    char *folder;
    struct source_settings settings;
    struct progress_file report;
    struct corpus_writer writer;
};

static int scan_tree(struct source_job *job, const char *root, struct err *err)
{
    char *scratch = xasprintf("%s/scratch", job->folder);
    struct listing_request request = {root, job->data_dir, &job->settings, scratch, &job->report};
    struct listing listing = {0};
    struct buf revision = {0};
    bool failed = (job->settings.kind == SOURCE_GIT && git_revision(root, &revision, err) < 0) ||
                  listing_make(&request, &listing, err) < 0 ||
                  scan_files(&request, &listing, &job->writer, err) < 0;
    STR_COPY(job->writer.corpus.revision, buf_str(&revision));
    buf_release(&revision);
    listing_release(&listing);
    free(scratch);
    return failed ? -1 : corpus_writer_commit(&job->writer, err);
}

/* The last files stay until the new ones have been scanned. `archive` is NULL for git. */
static int fetch_and_scan(struct source_job *job, const char *archive, const char *files,
                          struct err *err)
{
    char *fresh = xasprintf("%s.partial", files);
    struct unpack_limits limits = {MAX_UNPACKED_BYTES, LISTING_MAX_FILES};
    bool failed =
        file_remove_tree(fresh, err) < 0 ||
        (archive ? unpack_archive(archive, fresh, limits, &job->report, err)
                 : git_clone(job->folder, &job->settings, 1, fresh, &job->report, err)) < 0 ||
        scan_tree(job, fresh, err) < 0 || folder_replace(fresh, files, err) < 0;
    file_remove_tree(fresh, &(struct err){0});
    free(fresh);
    return failed ? -1 : 0;
}

/* A new upload is moved aside first, since a newer one may come meanwhile. */
static int scan_upload(struct source_job *job, const char *files, struct err *err)
{
    char *kept = source_path(job->data_dir, job->name, SOURCE_UPLOAD);
    char *new = source_path(job->data_dir, job->name, SOURCE_NEW_UPLOAD);
    char *tried = xasprintf("%s.tried", kept);
    int rc = file_exists(new) ? file_rename_durably(new, tried, err) : 0;
    bool is_new = file_exists(tried);
    if (rc == 0)
        rc = fetch_and_scan(job, is_new ? tried : kept, files, err);
    if (is_new && rc == 0)
        rc = file_rename_durably(tried, kept, err);
    else if (is_new && !file_exists(kept))
        rename(tried, kept);
    else if (is_new && err->code != ERR_DISK_FULL && err->code != ERR_INTERNAL)
        unlink(tried);
    free(tried);
    free(new);
    free(kept);
    return rc;
}

static int refresh(struct source_job *job, struct err *err)
{
    const char *location = job->settings.location;
    if (job->settings.kind == SOURCE_FOLDER)
        return scan_tree(job, location, err);
    char *files = source_path(job->data_dir, job->name, SOURCE_FILES);
    int rc = job->no_fetch && is_folder(files) ? scan_tree(job, files, err)
             : !location                       ? scan_upload(job, files, err)
                         : fetch_and_scan(job, job->settings.kind == SOURCE_GIT ? NULL : location,
                                          files, err);
    free(files);
    return rc;
}

/* An exclusion holds even though the files cannot be read. */
static void narrow_last_scan(struct source_job *job, const char *corpus_path)
{
    struct err err;
    corpus_writer_release(&job->writer);
    if (corpus_writer_open(&job->writer, corpus_path, &err) < 0 ||
        !scan_narrow(&job->settings.overrides, &job->writer))
        return;
    job->is_narrowed = corpus_writer_commit(&job->writer, &err) == 0;
    if (!job->is_narrowed)
        log_warning("%s", err.message);
}

static int read_and_refresh(struct source_job *job, struct err *err)
{
    char *settings_path = source_path(job->data_dir, job->name, SOURCE_SETTINGS);
    char *corpus_path = source_path(job->data_dir, job->name, SOURCE_CORPUS);
    struct json *json = json_parse_file(settings_path, SOURCE_MAX_SETTINGS_BYTES, err);
    bool failed = !json || source_settings_from_json(json, &job->settings, err) < 0 ||
                  corpus_writer_open(&job->writer, corpus_path, err) < 0;
    if (!failed && (failed = refresh(job, err) < 0))
        narrow_last_scan(job, corpus_path);
    free(job->settings.overrides.items);
    json_free(json);
    free(corpus_path);
    free(settings_path);
    return failed ? -1 : 0;
}

/* Takes the summary, which may be NULL. */
static void report_end(struct source_job *job, struct json *summary, const char *revision,
                       const struct err *failure)
{
    struct json *figures = json_new_object();
    json_set(figures, "summary", summary);
    json_set_str(figures, "revision", *revision ? revision : NULL);
    progress_file_publish(&job->report, failure ? "failed" : "done", !failure, figures, failure);
    free(job->report.path);
}

static int run_scan(struct source_job *job, struct err *err)
{
    job->report.path = xasprintf("%s/run/sources/%s.json", job->data_dir, job->name);
    int rc = read_and_refresh(job, err);
    const struct corpus *corpus = &job->writer.corpus;
    struct corpus_counts counts = corpus_count(corpus);
    if (rc == 0)
        log_info("scanned %zu files: %d to train on, and %d held out", corpus->n_files,
                 (int)counts.train_files, (int)counts.held_out_files);
    report_end(job, rc == 0 || job->is_narrowed ? corpus_summary(corpus) : NULL, corpus->revision,
               rc < 0 ? err : NULL);
    corpus_writer_release(&job->writer);
    return rc;
}

static int run_index(struct source_job *job, struct err *err)
{
    struct index_state state = {0};
    job->report.path = xasprintf("%s/run/indexes/%s.json", job->data_dir, job->name);
    int rc = indexer_update(job->folder, &job->report, &state, err);
    if (rc == 0)
        log_info("the index has %d files and %d definitions", (int)state.files,
                 (int)state.definitions);
    report_end(job, rc == 0 ? index_state_to_json(&state) : NULL, state.revision,
               rc < 0 ? err : NULL);
    return rc;
}

static int run_embed(struct source_job *job, const char *model, struct err *err)
{
    struct json *summary = json_new_object();
    job->report.path = xasprintf("%s/run/vectors/%s.json", job->data_dir, job->name);
    int rc = embedding_update(job->data_dir, job->folder, model, &job->report, summary, err);
    log_info("embedded %d of %d passages", (int)json_int(summary, "embedded", 0),
             (int)json_int(summary, "passages", 0));
    report_end(job, summary, "", rc < 0 ? err : NULL);
    return rc;
}

static int run_edits(struct source_job *job, struct err *err)
{
    job->report.path = xasprintf("%s/run/edits/%s.json", job->data_dir, job->name);
    int rc = history_write_corpus(job->data_dir, job->name, &job->report, err);
    report_end(job, NULL, "", rc < 0 ? err : NULL);
    return rc;
}

/* A source's scans and indexings take turns. */
static int run_in_turn(struct source_job *job, int (*run)(struct source_job *, struct err *),
                       struct err *err)
{
    int lock = open(job->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return fail_errno(err, "cannot open %s", job->folder);
    job_report_waiting();
    flock(lock, LOCK_EX);
    job_report_progress();
    int rc = run(job, err);
    close(lock);
    return rc;
}

static int print_key(const struct source_job *job, struct err *err)
{
    struct buf key = {0};
    int rc = folder_create(job->folder, err) < 0 ? -1 : git_deploy_key(job->folder, &key, err);
    if (rc == 0)
        puts(buf_str(&key));
    buf_release(&key);
    return rc;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"data", required_argument, NULL, 'd'},
                                            {"no-fetch", no_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct source_job job = {0};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) == 'd' || option == 'n') {
        if (option == 'd')
            job.data_dir = optarg;
        else
            job.no_fetch = true;
    }
    const char *command = option == -1 && argc - optind == 2 ? argv[optind] : "";
    bool embeds = option == -1 && argc - optind == 3 && str_eq(argv[optind], "embed");
    if (!embeds && !str_eq(command, "scan") && !str_eq(command, "index") &&
        !str_eq(command, "key") && !str_eq(command, "edits")) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_NO_RETRY;
    }

    job_start();
    signal(SIGXFSZ, SIG_IGN);       /* so that a limit on file size is an error, like a full disk */
    setlocale(LC_CTYPE, "C.UTF-8"); /* libarchive gives names in the locale's encoding */
    job_report_ready();
    char *data_dir = data_dir_resolve(job.data_dir);
    job.data_dir = data_dir;
    job.name = argv[optind + 1];
    job.folder = source_path(data_dir, job.name, NULL);
    struct err err;
    int rc = embeds                     ? run_embed(&job, argv[optind + 2], &err)
             : str_eq(command, "edits") ? run_edits(&job, &err)
             : str_eq(command, "key")
                 ? print_key(&job, &err)
                 : run_in_turn(&job, str_eq(command, "scan") ? run_scan : run_index, &err);
    if (rc < 0)
        log_error("%s", err.message);
    free(job.folder);
    free(data_dir);
    return rc < 0 ? EXIT_NO_RETRY : 0;
}
