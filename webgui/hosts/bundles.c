/* The routes by which a host copies a bundle: its manifest, and then its files piece by piece. The
 * disk is read off the loop, and each piece needs the token again, so a revocation ends a copy. */
#include <dirent.h>
#include <stdatomic.h>

#include "lib/adapter/adapter_file.h"
#include "lib/card/vllm.h"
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
    struct json *paths;
    char *card_path; /* NULL for an adapter */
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

static void push_path(struct json *paths, char *path)
{
    json_push(paths, json_new_str(path));
    free(path);
}

/* Takes `first`, the first part of a GGUF. */
static struct json *parts_of(char *first)
{
    struct json *paths = json_new_array();
    for (int part = 1; part <= split_name_parse(first).n_parts; part++)
        push_path(paths, split_name_of_part(first, part));
    free(first);
    return paths;
}

static void add_safetensors(const struct card *card, struct json *paths)
{
    char *folder = vllm_weights_folder(config.data_dir, card);
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (vllm_reads_file(entries[i]->d_name))
            push_path(paths, xasprintf("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    free(folder);
}

/* The bundle's files, which the caller frees; NULL if the server has none such. */
static struct json *paths_of(const struct bundle *wanted)
{
    struct model_adapter adapter;
    for (size_t i = 0; wanted->kind == BUNDLE_ADAPTER && fleet.hooks.adapter_at(i, &adapter); i++) {
        struct bundle present = bundle_of_adapter(adapter.name, adapter.digest);
        if (bundle_eq(&present, wanted))
            return parts_of(adapter_path(config.data_dir, adapter.name));
    }
    struct member *member = member_assigned(wanted->name);
    bool is_there = member && engine_of(member)->runs_on_hosts &&
                    bundle_eq(&member->bundle, wanted) && !member_forget_outdated_card(member);
    struct json *paths = is_there ? parts_of(xstrdup(member->card.path)) : NULL;
    if (paths && member->model.engine == ENGINE_VLLM)
        add_safetensors(&member->card, paths);
    return paths;
}

/* Or NULL, and the call has been answered. */
static struct json *paths_for_call(struct http_call *call, struct bundle *bundle)
{
    struct err err;
    struct json *paths = NULL;
    if (bundle_parse(http_query(call, "kind"), http_query(call, "name"),
                     http_query(call, "version"), bundle, &err) < 0)
        http_fail(call, &err);
    else if (!(paths = paths_of(bundle)))
        http_fail_as(call, ERR_NOT_FOUND, "the server no longer has that version of the %s %s",
                     bundle_kind_name(bundle->kind), bundle->name);
    return paths;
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
    size_t n_ggufs = (size_t)split_name_parse(json_as_str(json_first(manifest->paths), "")).n_parts;
    JSON_EACH (path, manifest->paths) {
        struct json *part = json_push_object(parts);
        if (json_count(parts) > n_ggufs)
            json_set_str(part, "name", path_base_name(json_as_str(path, "")));
        rc = rc < 0 ? rc : describe_part(manifest, json_as_str(path, ""), part);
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
    json_free(manifest->paths);
    free(manifest);
}

/* One is kept for each name, of its latest version. */
static struct manifest *manifest_of(const struct bundle *bundle, const struct json *paths)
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
    manifest->paths = json_copy(paths);
    if (bundle->kind == BUNDLE_MODEL)
        manifest->card_path = data_path("models/%s/card.json", bundle->name);
    list_append(&manifests, &manifest->link);
    run_in_background(make_manifest, mark_ready, manifest);
    return manifest;
}

static void get_manifest(struct http_call *call)
{
    struct bundle bundle;
    struct json *paths = paths_for_call(call, &bundle);
    if (!paths)
        return;
    struct manifest *manifest = manifest_of(&bundle, paths);
    json_free(paths);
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
    struct json *paths = paths_for_call(call, &bundle);
    if (!paths)
        return;
    if (http_query_int(call, "part", 1, (int64_t)json_count(paths), &part, &err) < 0 ||
        http_query_int(call, "offset", 0, JSON_INT_MAX, &offset, &err) < 0) {
        http_fail(call, &err);
    } else if (n_pieces == MAX_PIECES_AT_ONCE) {
        http_fail_as(call, ERR_OVERLOADED, "the server is reading %d pieces for other hosts",
                     MAX_PIECES_AT_ONCE);
    } else {
        struct piece *piece = xcalloc(1, sizeof *piece);
        JSON_EACH (path, paths)
            if (--part == 0)
                piece->path = xstrdup(json_as_str(path, ""));
        piece->offset = offset;
        n_pieces++;
        deferred_begin(&piece->reply, call);
        run_in_background(read_piece, send_piece, piece);
    }
    json_free(paths);
}

const struct route bundle_routes[] = {
    {"GET", JOIN_MANIFEST_PATH, ACCESS_HOST, get_manifest, NULL, NULL},
    {"GET", JOIN_PIECE_PATH, ACCESS_HOST, get_piece, NULL, NULL},
    {0},
};
