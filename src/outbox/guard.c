#include "outbox/guard.h"

static bool is_within(struct address address, const char *text)
{
    struct address_range range;
    REQUIRE(address_range_parse(slice_of(text), &range));
    return address_in_ranges(address, &range, 1);
}

static struct address ipv4_at(const uint8_t *bytes)
{
    return (struct address){{[10] = 0xff, 0xff, bytes[0], bytes[1], bytes[2], bytes[3]}};
}

bool guard_is_internal(struct address address)
{
    /* NAT64 and 6to4 lead to the IPv4 address inside them. */
    if (is_within(address, "64:ff9b::/96"))
        address = ipv4_at(address.bytes + 12);
    else if (is_within(address, "2002::/16"))
        address = ipv4_at(address.bytes + 2);
    if (!address_is_ipv4(address))
        return !is_within(address, "2000::/3");
    return address_is_private(address) || is_within(address, "0.0.0.0/8") ||
           is_within(address, "192.0.0.0/24") || is_within(address, "198.18.0.0/15") ||
           is_within(address, "224.0.0.0/3");
}
