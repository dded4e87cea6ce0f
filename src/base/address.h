/* address.h: IP addresses and ranges. IPv4 is kept as ::ffff:a.b.c.d, so both have one form. */
#pragma once

#include <sys/socket.h>

#include "base/buffer.h"

struct address {
    uint8_t bytes[16];
};

struct address_range {
    struct address first;
    int prefix; /* Bits of the 128. */
};

/* Accepts and drops a port, brackets and an IPv6 zone, as balancers write them. */
bool address_parse(struct slice text, struct address *out);
struct address address_from_socket(const struct sockaddr *socket_address);
void address_append(struct buffer *out, struct address address);

bool address_is_ipv4(struct address address);

/* Loopback, link-local, RFC 1918, carrier-grade NAT or unique-local. */
bool address_is_private(struct address address);

/* Keeps the first `prefix` of the 128 bits. */
struct address address_masked(struct address address, int prefix);

/* "10.0.0.0/8", "2001:db8::/32" or one address. */
bool address_range_parse(struct slice text, struct address_range *out);
bool address_in_ranges(struct address address, const struct address_range *ranges, size_t count);
