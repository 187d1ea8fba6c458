#include "webgui/http/address.h"

#include "lib/common/units.h"

#include <arpa/inet.h>
#include <stdio.h>

#define IPV4_AT 12

static const struct address ipv4_base = {{[10] = 0xFF, [11] = 0xFF}};

static bool is_ipv4(const struct address *address)
{
    return memcmp(address->bytes, ipv4_base.bytes, IPV4_AT) == 0;
}

struct address address_of_socket(const struct sockaddr *socket_address)
{
    struct address address = ipv4_base;
    if (socket_address->sa_family == AF_INET6)
        memcpy(address.bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else
        memcpy(address.bytes + IPV4_AT, &((const struct sockaddr_in *)socket_address)->sin_addr, 4);
    return address;
}

bool address_parse(const char *text, size_t len, struct address *address)
{
    char copy[64];
    if (len >= sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)len, text);
    char *start = copy + strspn(copy, " \t[");
    start[strcspn(start, " \t]")] = '\0';
    if (inet_pton(AF_INET6, start, address->bytes) == 1)
        return true;
    start[strcspn(start, ":")] = '\0';
    *address = ipv4_base;
    return inet_pton(AF_INET, start, address->bytes + IPV4_AT) == 1;
}

struct address_text address_text(const struct address *address)
{
    struct address_text out = {""};
    if (is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + IPV4_AT, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, address->bytes, out.text, sizeof out.text);
    return out;
}

bool address_is_loopback(const struct address *address)
{
    if (is_ipv4(address))
        return address->bytes[IPV4_AT] == 127;
    return memcmp(address->bytes, &in6addr_loopback, sizeof address->bytes) == 0;
}

bool address_range_parse(const char *text, struct address_range *range)
{
    size_t len = strcspn(text, "/");
    if (!address_parse(text, len, &range->base))
        return false;
    int64_t width = is_ipv4(&range->base) ? 32 : 128, n_bits = width;
    struct err ignored;
    if (text[len] && parse_int(text + len + 1, 0, width, &n_bits, &ignored) < 0)
        return false;
    range->n_bits = (int)(128 - width + n_bits);
    return true;
}

bool address_range_holds(const struct address_range *range, const struct address *address)
{
    for (int bit = 0; bit < range->n_bits; bit++)
        if ((range->base.bytes[bit / 8] ^ address->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}
