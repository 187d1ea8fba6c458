#include "webgui/access/proxy.h"

#include "webgui/core/config.h"
#include "webgui/http/address.h"
#include "webgui/http/call.h"

#include <strings.h>

static struct address_range *proxies;
static size_t n_proxies;

/* From the most rights to the fewest. */
static struct {
    const char *variable;
    enum caller_kind kind;
    struct word_list groups;
} roles[] = {
    {.variable = "KENNEL_ADMIN_GROUP", .kind = CALLER_ADMIN},
    {.variable = "KENNEL_VIEWER_GROUP", .kind = CALLER_VIEWER},
    {.variable = "KENNEL_USER_GROUP", .kind = CALLER_USER},
};

/* A proxy that only forwards passes on whatever a client says of itself, so trusting its addresses
 * does not switch this on: naming a group does. */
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
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        env_list(roles[i].variable, &roles[i].groups);
        single_sign_on |= roles[i].groups.count > 0;
    }
    user_header = header_named_by("KENNEL_USER_HEADER", "X-Forwarded-User");
    groups_header = header_named_by("KENNEL_GROUPS_HEADER", "X-Forwarded-Groups");
    if (single_sign_on && n_proxies == 0)
        return fail_invalid(err, "single sign-on needs the proxy's address; add --trusted-proxy");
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

static bool is_member(const char *memberships, const char *group)
{
    size_t len = strlen(group);
    for (const char *at = memberships; (at = strchr(at, ','));) {
        at += 1 + strspn(at + 1, " ");
        if (strncmp(at, group, len) == 0 && strchr(",", at[len + strspn(at + len, " ")]))
            return true;
    }
    return str_eq(group, "*");
}

static enum caller_kind role_of(const char *memberships)
{
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        for (size_t j = 0; j < roles[i].groups.count; j++)
            if (is_member(memberships, roles[i].groups.words[j]))
                return roles[i].kind;
    return roles[ARRAY_LEN(roles) - 1].groups.count == 0 ? CALLER_USER : CALLER_ANONYMOUS;
}

int proxy_identify(const struct http_call *call, struct caller *caller, struct err *err)
{
    const char *person =
        single_sign_on && call->via_trusted_proxy ? http_header(call, user_header) : NULL;
    if (str_empty(person))
        return 0;
    person = call_keep(call, person, strlen(person));
    if (strlen(person) >= sizeof caller->name)
        return fail_as(err, ERR_FORBIDDEN, "the name in %s is over the limit of %zu bytes",
                       user_header, sizeof caller->name - 1);
    char *memberships = header_values(call, groups_header);
    caller->kind = role_of(memberships);
    free(memberships);
    if (caller->kind == CALLER_ANONYMOUS)
        return fail_as(err, ERR_FORBIDDEN, "%s is in no group that may use Kennel; ask its admin",
                       person);
    STR_COPY(caller->name, person);
    caller->by_single_sign_on = true;
    return 0;
}
