#include "webgui/access/proxy.h"

#include "webgui/access/people.h"
#include "webgui/core/config.h"
#include "webgui/http/address.h"
#include "webgui/http/call.h"

#include <strings.h>

/* A proxy speaks of a person only while they use the UI, and their keys are in the groups that it
 * last named for this long. */
#define GROUPS_LIFE_MS (INT64_C(7) * 24 * 3600 * 1000)

static struct address_range *proxies;
static size_t n_proxies;

/* A proxy that only forwards passes on whatever a client says of itself, so trusting its addresses
 * does not switch this on: naming a group does, unless the groups are an OpenID provider's. */
static bool single_sign_on;
static const char *user_header, *groups_header;

static const char *header_named_by(const char *variable, const char *fallback)
{
    const char *name = getenv(variable);
    return str_empty(name) ? fallback : name;
}

int proxy_load(struct err *err)
{
    for (size_t i = 0; i < config.trusted_proxies.count; i++)
        if (!address_range_parse(config.trusted_proxies.words[i], ARRAY_PUSH(proxies, n_proxies)))
            return fail_invalid(
                err, "--trusted-proxy \"%s\" is not an address or a range such as 10.1.0.0/16",
                config.trusted_proxies.words[i]);
    single_sign_on = people_have_role_flags() && !config.oidc_issuer;
    user_header = header_named_by("KENNEL_USER_HEADER", "X-Forwarded-User");
    groups_header = header_named_by("KENNEL_GROUPS_HEADER", "X-Forwarded-Groups");
    if (single_sign_on && n_proxies == 0)
        return fail_invalid(err, "single sign-on needs the proxy's address" REMEDY
                                 "add --trusted-proxy");
    return 0;
}

static bool is_trusted(const struct address *address)
{
    for (size_t i = 0; i < n_proxies; i++)
        if (address_range_holds(&proxies[i], address))
            return true;
    return false;
}

struct header_list {
    const char *name;
    struct buf values;
};

static enum MHD_Result add_if_named(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct header_list *list = context;
    if (value && strcasecmp(name, list->name) == 0)
        buf_printf(&list->values, ",%s", value);
    return MHD_YES;
}

/* The values of every header of this name, each after a comma; the caller frees them. */
static char *header_values(const struct http_call *call, const char *name)
{
    struct header_list list = {.name = name};
    MHD_get_connection_values(call->connection, MHD_HEADER_KIND, add_if_named, &list);
    return buf_detach(&list.values);
}

void proxy_find_client(struct http_call *call)
{
    struct address client = address_of_socket(
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    call->via_trusted_proxy = !call->origin->is_local_port && is_trusted(&client);
    if (call->via_trusted_proxy) {
        /* Each proxy appends its peer, so only the entries that trusted ones wrote can be believed.
         */
        char *hops = header_values(call, "X-Forwarded-For"), *last;
        struct address hop;
        while (is_trusted(&client) && (last = strrchr(hops, ',')) &&
               address_parse(last + 1, strlen(last + 1), &hop)) {
            client = hop;
            *last = '\0';
        }
        free(hops);
    }
    STR_COPY(call->caller.address, address_text(&client).text);
    STR_COPY(call->caller.name, call->caller.address);
}

static struct json *groups_of(const struct http_call *call)
{
    struct json *names = json_new_array();
    char *list = header_values(call, groups_header), *rest = list;
    for (char *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        size_t len = strlen(name);
        while (len > 0 && name[len - 1] == ' ')
            len--;
        if (len)
            json_push(names, json_new_strn(name, len));
    }
    free(list);
    return names;
}

int proxy_identify(const struct http_call *call, int64_t *person_id, struct err *err)
{
    const char *name =
        single_sign_on && call->via_trusted_proxy ? http_header(call, user_header) : NULL;
    if (str_empty(name))
        return 0;
    name = call_keep(call, name, strlen(name));
    if (strlen(name) >= sizeof call->caller.name)
        return fail_as(err, ERR_FORBIDDEN, "the name in %s is over the limit of %zu bytes",
                       user_header, sizeof call->caller.name - 1);
    struct principal *person = person_from_issuer(ISSUER_PROXY, name, name, true, err);
    if (!person)
        return -1;
    struct json *groups = groups_of(call);
    person_confirm(person, groups, GROUPS_LIFE_MS);
    json_free(groups);
    *person_id = person->id;
    return 0;
}
