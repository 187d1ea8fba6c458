#include "devices/agent/transfer.h"

#include "devices/agent/store.h"
#include "lib/card/vllm.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/units.h"

#include <stdalign.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A piece still arrives in this time at 35 KiB a second. */
#define CALL_TIMEOUT_MS 120000
#define HASHING_WAIT_MS 100
#define NETWORK_RETRY_MS 500
#define FIRST_FAILURE_RETRY_MS INT64_C(2000)
#define MAX_FAILURE_DOUBLINGS 8
#define MAX_PART_BYTES (4096 * GIB)

struct transfer *transfer_new(const char *data_dir, const struct bundle *bundle)
{
    struct transfer *transfer = aligned_alloc(alignof(struct transfer), sizeof *transfer);
    if (!transfer)
        BUG("out of memory: cannot start a transfer");
    *transfer = (struct transfer){.bundle = *bundle, .status.phase = PHASE_DOWNLOADING};
    if (store_holds(data_dir, bundle))
        transfer->status = (struct model_status){.phase = PHASE_IDLE, .progress = 1};
    return transfer;
}

void transfer_free(struct transfer *transfer)
{
    resumable_release(&transfer->copy);
    json_free(transfer->manifest);
    free(transfer);
}

/* The caller frees it. */
static char *route_for(const struct transfer *transfer, const char *path)
{
    char *name = url_escape(transfer->bundle.name);
    char *route = xasprintf("%s?kind=%s&name=%s&version=%s&part=%d&offset=%lld", path,
                            bundle_kind_name(transfer->bundle.kind), name, transfer->bundle.version,
                            transfer->part, (long long)transfer->copy.have);
    free(name);
    return route;
}

/* Returns the bytes of all parts, or -1. */
static int64_t check_manifest(const struct bundle *bundle, const struct json *manifest,
                              struct err *err)
{
    const struct json *parts = json_get(manifest, "parts");
    size_t n_parts = json_count(parts), most = bundle->kind == BUNDLE_MODEL ? BUNDLE_MAX_PARTS : 1;
    if (n_parts == 0 || n_parts > most)
        return fail(err, "the server lists %zu files, and there may be 1 to %zu", n_parts, most);
    int64_t total = 0;
    JSON_EACH (part, parts) {
        const char *digest = json_str(part, "blake2b", "");
        int64_t bytes = json_int(part, "bytes", 0);
        if (bytes < 1 || bytes > MAX_PART_BYTES || digest[strspn(digest, "0123456789abcdef")] ||
            strlen(digest) != sizeof(struct part_digest) - 1)
            return fail(err, "the server lists a file without a proper size and digest");
        /* Any other name is passed over, and the host names the file itself. */
        if (part == json_first(parts) && vllm_reads_file(json_str(part, "name", "")))
            return fail(err, "the server does not list the GGUF first");
        total += bytes;
    }
    return total;
}

static int ask_for_manifest(struct transfer *transfer, const char *data_dir,
                            struct server_client *server, struct err *err)
{
    char *route = route_for(transfer, JOIN_MANIFEST_PATH);
    struct json *reply = server_call(server, "GET", route, NULL, CALL_TIMEOUT_MS, err);
    free(route);
    if (!reply)
        return -1;
    if (json_get(reply, "hashed_bytes")) {
        snprintf(transfer->status.detail, sizeof transfer->status.detail,
                 "the server has read %s of it for its digest",
                 format_size(MAX(0, json_int(reply, "hashed_bytes", 0))).text);
        transfer->due_ms = monotonic_ms() + HASHING_WAIT_MS;
        json_free(reply);
        return 0;
    }
    transfer->manifest = reply;
    transfer->part = 1;
    transfer->earlier_bytes = transfer->n_fetched_bytes = 0;
    transfer->began_ms = monotonic_ms();
    transfer->status.total_bytes = check_manifest(&transfer->bundle, reply, err);
    return transfer->status.total_bytes < 0 ? -1 : store_begin(data_dir, &transfer->bundle, err);
}

static const struct json *present_part(const struct transfer *transfer)
{
    const struct json *entry = json_first(json_get(transfer->manifest, "parts"));
    for (int i = 1; i < transfer->part; i++)
        entry = json_next(entry);
    return entry;
}

static void start_hash(void *transfer)
{
    part_hasher_start(&((struct transfer *)transfer)->hasher);
}

static void add_to_hash(void *transfer, const void *bytes, size_t len)
{
    part_hasher_add(&((struct transfer *)transfer)->hasher, bytes, len);
}

static bool hash_matches(void *state)
{
    struct transfer *transfer = state;
    return str_eq(part_hasher_finish(&transfer->hasher).hex,
                  json_str(present_part(transfer), "blake2b", ""));
}

/* The partial file is named after the digest, so that no other version's is taken for it. */
static int begin_part(struct transfer *transfer, const char *data_dir, struct err *err)
{
    static const struct resumable_hash hash = {start_hash, add_to_hash, hash_matches};
    const struct json *part = present_part(transfer);
    char *path = store_part_path(data_dir, &transfer->bundle, json_get(transfer->manifest, "parts"),
                                 transfer->part);
    char *partial_path = xasprintf("%s.%.16s.partial", path, json_str(part, "blake2b", ""));
    transfer->copy =
        (struct resumable){path, partial_path, json_int(part, "bytes", 0), 0600, &hash, transfer};
    char *folder = path_folder(path);
    int rc = folder_create(folder, err);
    free(folder);
    return rc;
}

static int check_room(const struct resumable *copy, const char *data_dir, struct err *err)
{
    struct statvfs disk;
    int64_t needed = copy->size - copy->have;
    int64_t room =
        fstatvfs(copy->fd, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : needed;
    if (needed > room)
        return fail_as(err, ERR_DISK_FULL, "it needs %s more in %s, which has %s free",
                       format_size(needed).text, data_dir, format_size(room).text);
    return 0;
}

static int fetch_piece(struct transfer *transfer, struct server_client *server, struct err *err)
{
    struct buf piece = {0};
    char *route = route_for(transfer, JOIN_PIECE_PATH);
    int rc = server_download(server, route, BUNDLE_PIECE_BYTES, CALL_TIMEOUT_MS, &piece, err);
    if (rc == 0)
        rc = piece.len ? resumable_append(&transfer->copy, piece.data, piece.len, err)
                       : fail(err, "the server's file does not have the size that it listed");
    transfer->n_fetched_bytes += (int64_t)piece.len;
    STR_COPY(transfer->status.detail, "from the server");
    buf_release(&piece);
    free(route);
    return rc;
}

static int grow_part(struct transfer *transfer, const char *data_dir, struct server_client *server,
                     struct err *err)
{
    struct resumable *copy = &transfer->copy;
    if (copy->have < copy->size)
        return check_room(copy, data_dir, err) < 0 ? -1 : fetch_piece(transfer, server, err);
    if (resumable_matches(copy))
        return resumable_commit(copy, err);
    unlink(copy->partial_path);
    return fail(err, "the copy does not match the server's digest, and was discarded");
}

static int advance_part(struct transfer *transfer, const char *data_dir,
                        struct server_client *server, struct err *err)
{
    struct resumable *copy = &transfer->copy;
    if (!copy->path && begin_part(transfer, data_dir, err) < 0)
        return -1;
    if (copy->stage < RESUMABLE_GROWING)
        STR_COPY(transfer->status.detail, "checking what is on disk");
    if ((copy->stage < RESUMABLE_GROWING ? resumable_read_back(copy, err)
                                         : grow_part(transfer, data_dir, server, err)) < 0)
        return -1;
    if (copy->stage == RESUMABLE_WHOLE) {
        transfer->earlier_bytes += copy->size;
        transfer->part++;
        resumable_release(copy);
    }
    return 0;
}

static void note_progress(struct transfer *transfer)
{
    struct model_status *status = &transfer->status;
    status->phase = PHASE_DOWNLOADING;
    status->failure = (struct err){0};
    status->done_bytes = transfer->earlier_bytes + transfer->copy.have;
    status->progress = (double)status->done_bytes / (double)status->total_bytes;
    status->bytes_per_second =
        transfer->n_fetched_bytes * 1000 / MAX(1, monotonic_ms() - transfer->began_ms);
    if (status->bytes_per_second > 0)
        status->eta_ms =
            (status->total_bytes - status->done_bytes) * 1000 / status->bytes_per_second;
}

static int advance(struct transfer *transfer, const char *data_dir, struct server_client *server,
                   struct err *err)
{
    if (!transfer->manifest)
        return ask_for_manifest(transfer, data_dir, server, err);
    if (advance_part(transfer, data_dir, server, err) < 0)
        return -1;
    note_progress(transfer);
    if (transfer->earlier_bytes < transfer->status.total_bytes)
        return 0;
    if (store_finish(data_dir, &transfer->bundle, transfer->manifest, err) < 0)
        return -1;
    log_info("has the %s %s: %s, of which %s came from the server now",
             bundle_kind_name(transfer->bundle.kind), transfer->bundle.name,
             format_size(transfer->earlier_bytes).text,
             format_size(transfer->n_fetched_bytes).text);
    transfer->status = (struct model_status){.phase = PHASE_IDLE, .progress = 1};
    return 0;
}

/* What passes by itself: the server is away or busy, or is about to assign another version. */
static bool is_passing(const struct err *err)
{
    return err->code == ERR_NETWORK || err->code == ERR_OVERLOADED || err->code == ERR_NOT_FOUND ||
           err->code == ERR_UNAUTHORIZED;
}

static void give_up_for_now(struct transfer *transfer, const struct err *err)
{
    int64_t wait_ms = FIRST_FAILURE_RETRY_MS << MIN(transfer->n_failures, MAX_FAILURE_DOUBLINGS);
    struct model_status *status = &transfer->status;
    *status = (struct model_status){.phase = PHASE_FAILED};
    err_set(&status->failure, err->code, "cannot copy the %s %s: %s",
            bundle_kind_name(transfer->bundle.kind), transfer->bundle.name, err->message);
    err_advise(&status->failure, "the host tries again after %s", format_duration(wait_ms).text);
    log_warning("%s", status->failure.message);
    transfer->n_failures++;
    transfer->due_ms = monotonic_ms() + wait_ms;
    resumable_release(&transfer->copy);
    json_free(transfer->manifest);
    transfer->manifest = NULL;
}

void transfer_step(struct transfer *transfer, const char *data_dir, struct server_client *server)
{
    struct err err;
    if (advance(transfer, data_dir, server, &err) == 0)
        return;
    if (is_passing(&err)) {
        STR_COPY(transfer->status.detail, err.message);
        transfer->due_ms = monotonic_ms() + NETWORK_RETRY_MS;
    } else {
        give_up_for_now(transfer, &err);
    }
}
