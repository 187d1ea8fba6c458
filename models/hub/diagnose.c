#include "models/hub/diagnose.h"

#include <stdio.h>

#define OFFLINE_REMEDY "set HF_ENDPOINT to a mirror, or add a GGUF file by its path"

struct hub_route {
    struct origin origin;
    const char *proxy_variable; /* or NULL */
    char proxy[400];            /* "the proxy HOST (VARIABLE)", without its password */
    long tunnel_status;         /* the proxy's answer to CONNECT, or 0 */
    bool used_proxy;
};

static struct hub_route route_of(const struct hub *hub, const char *url)
{
    struct hub_route route = {0};
    origin_parse(url, &route.origin);
    route.proxy_variable = hub_proxy_variable(&route.origin);
    const char *address = route.proxy_variable ? getenv(route.proxy_variable) : NULL;
    if (!address)
        return route;

    const char *after_user = strrchr(address, '@'), *after_scheme = strstr(address, "://");
    address = after_user ? after_user + 1 : after_scheme ? after_scheme + strlen("://") : address;
    snprintf(route.proxy, sizeof route.proxy, "the proxy %.*s (%s)", (int)strcspn(address, "/"),
             address, route.proxy_variable);

    /* NO_PROXY may have exempted the host. */
    long port = 0;
    curl_easy_getinfo(hub->curl, CURLINFO_HTTP_CONNECTCODE, &route.tunnel_status);
    curl_easy_getinfo(hub->curl, CURLINFO_PRIMARY_PORT, &port);
    route.used_proxy = route.tunnel_status || port != route.origin.port;
    return route;
}

/* A failed handshake leaves no certificate to look at, so this shakes hands once more without
 * checking. It sends no request. The caller frees the result. */
static char *issuer_of(const struct hub *hub, const char *url)
{
    CURL *curl = hub_prepare(hub, NULL, url);
    struct curl_certinfo *chain = NULL;
    const char *issuer = "an unknown issuer";
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_CERTINFO, 1L);
    if (curl_easy_perform(curl) == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_CERTINFO, &chain);
    if (chain && chain->num_of_certs > 0)
        for (const struct curl_slist *field = chain->certinfo[0]; field; field = field->next)
            if (str_starts_with(field->data, "Issuer:"))
                issuer = field->data + strlen("Issuer:");
    char *copy = xstrndup(issuer, 200);
    curl_easy_cleanup(curl);
    return copy;
}

static bool blame_proxy(const struct hub_route *route, long status, struct err *err)
{
    if (status == 407)
        err_set(err, ERR_NETWORK,
                "%s wants a login (HTTP 407)" REMEDY "set %s to http://USER:PASSWORD@HOST:PORT",
                route->proxy, route->proxy_variable);
    else
        err_set(err, ERR_NETWORK,
                "%s answered HTTP %ld for %s" REMEDY
                "ask the proxy's operator to allow that host, %s",
                route->proxy, status, route->origin.host, OFFLINE_REMEDY);
    return status >= 500;
}

bool diagnose_transport(const struct hub *hub, const char *url, CURLcode code, const char *detail,
                        struct err *err)
{
    struct hub_route route = route_of(hub, url);
    const char *host = route.origin.host;
    if (route.tunnel_status >= 300)
        return blame_proxy(&route, route.tunnel_status, err);
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        char *issuer = issuer_of(hub, url);
        err_set(err, ERR_NETWORK,
                "the certificate of %s, issued by \"%s\", is not trusted (%s)" REMEDY
                "if that is your "
                "company's proxy or mirror, set SSL_CERT_FILE to a PEM file of its CA certificate",
                host, issuer, detail);
        free(issuer);
        return false;
    }
    if (code == CURLE_ABORTED_BY_CALLBACK) {
        err_set(err, ERR_NETWORK,
                "%s has sent nothing for %ld s" REMEDY "retry, which resumes, or raise "
                "HF_HUB_DOWNLOAD_TIMEOUT",
                host, hub->stall_s);
        return true;
    }
    /* libcurl's text for a malformed proxy quotes it, password and all. */
    bool is_safe = *detail && !strchr(detail, '@');
    err_set(err, ERR_NETWORK,
            "cannot download from %s%s%s: %s" REMEDY
            "check the network and HTTPS_PROXY, " OFFLINE_REMEDY,
            host, route.used_proxy ? " through " : "", route.used_proxy ? route.proxy : "",
            is_safe ? detail : curl_easy_strerror(code));
    return code != CURLE_SSL_CACERT_BADFILE && code != CURLE_URL_MALFORMAT;
}

static const char *remedy_for_refusal(const struct hub *hub, const struct hub_reply *reply)
{
    if (str_eq(reply->error_code, "GatedRepo"))
        return hub->token ? "accept the model's terms on its page, with the account that HF_TOKEN "
                            "belongs to"
                          : "accept the model's terms on its page, and set HF_TOKEN to a token of "
                            "that account";
    if (reply->status == 403)
        return "ask the hub's operator to allow it, set HF_TOKEN or HF_ENDPOINT, or add a GGUF "
               "file by its path";
    return hub->token ? "check the name's spelling, and that HF_TOKEN is valid and may read it"
                      : "check the name's spelling, and set HF_TOKEN if the repository is private";
}

bool diagnose_status(const struct hub *hub, const char *url, const struct hub_request *request,
                     struct err *err)
{
    const struct hub_reply *reply = &request->reply;
    struct hub_route route = route_of(hub, url);
    const char *separator = reply->error_message[0] ? ": " : "";
    bool is_bare_refusal = reply->status == 403 && !reply->has_hub_headers;
    if (route.used_proxy && (reply->status == 407 || is_bare_refusal)) {
        blame_proxy(&route, reply->status, err);
        /* A proxy that inspects requests may refuse one repository and allow the next. */
        err->code = is_bare_refusal ? ERR_HUB_REFUSED : ERR_NETWORK;
        return false;
    }
    if (reply->status == 401 || reply->status == 403 || reply->status == 404) {
        err_set(err, ERR_HUB_REFUSED, "%s refused %s (HTTP %ld%s%s)" REMEDY "%s", route.origin.host,
                request->repository, reply->status, separator, reply->error_message,
                remedy_for_refusal(hub, reply));
        return false;
    }
    /* Without a token, everybody behind one address shares a rate limit. */
    bool token_helps = reply->status == 429 && !hub->token;
    err_set(err, ERR_NETWORK,
            "%s answered HTTP %ld for %s%s%s" REMEDY "retry later, %s" OFFLINE_REMEDY,
            route.origin.host, reply->status, request->repository, separator, reply->error_message,
            token_helps ? "set HF_TOKEN for a rate limit of your own, " : "");
    return reply->status == 408 || reply->status == 429 ||
           (reply->status >= 500 && reply->status != 501);
}
