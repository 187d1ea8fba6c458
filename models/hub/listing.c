#include "models/hub/listing.h"

#include "lib/common/units.h"
#include "models/hub/request.h"

#define MAX_PAGE_BYTES (32 * MIB)
#define MAX_PAGES 200
#define MAX_FAILURES 4
#define MAX_FILE_BYTES (16384 * GIB)

struct lister {
    struct hub *hub;
    struct hub_request request;
    struct hub_listing *listing;
    struct buf body;
};

/* What a route calls the facts of a file. */
struct file_keys {
    const char *path, *git_hash, *sha256;
};

static int collect(struct hub_request *request, const char *bytes, size_t len, struct err *err)
{
    struct buf *body = request->context;
    if (body->len + len > MAX_PAGE_BYTES)
        return fail_as(err, ERR_NETWORK,
                       "the hub's listing of %s is over %s" REMEDY "check HF_ENDPOINT",
                       request->repository, format_size(MAX_PAGE_BYTES).text);
    buf_add(body, bytes, len);
    return 0;
}

static int fail_not_a_listing(const struct lister *lister, struct err *err)
{
    struct origin origin;
    origin_parse(lister->hub->endpoint, &origin);
    return fail_as(err, ERR_NETWORK,
                   "%s did not answer with the files of %s" REMEDY
                   "check that HF_ENDPOINT is a hub's "
                   "address, and that no login page stands in the way",
                   origin.host, lister->request.repository);
}

static struct json *get_json(struct lister *lister, const char *route, const char *query,
                             struct err *err)
{
    char *url = xasprintf("%s/api/models/%s%s%s", lister->hub->endpoint, lister->request.repository,
                          route, query);
    int rc, n_failures = 0;
    lister->request.url = url;
    do {
        buf_truncate(&lister->body, 0);
        rc = hub_get(lister->hub, &lister->request, err);
    } while (rc < 0 && hub_wait_to_retry(&lister->request, ++n_failures, MAX_FAILURES, err));
    free(url);
    if (rc < 0)
        return NULL;
    struct json *json = json_parse(buf_str(&lister->body), lister->body.len, err);
    if (!json)
        fail_not_a_listing(lister, err);
    return json;
}

/* Stars stand for the hashes of a gated repository, and some mirrors put in zeros. */
static const char *hash_or_none(const char *hash, size_t len)
{
    bool valid = strlen(hash) == len && strspn(hash, "0123456789abcdef") == len;
    return valid && strspn(hash, "0") < len ? hash : "";
}

static void add_files(struct hub_listing *listing, const struct json *entries,
                      const struct file_keys *keys)
{
    JSON_EACH (entry, entries) {
        const char *path = json_str(entry, keys->path, NULL);
        const struct json *large = json_get(entry, "lfs");
        int64_t size = json_int(large, "size", json_int(entry, "size", -1));
        if (!path || size < 0 || size > MAX_FILE_BYTES ||
            !str_eq(json_str(entry, "type", "file"), "file"))
            continue;
        struct hub_file *file = ARRAY_PUSH(listing->files, listing->count);
        file->path = xstrdup(path);
        file->size = size;
        STR_COPY(file->hash, large ? hash_or_none(json_str(large, keys->sha256, ""), 64)
                                   : hash_or_none(json_str(entry, keys->git_hash, ""), 40));
    }
}

/* Only the link's query is used: mirrors pass on links that lead back to the public hub. */
static char *next_query(const char *link)
{
    const char *relation = strstr(link, "rel=\"next\"");
    const char *start = relation ? memrchr(link, '<', relation - link) : NULL;
    if (start)
        start += strcspn(start, "?>");
    return start && *start == '?' ? xstrndup(start, strcspn(start, ">")) : NULL;
}

static int list_tree(struct lister *lister, struct err *err)
{
    static const struct file_keys keys = {"path", "oid", "oid"};
    char *query = xstrdup("?recursive=true");
    int rc = 0;
    for (int n_pages = 0; query && rc == 0; n_pages++) {
        struct json *page = get_json(lister, "/tree/main", query, err);
        if (!page)
            rc = -1;
        else if (json_type(page) != JSON_ARRAY || n_pages == MAX_PAGES)
            rc = fail_not_a_listing(lister, err);
        else
            add_files(lister->listing, page, &keys);
        json_free(page);
        free(query);
        query = next_query(lister->request.reply.link);
    }
    free(query);
    return rc;
}

static int list_siblings(struct lister *lister, struct err *err)
{
    static const struct file_keys keys = {"rfilename", "blobId", "sha256"};
    struct json *model = get_json(lister, "", "?blobs=true", err);
    add_files(lister->listing, json_get(model, "siblings"), &keys);
    json_free(model);
    return lister->listing->count ? 0 : -1;
}

/* Some mirrors serve only the older of the two routes. */
static bool may_lack_tree_route(const struct hub_reply *reply)
{
    long status = reply->status;
    return !reply->error_code[0] &&
           (status == 200 || status == 400 || status == 404 || status == 405 || status == 501);
}

int hub_list(struct hub *hub, const char *repository, struct progress *progress,
             struct hub_listing *listing, struct err *err)
{
    struct lister lister = {.hub = hub, .listing = listing};
    lister.request = (struct hub_request){
        .repository = repository,
        .on_bytes = collect,
        .context = &lister.body,
        .progress = progress,
    };
    int rc = list_tree(&lister, err);
    if (rc < 0 && may_lack_tree_route(&lister.request.reply)) {
        struct err less_telling;
        hub_listing_release(listing);
        rc = list_siblings(&lister, &less_telling);
    }
    buf_release(&lister.body);
    return rc;
}

const struct hub_file *hub_listing_find(const struct hub_listing *listing, const char *path)
{
    for (size_t i = 0; i < listing->count; i++)
        if (str_eq(listing->files[i].path, path))
            return &listing->files[i];
    return NULL;
}

void hub_listing_release(struct hub_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->files[i].path);
    free(listing->files);
    *listing = (struct hub_listing){0};
}
