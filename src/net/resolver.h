/* resolver.h: looks a name up in the hosts file and in DNS, on a worker's loop.
 * Each lookup reads the system's configuration afresh and holds nothing once it ends. */
#pragma once

#include "base/address.h"
#include "net/loop.h"

enum { LOOKUP_ADDRESS_LIMIT = 16 };

struct lookup_result {
    const char *failure; /* Static text; NULL if there are addresses. */
    struct address addresses[LOOKUP_ADDRESS_LIMIT];
    size_t count;
    int64_t ttl_ms;
};

struct lookup;

/* `servers` is "address[:port],...", or NULL for the system's. `on_done` is called once, from the
 * loop, and by then the lookup is gone. */
struct lookup *lookup_start(struct worker *worker, const char *name, const char *servers,
                            void (*on_done)(void *context, const struct lookup_result *result),
                            void *context);

/* `on_done` is not called. */
void lookup_cancel(struct lookup *lookup);
