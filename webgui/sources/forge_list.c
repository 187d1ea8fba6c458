#include "webgui/sources/forge_list.h"

#include <stdio.h>

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "lib/common/http_client.h"
#include "lib/common/offline.h"
#include "lib/common/units.h"

#define PATH_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/"
#define MAX_PAGES 1000
#define MAX_PAGE_BYTES (16 * MIB)
#define PAGE_TIMEOUT_S 60L
/* What GitHub asks for where a refusal names no time. */
#define DEFAULT_WAIT_S 60
#define MAX_WAIT_S 86400

const char *const forge_kind_names[N_FORGE_KINDS] = {"github", "gitlab", "gitea"};

static const struct api {
    const char *title, *root, *organisations, *repositories, *query, *path_key, *scopes;
} apis[N_FORGE_KINDS] = {
    {"GitHub", "/api/v3", "orgs", "repos", "per_page=100&sort=full_name", "full_name",
     "read access to contents and metadata, or the scope repo"},
    {"GitLab", "/api/v4", "groups", "projects",
     "per_page=100&order_by=id&sort=asc&include_subgroups=true&with_shared=false",
     "path_with_namespace", "the scopes read_api and read_repository"},
    {"Gitea", "/api/v1", "orgs", "repos", "limit=50", "full_name",
     "the scopes read:organization, read:user and read:repository"},
};

static bool is_path(const char *path)
{
    return *path && strlen(path) < 256 && !path[strspn(path, PATH_LETTERS)] && *path != '/' &&
           !str_ends_with(path, "/") && !strstr(path, "..") && !strstr(path, "//");
}

static int read_kind(const struct json *body, const char *host, struct err *err)
{
    const char *kind = str_eq(host, "github.com") || str_ends_with(host, ".ghe.com") ? "github"
                       : str_eq(host, "gitlab.com")                                  ? "gitlab"
                       : str_eq(host, "gitea.com") || str_eq(host, "codeberg.org")   ? "gitea"
                                                                                     : "";
    if (json_read_str(body, "kind", &kind, err) < 0)
        return -1;
    int index = str_index(forge_kind_names, N_FORGE_KINDS, kind);
    return index >= 0
               ? index
               : fail_invalid(err, "say what kind of forge %s is: github, gitlab or gitea", host);
}

int forge_place_read(const struct json *body, struct forge_place *place, struct err *err)
{
    const char *url = "", *owner = NULL;
    struct endpoint_address address;
    if (json_read_str(body, "url", &url, err) < 0 || json_read_str(body, "owner", &owner, err) < 0)
        return -1;
    if (strlen(url) >= sizeof place->url || endpoint_parse(url, &address, err) < 0)
        return fail_invalid(err, "a forge's address has a scheme and a host, and no password or "
                                 "query" REMEDY "give one such as https://github.com/ORGANISATION");
    if (!str_starts_with(address.url, "https://") && !address.is_loopback)
        return fail_invalid(err, "the token would cross the network in clear" REMEDY
                                 "use an https:// URL");
    int kind = read_kind(body, address.host, err);
    if (kind < 0)
        return -1;
    place->kind = kind;
    STR_COPY(place->url, url);
    while (str_ends_with(place->url, "/"))
        place->url[strlen(place->url) - 1] = '\0';
    char *host = strstr(place->url, "://") + strlen("://");
    memcpy(place->url, address.url, host - place->url + strcspn(host, "/")); /* in lower case */
    char *slash = owner ? NULL : kind == FORGE_GITLAB ? strchr(host, '/') : strrchr(host, '/');
    if (slash) {
        *slash = '\0';
        owner = slash + 1;
    }
    if (str_ends_with(place->url, "/"))
        owner = NULL;
    if (!owner || !is_path(owner) || (kind != FORGE_GITLAB && strchr(owner, '/')))
        return fail_invalid(err, "the address names no organisation, group or user" REMEDY
                                 "give that of its page, such as https://github.com/ORGANISATION");
    STR_COPY(place->owner, owner);
    return 0;
}

char *forge_clone_url(const struct forge_place *place, const char *path)
{
    return xasprintf("%s/%s.git", place->url, path);
}

struct walk {
    const struct forge_place *place;
    const struct api *api;
    CURL *curl;
    struct curl_slist *headers;
    bool is_user;
    char *query; /* of the next page, or NULL after the last */
    struct json **found;
    size_t n_found;
};

static char *page_url(const struct walk *walk)
{
    const char *url = walk->place->url;
    bool has_api_host = walk->place->kind == FORGE_GITHUB &&
                        (str_eq(url, "https://github.com") || str_ends_with(url, ".ghe.com"));
    char *owner = curl_easy_escape(NULL, walk->place->owner, 0);
    char *page = xasprintf("%s%s%s/%s/%s/%s?%s", has_api_host ? "https://api." : "",
                           has_api_host ? strstr(url, "://") + strlen("://") : url,
                           has_api_host ? "" : walk->api->root,
                           walk->is_user ? "users" : walk->api->organisations, owner,
                           walk->api->repositories, walk->query);
    curl_free(owner);
    return page;
}

static const char *header_of(const struct walk *walk, const char *name, size_t index)
{
    struct curl_header *header;
    CURLHcode code = curl_easy_header(walk->curl, name, index, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : "";
}

/* Only the link's query is used: behind a proxy its host is often wrong, and the token is for ours.
 */
static char *next_query(const struct walk *walk)
{
    const char *links;
    for (size_t i = 0; *(links = header_of(walk, "Link", i)); i++) {
        const char *relation = strstr(links, "rel=\"next\"");
        const char *link = relation ? memrchr(links, '<', relation - links) : NULL;
        const char *query = link ? link + strcspn(link, "?>") : "";
        if (*query == '?')
            return xstrndup(query + 1, strcspn(query + 1, ">"));
    }
    return NULL;
}

/* 0 if this refusal is no rate limit. */
static int seconds_to_wait(const struct walk *walk, long status, const char *said)
{
    bool is_gitlab = walk->place->kind == FORGE_GITLAB;
    curl_off_t wait = 0;
    curl_easy_getinfo(walk->curl, CURLINFO_RETRY_AFTER, &wait);
    if (wait <= 0 &&
        str_eq(header_of(walk, is_gitlab ? "RateLimit-Remaining" : "X-RateLimit-Remaining", 0),
               "0")) {
        const char *reset = header_of(walk, is_gitlab ? "RateLimit-Reset" : "X-RateLimit-Reset", 0);
        int64_t left = MAX(strtoll(reset, NULL, 10), 0) - wall_ms() / 1000;
        wait = left >= 0 ? left + 1 : DEFAULT_WAIT_S;
    }
    if (wait <= 0 && (status == 429 || strstr(said, "rate limit")))
        wait = DEFAULT_WAIT_S;
    return status == 403 || status == 429 ? (int)MIN(MAX(wait, 0), MAX_WAIT_S) : 0;
}

static int explain(const struct walk *walk, long status, const struct json *reply, struct err *err)
{
    const char *title = walk->api->title, *owner = walk->place->owner;
    const char *said = json_str(reply, "message", json_str(reply, "error", "no reason"));
    int wait = seconds_to_wait(walk, status, said);
    if (wait > 0) {
        err_set(err, ERR_RATE_LIMITED, "%s's rate limit is reached" REMEDY "wait %s", title,
                format_duration(wait * INT64_C(1000)).text);
        err->retry_after_s = wait;
        return -1;
    }
    if (status == 401 || status == 403)
        return fail_as(err, ERR_UPSTREAM,
                       "%s refused the token (%ld: %.200s)" REMEDY
                       "give one that has not expired, with %s",
                       title, status, said, walk->api->scopes);
    if (status == 404)
        return fail_as(err, ERR_UPSTREAM,
                       "%s at %.200s shows no %s" REMEDY
                       "check the address and the kind, and that the token may see it",
                       title, walk->place->url, owner);
    if (status / 100 == 3)
        return fail_as(err, ERR_UPSTREAM,
                       "%s has moved to %.200s" REMEDY "add the forge by its new address", owner,
                       header_of(walk, "Location", 0));
    return fail_as(err, ERR_UPSTREAM,
                   "%.200s gave no list of repositories (%ld: %.200s)" REMEDY
                   "check that it is %s, and is running",
                   walk->place->url, status, said, title);
}

static void take_repository(struct walk *walk, const struct json *given)
{
    const char *path = json_str(given, walk->api->path_key, "");
    if (!is_path(path) || json_int(given, "id", -1) < 0)
        return;
    const char *visibility = json_str(given, "visibility", NULL);
    struct json *kept = *ARRAY_PUSH(walk->found, walk->n_found) = json_new_object();
    json_set_int(kept, "id", json_int(given, "id", 0));
    json_set_str(kept, "path", path);
    json_set_bool(kept, "private",
                  visibility
                      ? !str_eq(visibility, "public")
                      : json_bool(given, "private", true) || json_bool(given, "internal", false));
    json_set_bool(kept, "archived", json_bool(given, "archived", false));
    json_set_bool(kept, "fork",
                  json_bool(given, "fork", json_get(given, "forked_from_project") != NULL));
    json_set_bool(kept, "empty", json_bool(given, "empty", json_bool(given, "empty_repo", false)));
}

static int take_page(struct walk *walk, struct err *err)
{
    struct buf text = {0};
    char *url = page_url(walk);
    walk->curl = http_client_prepare(walk->curl, url, (struct http_client_options){0});
    curl_easy_setopt(walk->curl, CURLOPT_HTTPHEADER, walk->headers);
    curl_easy_setopt(walk->curl, CURLOPT_TIMEOUT, PAGE_TIMEOUT_S);
    long status = http_client_perform(walk->curl, MAX_PAGE_BYTES, &text, err);
    struct json *reply = json_parse(buf_str(&text), text.len, &(struct err){0});
    int rc = 0;
    if (status == 200 && json_type(reply) == JSON_ARRAY) {
        JSON_EACH (given, reply)
            take_repository(walk, given);
        free(walk->query);
        walk->query = next_query(walk);
    } else if (status == 404 && !walk->is_user && walk->n_found == 0) {
        walk->is_user = true;
    } else {
        rc = status < 0 ? -1 : explain(walk, status, reply, err);
    }
    json_free(reply);
    buf_release(&text);
    free(url);
    return rc;
}

static int64_t id_of(const struct json *repository)
{
    return json_int(repository, "id", 0);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = id_of(*(struct json *const *)left), b = id_of(*(struct json *const *)right);
    return (a > b) - (a < b);
}

/* A repository that is made during the walk can push another onto a second page. */
static struct json *take_sorted(struct walk *walk)
{
    struct json *list = json_new_array(), *last = NULL;
    if (walk->n_found > 1)
        qsort(walk->found, walk->n_found, sizeof(struct json *), compare_ids);
    for (size_t i = 0; i < walk->n_found; i++)
        if (last && id_of(last) == id_of(walk->found[i]))
            json_free(walk->found[i]);
        else
            last = json_push(list, walk->found[i]);
    free(walk->found);
    return list;
}

struct json *forge_list(const struct forge_place *place, const char *token, struct err *err)
{
    if (offline_check("ask a forge for its repositories", "add a folder or an archive", err) < 0)
        return NULL;
    struct walk walk = {place, &apis[place->kind], .query = xstrdup(apis[place->kind].query)};
    char *authorization = xasprintf("Authorization: Bearer %s", token ? token : "");
    walk.headers = curl_slist_append(NULL, "Accept: application/json");
    if (token)
        walk.headers = curl_slist_append(walk.headers, authorization);
    int rc = 0;
    for (int page = 1; rc == 0 && walk.query; page++) {
        rc = take_page(&walk, err);
        if (rc == 0 && (walk.n_found > FORGE_MAX_REPOSITORIES || page > MAX_PAGES))
            rc = fail_invalid(err,
                              "%s has more than %d repositories or %d pages, the limit" REMEDY
                              "name a subgroup, or give a token that sees fewer",
                              place->owner, FORGE_MAX_REPOSITORIES, MAX_PAGES);
    }
    struct json *list = take_sorted(&walk);
    curl_easy_cleanup(walk.curl);
    curl_slist_free_all(walk.headers);
    free(authorization);
    free(walk.query);
    if (rc < 0)
        json_free(list);
    return rc < 0 ? NULL : list;
}

const struct json *forge_list_seek(const struct json **cursor, int64_t id)
{
    while (*cursor && id_of(*cursor) < id)
        *cursor = json_next(*cursor);
    return *cursor && id_of(*cursor) == id ? *cursor : NULL;
}
