#include "models/hub/download.h"

#include <unistd.h>

#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/resumable.h"
#include "lib/common/units.h"
#include "models/disk.h"
#include "models/hub/request.h"

#define NOTE_FORMAT 1
#define NOTE_MAX_BYTES (16 * KIB)
#define MAX_FAILURES 4
/* A connection that has worked is worth waiting for: about a minute in all. */
#define MAX_FAILURES_MIDWAY 10

struct download {
    const struct downloader *downloader;
    const struct hub_file *file;
    struct progress *progress;
    struct resumable copy;
    struct digest digest;
    int64_t n_counted; /* of its bytes, in the progress */
    char *note_path;   /* says which version of the file the partial one is the start of */
    char etag[256];
    bool is_resumed;
    bool is_receiving; /* the current reply's headers have been accepted */
    bool must_restart;
};

static char *partial_path_of(const struct downloader *downloader, const struct hub_file *file)
{
    return xasprintf("%s/%s.partial", downloader->folder, path_base_name(file->path));
}

static char *url_of(const struct downloader *downloader, const struct hub_file *file)
{
    struct buf url = {0};
    buf_printf(&url, "%s/%s/resolve/main", downloader->hub->endpoint, downloader->repository);
    for (const char *at = file->path; *at; at += *at == '/') {
        size_t len = strcspn(at, "/");
        char *segment = len ? curl_easy_escape(downloader->hub->curl, at, (int)len) : NULL;
        buf_printf(&url, "/%s", segment ? segment : "");
        curl_free(segment);
        at += len;
    }
    return buf_detach(&url);
}

int64_t download_bytes_missing(const struct downloader *downloader, const struct hub_file *file,
                               const char *path)
{
    char *partial_path = partial_path_of(downloader, file);
    int64_t have = disk_file_bytes(path) == file->size ? file->size : disk_file_bytes(partial_path);
    free(partial_path);
    return file->size - CLAMP(have, 0, file->size);
}

static void start_digest(void *state)
{
    struct download *download = state;
    progress_jump(download->progress, -download->n_counted);
    download->n_counted = 0;
    if (strlen(download->file->hash) == DIGEST_HEX_SIZE - 1)
        digest_start_sha256(&download->digest);
    else
        digest_start_git_blob(&download->digest, download->file->size);
}

static void add_to_digest(void *state, const void *bytes, size_t len)
{
    struct download *download = state;
    digest_add(&download->digest, bytes, len);
    download->n_counted += (int64_t)len;
    (download->is_receiving ? progress_advance : progress_jump)(download->progress, (int64_t)len);
}

static bool has_right_hash(void *state)
{
    struct download *download = state;
    char hash[DIGEST_HEX_SIZE];
    digest_finish(&download->digest, hash);
    return !download->file->hash[0] || str_eq(hash, download->file->hash);
}

static int restart(struct download *download, const char *reason, struct err *err)
{
    if (download->copy.have)
        progress_warn(download->progress, "starting %s again: %s", download->file->path, reason);
    download->is_resumed = download->must_restart = false;
    return resumable_restart(&download->copy, err);
}

static int write_note(struct download *download, struct err *err)
{
    struct json *note = json_new_object();
    json_set_int(note, "format", NOTE_FORMAT);
    json_set_str(note, "hash", download->file->hash);
    json_set_str(note, "etag", download->etag);
    json_set_int(note, "size", download->file->size);
    int rc = json_publish(download->note_path, note, PUBLISH_VOLATILE, err);
    json_free(note);
    return rc;
}

/* Without a note, as after a power cut, the hash alone will tell at the end. */
static bool can_resume(struct download *download)
{
    const struct hub_file *file = download->file;
    struct err ignored;
    struct json *note = json_parse_file(download->note_path, NOTE_MAX_BYTES, &ignored);
    STR_COPY(download->etag, json_str(note, "etag", ""));
    bool same = str_eq(json_str(note, "hash", file->hash), file->hash) &&
                json_int(note, "size", file->size) == file->size;
    json_free(note);
    return same && (file->hash[0] || download->etag[0]);
}

static int resume(struct download *download, struct err *err)
{
    if (download->copy.have == 0)
        return 0;
    if (!can_resume(download))
        return restart(download, "it has changed on the hub", err);
    log_info("resuming %s after %s", download->file->path, format_size(download->copy.have).text);
    download->is_resumed = true;
    return 0;
}

static int accept_reply(struct download *download, const struct hub_reply *reply, struct err *err)
{
    bool has_changed = download->copy.have && download->etag[0] && reply->etag[0] &&
                       !str_eq(download->etag, reply->etag);
    if (reply->status == 206 && (reply->range_start != download->copy.have || has_changed)) {
        download->must_restart = download->copy.have > 0;
        return fail_as(err, ERR_NETWORK,
                       "the hub sent the wrong part of %s" REMEDY "check the mirror",
                       download->file->path);
    }
    download->is_receiving = true;
    progress_detail(download->progress, download->file->path);
    if (reply->status == 206)
        return 0;
    STR_COPY(download->etag, reply->etag);
    if (restart(download, has_changed ? "its ETag has changed" : "the server cannot resume", err) <
        0)
        return -1;
    return write_note(download, err);
}

static int on_bytes(struct hub_request *request, const char *bytes, size_t len, struct err *err)
{
    struct download *download = request->context;
    if (!download->is_receiving && accept_reply(download, &request->reply, err) < 0)
        return -1;
    if (resumable_append(&download->copy, bytes, len, err) == 0)
        return 0;
    if (err->code != ERR_TOO_LARGE)
        return -1;
    return fail_as(err, ERR_NETWORK,
                   "%s is longer than the %s that the hub lists" REMEDY
                   "retry, or check the mirror",
                   download->file->path, format_size(download->file->size).text);
}

static int get_rest(struct download *download, struct hub_request *request, struct err *err)
{
    request->from = download->copy.have;
    download->is_receiving = false;
    download->is_resumed = download->copy.have > 0;
    if (hub_get(download->downloader->hub, request, err) < 0) {
        download->must_restart |= request->from > 0 && request->reply.status == 416;
        return -1;
    }
    if (download->copy.have == download->file->size)
        return 0;
    request->may_pass = true;
    return fail_as(err, ERR_NETWORK, "%s ended after %s of %s" REMEDY "retry, or check the mirror",
                   download->file->path, format_size(download->copy.have).text,
                   format_size(download->file->size).text);
}

static int get_all(struct download *download, struct err *err)
{
    char *url = url_of(download->downloader, download->file);
    struct hub_request request = {
        .url = url,
        .repository = download->downloader->repository,
        .if_range = download->etag,
        .on_bytes = on_bytes,
        .context = download,
        .progress = download->progress,
    };
    /* Only getting further than ever counts as success, or a server that cannot resume and always
     * drops the connection would be tried for ever. */
    int64_t start = download->copy.have, furthest = start;
    int rc = 0, n_failures = 0;
    while (rc == 0 && download->copy.have < download->file->size &&
           get_rest(download, &request, err) < 0) {
        n_failures = download->copy.have > furthest ? 1 : n_failures + 1;
        furthest = MAX(furthest, download->copy.have);
        int limit = furthest > start ? MAX_FAILURES_MIDWAY : MAX_FAILURES;
        if (download->must_restart && n_failures < limit)
            rc = restart(download, "the server cannot continue it", err);
        else if (!hub_wait_to_retry(&request, n_failures, limit, err))
            rc = -1;
    }
    free(url);
    return rc;
}

static void remove_partial(const struct download *download)
{
    unlink(download->copy.partial_path);
    unlink(download->note_path);
}

static int get_verified(struct download *download, struct err *err)
{
    if (resume(download, err) < 0 || get_all(download, err) < 0)
        return -1;
    if (resumable_matches(&download->copy))
        return 0;
    if (download->is_resumed) {
        if (restart(download, "the part on disk was damaged", err) < 0 ||
            get_all(download, err) < 0)
            return -1;
        if (resumable_matches(&download->copy))
            return 0;
    }
    remove_partial(download);
    return fail_as(
        err, ERR_NETWORK,
        "%s of %s arrived without the hash that the hub lists (%s), and was deleted" REMEDY
        "retry, and if it happens again check the mirror or proxy",
        download->file->path, download->downloader->repository, download->file->hash);
}

int download_file(const struct downloader *downloader, const struct hub_file *file,
                  const char *path, struct err *err)
{
    static const struct resumable_hash hash = {start_digest, add_to_digest, has_right_hash};
    struct download download = {
        .downloader = downloader,
        .file = file,
        .progress = downloader->progress,
        .copy = {xstrdup(path), partial_path_of(downloader, file), file->size, 0666, &hash,
                 &download},
        .note_path = xasprintf("%s/.%s.resume", downloader->folder, path_base_name(file->path)),
    };
    int rc = 0;
    progress_detail(downloader->progress, file->path);
    while (rc == 0 && download.copy.stage < RESUMABLE_GROWING)
        rc = resumable_read_back(&download.copy, err);
    if (rc == 0 && download.copy.stage == RESUMABLE_GROWING)
        rc = get_verified(&download, err) < 0 || disk_disown(path, err) < 0
                 ? -1
                 : resumable_commit(&download.copy, err);
    if (rc == 0 || disk_file_bytes(download.copy.partial_path) == 0)
        remove_partial(&download);
    resumable_release(&download.copy);
    digest_release(&download.digest);
    free(download.note_path);
    return rc;
}
