#include "webgui/retrieval/remote.h"

#include <ctype.h>
#include <microhttpd.h>
#include <stdio.h>
#include <strings.h>

#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "lib/index/kinds.h"
#include "lib/prompt/text.h"

#define MAX_URL_BYTES 2048
#define MAX_CONFIG_BYTES MIB

static void cut_out(char *text, const char *after, const char *part)
{
    char *at = strstr(text, after);
    if (at && str_starts_with(at += strlen(after), part))
        memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
}

/* What hosts put in one of a repository's URLs and not in the other. */
static void drop_host_habits(char *key)
{
    static const char *const subdomains[] = {"www.", "ssh.", "altssh."};
    for (size_t i = 0; i < ARRAY_LEN(subdomains); i++)
        cut_out(key, "", subdomains[i]);
    cut_out(key, "dev.azure.com/", "v3/");
    cut_out(key, "/", "scm/");
    char *marker = strstr(key, "/_git/");
    if (marker)
        cut_out(marker, "/", "_git/");
}

/* Takes "[user[:password]@]host[:port]" off the front, and gives the host. */
static struct span take_host(const char **rest, bool has_scheme)
{
    const char *host = *rest, *sign = memrchr(host, '@', strcspn(host, "/"));
    host = sign ? sign + 1 : host;
    size_t len = *host == '[' ? strcspn(host, "]") : 0;
    len += strcspn(host + len, ":/");
    *rest = host + len;
    *rest += has_scheme ? strcspn(*rest, "/") : **rest == ':';
    return (struct span){host, len};
}

/* What follows the host, without slashes around it or ".git". */
static struct span repository_in(const char *rest)
{
    rest += strspn(rest, "/");
    struct span path = {rest, strcspn(rest, "?#")};
    while (span_ends_with(path, span_of("/")))
        path.len--;
    if (path.len >= 4 && strncasecmp(path.text + path.len - 4, ".git", 4) == 0)
        path.len -= 4;
    return path;
}

/* "host/path" in lower case, which the caller frees. */
static char *key_of(const char *url)
{
    char *text = span_copy(span_trim((struct span){url, strnlen(url, MAX_URL_BYTES)}));
    const char *scheme_end = strstr(text, "://"), *rest = scheme_end ? scheme_end + 3 : text;
    struct span host = take_host(&rest, scheme_end != NULL), path = repository_in(rest);
    char *key = xasprintf("%.*s/%.*s", (int)host.len, host.text, (int)path.len, path.text);
    free(text);
    MHD_http_unescape(key);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    drop_host_habits(key);
    return key;
}

bool remote_is_same(const char *a, const char *b)
{
    if (str_empty(a) || str_empty(b))
        return false;
    char *key_a = key_of(a), *key_b = key_of(b);
    bool same = str_eq(key_a, key_b);
    free(key_a);
    free(key_b);
    return same;
}

/* Known by a word in the host's name. GitLab and newer Giteas redirect from GitHub's form, so that
 * is the form for any other host. */
static const struct forge {
    const char *word, *route, *as_text, *from, *to;
} forges[] = {
    {"gitlab", "/-/blob/", "?plain=1", "#L", "-"},
    {"gitea", "/src/commit/", "?display=source", "#L", "-L"},
    {"forgejo", "/src/commit/", "?display=source", "#L", "-L"},
    {"codeberg", "/src/commit/", "?display=source", "#L", "-L"},
    {"bitbucket.org", "/src/", "", "#lines-", ":"},
    {"", "/blob/", "?plain=1", "#L", "-L"},
};

static void add_escaped(struct buf *out, struct span text, const char *also_kept)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = text.text[i];
        bool is_kept = isalnum(byte) || strchr("/-._~", byte) || strchr(also_kept, byte);
        buf_printf(out, is_kept ? "%c" : "%%%02X", byte);
    }
}

char *remote_page(const char *url, const char *commit, const struct passage *passage)
{
    if (str_empty(url) || str_empty(commit) || !source_is_git_url(url))
        return NULL;
    const char *scheme_end = strstr(url, "://"), *rest = scheme_end ? scheme_end + 3 : url;
    struct span host = take_host(&rest, scheme_end != NULL);
    const struct forge *forge = forges;
    while (*forge->word && !span_holds(host, forge->word))
        forge++;
    /* The port of SSH is not that of the pages. */
    if (str_starts_with(url, "http"))
        host.len = (size_t)(rest - host.text);
    struct buf page = {0};
    buf_add_str(&page, str_starts_with(url, "http://") ? "http://" : "https://");
    add_escaped(&page, host, ":[]");
    buf_add_char(&page, '/');
    add_escaped(&page, repository_in(rest), "%");
    buf_printf(&page, "%s%s/", forge->route, commit);
    add_escaped(&page, span_of(passage->path), "");
    /* Forges show prose without its lines unless told, and a notebook's are not the file's. */
    const char *format = kind_of_document(passage->path);
    if (!str_eq(format, "notebook"))
        buf_printf(&page, "%s%s%d%s%d", kind_is_prose(format) ? forge->as_text : "", forge->from,
                   passage->first_line, forge->to, passage->last_line);
    return buf_detach(&page);
}

static bool read_in(const char *folder, const char *name, struct buf *text)
{
    struct err ignored;
    char *path = xasprintf("%s/%s", folder, name);
    int rc = file_read(path, MAX_CONFIG_BYTES, text, &ignored);
    free(path);
    return rc == 0;
}

/* Where the file `name` in *folder points after `label`, that becomes *folder. */
static void follow_pointer(char **folder, const char *name, const char *label)
{
    struct buf text = {0};
    if (read_in(*folder, name, &text) && str_starts_with(buf_str(&text), label)) {
        char *target = span_copy(span_trim(span_from(span_of_buf(&text), strlen(label))));
        char *joined = xasprintf("%s/%s", *target == '/' ? "" : *folder, target);
        str_assign(folder, joined);
        free(joined);
        free(target);
    }
    buf_release(&text);
}

/* In a work tree or a submodule, .git is a file that names the real folder. */
static bool read_config(const char *root, struct buf *config)
{
    if (read_in(root, ".git/config", config))
        return true;
    char *folder = xstrdup(root);
    follow_pointer(&folder, ".git", "gitdir:");
    bool is_linked = !str_eq(folder, root);
    if (is_linked)
        follow_pointer(&folder, "commondir", "");
    bool found = is_linked && read_in(folder, "config", config);
    free(folder);
    return found;
}

static bool names_remote(char *config, const char *url)
{
    bool in_remote = false;
    for (char *line, value[MAX_URL_BYTES]; (line = strsep(&config, "\r\n"));) {
        line += strspn(line, " \t");
        in_remote = *line == '[' ? str_starts_with(line, "[remote ") : in_remote;
        if (in_remote && strncasecmp(line, "url", 3) == 0 &&
            sscanf(line + 3, "%*[ \t=\"]%2047[^\"]", value) == 1 && remote_is_same(value, url))
            return true;
    }
    return false;
}

bool remote_is_of_folder(const char *url, const char *folder)
{
    if (str_empty(url) || str_empty(folder))
        return false;
    struct buf config = {0};
    char *root = xstrdup(folder), *slash;
    while (!read_config(root, &config) && (slash = strrchr(root, '/')))
        *slash = '\0';
    bool found = names_remote(config.data, url);
    buf_release(&config);
    free(root);
    return found;
}

bool remote_path_is_in(const char *path, const char *folder)
{
    if (str_empty(path) || str_empty(folder))
        return false;
    bool is_uri = str_starts_with(path, "file://");
    char *plain = xstrdup(is_uri ? path + strlen("file://") : path);
    if (is_uri)
        MHD_http_unescape(plain);
    size_t len = strlen(folder) - str_ends_with(folder, "/");
    bool inside = strncmp(plain, folder, len) == 0 && plain[len] == '/';
    free(plain);
    return inside;
}
