/* The routes by which a host copies a bundle: its manifest, and then its files piece by piece. The
 * disk is read off the loop, and each piece needs the token again, so a revocation ends a copy. */
#include <stdatomic.h>

#include "lib/adapter/adapter_file.h"
#include "lib/common/file.h"
#include "lib/common/split_name.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/replica.h"
#include "webgui/hosts/hosts.h"
#include "webgui/http/deferred.h"

#define MAX_PIECES_AT_ONCE 16

/* A bundle's sizes and digests, which are made when a host first asks. */
struct manifest {
    struct link link;
    struct bundle bundle;
    char *path, *card_path; /* of its first file; the second is NULL for an adapter */
    bool ready;
    _Atomic int64_t n_hashed_bytes;
    /* The background thread's until `ready`. */
    struct json *json; /* NULL after a failure */
    struct err err;
};

struct piece {
    struct deferred reply;
    char *path;
    int64_t offset;
    struct buf bytes;
    int rc;
    struct err err;
};

static struct list manifests;
static int n_pieces;

/* The path of the bundle's first file, which the caller frees; NULL if the server has none such. */
static char *path_of(const struct bundle *wanted)
{
    struct model_adapter adapter;
    for (size_t i = 0; wanted->kind == BUNDLE_ADAPTER && fleet.hooks.adapter_at(i, &adapter); i++) {
        struct bundle present = bundle_of_adapter(adapter.name, adapter.digest);
        if (bundle_eq(&present, wanted))
            return adapter_path(config.data_dir, adapter.name);
    }
    struct member *member = member_assigned(wanted->name);
    bool is_there = member && !engine_of(member)->server && bundle_eq(&member->bundle, wanted) &&
                    !member_forget_outdated_card(member);
    return is_there ? xstrdup(member->card.path) : NULL;
}

/* Or NULL, and the call has been answered. */
static char *path_for_call(struct http_call *call, struct bundle *bundle)
{
    struct err err;
    char *path = NULL;
    if (bundle_parse(http_query(call, "kind"), http_query(call, "name"),
                     http_query(call, "version"), bundle, &err) < 0)
        http_fail(call, &err);
    else if (!(path = path_of(bundle)))
        http_fail_as(call, ERR_NOT_FOUND, "the server no longer has that version of the %s %s",
                     bundle_kind_name(bundle->kind), bundle->name);
    return path;
}

static int describe_part(struct manifest *manifest, const char *path, struct json *part)
{
    struct part_hasher hasher;
    struct buf piece = {0};
    int rc;
    part_hasher_start(&hasher);
    do {
        buf_truncate(&piece, 0);
        rc = part_read_piece(path, hasher.n_bytes, &piece, &manifest->err);
        part_hasher_add(&hasher, buf_str(&piece), piece.len);
        manifest->n_hashed_bytes += (int64_t)piece.len;
    } while (rc == 0 && piece.len > 0);
    json_set_int(part, "bytes", hasher.n_bytes);
    json_set_str(part, "blake2b", part_hasher_finish(&hasher).hex);
    buf_release(&piece);
    return rc;
}

/* Hosts are told none of the server's paths. */
static int add_card(struct manifest *manifest, struct json *json)
{
    struct json *card = json_parse_file(manifest->card_path, MIB, &manifest->err);
    if (!card)
        return -1;
    json_remove(card, "path");
    json_remove(card, "tokenizer_path");
    json_remove(card, "source");
    json_set(json, "card", card);
    return 0;
}

static void make_manifest(void *context)
{
    struct manifest *manifest = context;
    struct json *json = json_new_object(), *parts = json_set_array(json, "parts");
    int rc = manifest->card_path ? add_card(manifest, json) : 0;
    for (int part = 1; rc == 0 && part <= split_name_parse(manifest->path).n_parts; part++) {
        char *path = split_name_of_part(manifest->path, part);
        rc = describe_part(manifest, path, json_push_object(parts));
        free(path);
    }
    if (rc == 0)
        manifest->json = json;
    else
        json_free(json);
}

static void mark_ready(void *manifest)
{
    ((struct manifest *)manifest)->ready = true;
}

static void manifest_free(struct manifest *manifest)
{
    list_remove(&manifests, &manifest->link);
    json_free(manifest->json);
    free(manifest->card_path);
    free(manifest->path);
    free(manifest);
}

/* One is kept for each name, of its latest version. */
static struct manifest *manifest_of(const struct bundle *bundle, const char *path)
{
    LIST_EACH (kept, &manifests, struct manifest, link) {
        if (bundle_eq(&kept->bundle, bundle))
            return kept;
        if (kept->ready && kept->bundle.kind == bundle->kind &&
            str_eq(kept->bundle.name, bundle->name))
            manifest_free(kept);
    }
    struct manifest *manifest = xcalloc(1, sizeof *manifest);
    manifest->bundle = *bundle;
    manifest->path = xstrdup(path);
    if (bundle->kind == BUNDLE_MODEL)
        manifest->card_path = data_path("models/%s/card.json", bundle->name);
    list_append(&manifests, &manifest->link);
    run_in_background(make_manifest, mark_ready, manifest);
    return manifest;
}

static void get_manifest(struct http_call *call)
{
    struct bundle bundle;
    char *path = path_for_call(call, &bundle);
    if (!path)
        return;
    struct manifest *manifest = manifest_of(&bundle, path);
    free(path);
    if (!manifest->ready) {
        struct json *body = json_new_object();
        json_set_int(body, "hashed_bytes", manifest->n_hashed_bytes);
        http_reply_json(call, 202, body);
    } else if (manifest->json) {
        http_reply_json(call, 200, json_copy(manifest->json));
    } else {
        http_fail(call, &manifest->err);
        manifest_free(manifest);
    }
}

static void read_piece(void *context)
{
    struct piece *piece = context;
    piece->rc = part_read_piece(piece->path, piece->offset, &piece->bytes, &piece->err);
}

static void send_piece(void *context)
{
    struct piece *piece = context;
    if (piece->rc < 0)
        deferred_fail(&piece->reply, &piece->err);
    else if (piece->reply.call)
        http_reply(piece->reply.call, 200, "application/octet-stream", buf_str(&piece->bytes),
                   piece->bytes.len);
    n_pieces--;
    buf_release(&piece->bytes);
    free(piece->path);
    free(piece);
}

static void get_piece(struct http_call *call)
{
    struct bundle bundle;
    struct err err;
    int64_t part = 1, offset = 0;
    char *path = path_for_call(call, &bundle);
    if (!path)
        return;
    if (http_query_int(call, "part", 1, split_name_parse(path).n_parts, &part, &err) < 0 ||
        http_query_int(call, "offset", 0, JSON_INT_MAX, &offset, &err) < 0) {
        http_fail(call, &err);
    } else if (n_pieces == MAX_PIECES_AT_ONCE) {
        http_fail_as(call, ERR_OVERLOADED, "the server is reading %d pieces for other hosts",
                     MAX_PIECES_AT_ONCE);
    } else {
        struct piece *piece = xcalloc(1, sizeof *piece);
        piece->path = split_name_of_part(path, (int)part);
        piece->offset = offset;
        n_pieces++;
        deferred_begin(&piece->reply, call);
        run_in_background(read_piece, send_piece, piece);
    }
    free(path);
}

const struct route bundle_routes[] = {
    {"GET", JOIN_MANIFEST_PATH, ACCESS_HOST, get_manifest, NULL, NULL},
    {"GET", JOIN_PIECE_PATH, ACCESS_HOST, get_piece, NULL, NULL},
    {0},
};
