/* forwarded.h: whose address a call comes from, where proxies may stand in between. */
#pragma once

#include "net/message.h"
#include "policy/site.h"

static inline bool peer_is_trusted(const struct settings *settings, struct address peer)
{
    return address_in_ranges(peer, settings->trusted_proxies.items,
                             settings->trusted_proxies.count);
}

/* The nearest address that is not a trusted proxy's: the peer, then X-Forwarded-For from the right.
 * Whatever stands further left is the caller's own word. */
struct address forwarded_address(const struct settings *settings, struct address peer,
                                 const struct headers *headers);

/* The same where the peer is known to be a proxy. False if it names no address. */
bool forwarded_by(const struct settings *settings, const struct headers *headers,
                  struct address *nearest);
