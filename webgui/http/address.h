/* IP addresses and ranges. An IPv4 one is kept in its IPv6 form, so both compare alike. */
#pragma once

#include "lib/common/base.h"

#include <sys/socket.h>

struct address {
    unsigned char bytes[16];
};

struct address_range {
    struct address base;
    int n_bits;
};

struct address_text {
    char text[48];
};

struct address address_of_socket(const struct sockaddr *socket_address);
/* The first `len` bytes as an address, which may have brackets, a port and spaces around it. */
bool address_parse(const char *text, size_t len, struct address *address);
struct address_text address_text(const struct address *address);
bool address_is_loopback(const struct address *address);

/* An address, or ADDRESS/BITS. */
bool address_range_parse(const char *text, struct address_range *range);
bool address_range_holds(const struct address_range *range, const struct address *address);
