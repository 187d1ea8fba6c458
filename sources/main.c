/* kennel-sources: fetches a source of code, scans it into a corpus, and indexes that. */
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "sources/git.h"
#include "sources/indexer.h"
#include "sources/scan.h"
#include "sources/unpack.h"

#include <fcntl.h>
#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_SETTINGS_BYTES (64 * MIB)
#define MAX_UNPACKED_BYTES (4 * GIB)

static const char usage[] =
    "usage: kennel-sources [--data DIR] scan NAME [--no-fetch]\n"
    "       kennel-sources [--data DIR] index NAME\n"
    "       kennel-sources [--data DIR] key NAME\n"
    "\n"
    "NAME is a folder of DIR/sources. `kennel source` has the server run this program.\n";

struct source_job {
    const char *data_dir, *name;
    bool no_fetch;
    char *folder;
    struct source_settings settings;
    struct scan_report report;
    struct corpus_writer writer;
};

static int scan_tree(struct source_job *job, const char *root, struct err *err)
{
    char *scratch = xasprintf("%s/scratch", job->folder);
    struct listing_request request = {root, job->data_dir, &job->settings, scratch, &job->report};
    struct listing listing;
    int rc = listing_make(&request, &listing, err);
    if (rc == 0)
        rc = scan_files(root, &listing, &job->writer, &job->report, err);
    listing_release(&listing);
    free(scratch);
    return rc < 0 ? -1 : corpus_writer_commit(&job->writer, err);
}

static int fetch_into(struct source_job *job, const char *target, struct err *err)
{
    const char *location = job->settings.location;
    if (job->settings.kind == SOURCE_GIT)
        return git_clone(job->folder, &job->settings, target, &job->report, err);
    char *upload = source_path(job->data_dir, job->name, SOURCE_UPLOAD);
    struct unpack_limits limits = {MAX_UNPACKED_BYTES, LISTING_MAX_FILES};
    int rc = unpack_archive(location ? location : upload, target, limits, &job->report, err);
    free(upload);
    return rc;
}

/* The last files stay until the new ones are all there. */
static int fetch(struct source_job *job, const char *files, struct err *err)
{
    char *fresh = xasprintf("%s.partial", files);
    bool failed = file_remove_tree(fresh, err) < 0 || fetch_into(job, fresh, err) < 0 ||
                  folder_replace(fresh, files, err) < 0;
    struct err ignored;
    file_remove_tree(fresh, &ignored);
    free(fresh);
    return failed ? -1 : 0;
}

static int refresh(struct source_job *job, struct err *err)
{
    if (job->settings.kind == SOURCE_FOLDER)
        return scan_tree(job, job->settings.location, err);
    char *files = source_path(job->data_dir, job->name, SOURCE_FILES);
    struct buf revision = {0};
    int rc = job->no_fetch && is_folder(files) ? 0 : fetch(job, files, err);
    if (rc == 0 && job->settings.kind == SOURCE_GIT)
        rc = git_revision(files, &revision, err);
    STR_COPY(job->writer.corpus.revision, buf_str(&revision));
    if (rc == 0)
        rc = scan_tree(job, files, err);
    buf_release(&revision);
    free(files);
    return rc;
}

static int read_and_refresh(struct source_job *job, struct err *err)
{
    char *settings_path = source_path(job->data_dir, job->name, SOURCE_SETTINGS);
    char *corpus_path = source_path(job->data_dir, job->name, SOURCE_CORPUS);
    struct json *json = json_parse_file(settings_path, MAX_SETTINGS_BYTES, err);
    bool failed = !json || source_settings_from_json(json, &job->settings, err) < 0 ||
                  corpus_writer_open(&job->writer, corpus_path, err) < 0 || refresh(job, err) < 0;
    free(job->settings.overrides);
    json_free(json);
    free(corpus_path);
    free(settings_path);
    return failed ? -1 : 0;
}

static int run_scan(struct source_job *job, struct err *err)
{
    job->report = scan_report_new(job->data_dir, "sources", job->name);
    int rc = read_and_refresh(job, err);
    const struct corpus *corpus = &job->writer.corpus;
    if (rc < 0) {
        scan_report_failure(&job->report, err);
    } else {
        struct corpus_counts counts = corpus_count(corpus);
        log_info("scanned %zu files: %d to train on, and %d held out", corpus->n_files,
                 (int)counts.train_files, (int)counts.held_out_files);
        scan_report_done(&job->report, corpus_summary(corpus), corpus->revision);
    }
    corpus_writer_release(&job->writer);
    return rc;
}

static int run_index(struct source_job *job, struct err *err)
{
    struct index_state state;
    job->report = scan_report_new(job->data_dir, "indexes", job->name);
    if (indexer_update(job->folder, &job->report, &state, err) < 0) {
        scan_report_failure(&job->report, err);
        return -1;
    }
    log_info("the index has %d files and %d definitions", (int)state.files, (int)state.definitions);
    scan_report_done(&job->report, index_state_to_json(&state), state.revision);
    return 0;
}

/* The jobs of one source take turns. */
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
    if (!str_eq(command, "scan") && !str_eq(command, "index") && !str_eq(command, "key")) {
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
    int rc = str_eq(command, "key")
                 ? print_key(&job, &err)
                 : run_in_turn(&job, str_eq(command, "scan") ? run_scan : run_index, &err);
    if (rc < 0)
        log_error("%s", err.message);
    free(job.folder);
    free(data_dir);
    return rc < 0 ? EXIT_NO_RETRY : 0;
}
