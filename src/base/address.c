#include "base/address.h"

#include <arpa/inet.h>
#include <glib.h>

enum { IPV4_OFFSET = 12, IPV4_PREFIX = 96, ADDRESS_BITS = 128 };

#define IPV4(first, second)                            \
    {                                                  \
        {                                              \
            [10] = 0xff, 0xff, (first), (second), 0, 0 \
        }                                              \
    }

static const struct address ipv4_zero = IPV4(0, 0);

static bool parse_bare(struct slice text, struct address *out)
{
    char terminated[INET6_ADDRSTRLEN] = "";
    if (text.length == 0 || text.length >= sizeof terminated || memchr(text.data, 0, text.length))
        return false;
    memcpy(terminated, text.data, text.length);
    *out = ipv4_zero;
    return inet_pton(AF_INET, terminated, out->bytes + IPV4_OFFSET) == 1 ||
           inet_pton(AF_INET6, terminated, out->bytes) == 1;
}

bool address_parse(struct slice text, struct address *out)
{
    struct slice rest = text;
    struct slice before_colon = slice_cut(&rest, ':');
    if (slice_starts_with(text, SLICE("["))) {
        rest = slice_skip(text, 1);
        text = slice_cut(&rest, ']');
    } else if (!slice_contains(rest, SLICE(":"))) {
        text = before_colon;
    }
    return parse_bare(slice_cut(&text, '%'), out);
}

struct address address_from_socket(const struct sockaddr *socket_address)
{
    struct address address = ipv4_zero;
    if (socket_address->sa_family == AF_INET6)
        memcpy(address.bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else if (socket_address->sa_family == AF_INET)
        memcpy(address.bytes + IPV4_OFFSET, &((const struct sockaddr_in *)socket_address)->sin_addr,
               4);
    return address;
}

bool address_is_ipv4(struct address address)
{
    return memcmp(address.bytes, ipv4_zero.bytes, IPV4_OFFSET) == 0;
}

void address_append(struct buffer *out, struct address address)
{
    char text[INET6_ADDRSTRLEN];
    bool ipv4 = address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address.bytes + (ipv4 ? IPV4_OFFSET : 0), text,
              sizeof text);
    buffer_append(out, slice_of(text));
}

bool address_is_private(struct address address)
{
    static const struct address_range ranges[] = {
        {IPV4(10, 0), IPV4_PREFIX + 8},
        {IPV4(100, 64), IPV4_PREFIX + 10},
        {IPV4(127, 0), IPV4_PREFIX + 8},
        {IPV4(169, 254), IPV4_PREFIX + 16},
        {IPV4(172, 16), IPV4_PREFIX + 12},
        {IPV4(192, 168), IPV4_PREFIX + 16},
        {{{[15] = 1}}, ADDRESS_BITS},
        {{{0xfc}}, 7},
        {{{0xfe, 0x80}}, 10},
    };
    return address_in_ranges(address, ranges, COUNT_OF(ranges));
}

struct address address_masked(struct address address, int prefix)
{
    for (int index = prefix / 8; index < (int)sizeof address.bytes; index++)
        address.bytes[index] &= index == prefix / 8 ? (uint8_t)(0xff00 >> prefix % 8) : 0;
    return address;
}

bool address_range_parse(struct slice text, struct address_range *out)
{
    struct slice rest = text;
    struct slice first = slice_cut(&rest, '/');
    if (!parse_bare(first, &out->first))
        return false;
    int skipped = slice_contains(first, SLICE(":")) ? 0 : IPV4_PREFIX;
    int64_t bits = ADDRESS_BITS - skipped;
    if (first.length < text.length &&
        (!slice_to_integer(rest, &bits) || bits < 0 || bits > ADDRESS_BITS - skipped))
        return false;
    out->prefix = skipped + (int)bits;
    out->first = address_masked(out->first, out->prefix);
    return true;
}

bool address_in_ranges(struct address address, const struct address_range *ranges, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct address masked = address_masked(address, ranges[index].prefix);
        if (memcmp(&masked, &ranges[index].first, sizeof masked) == 0)
            return true;
    }
    return false;
}
