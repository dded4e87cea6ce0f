/* bell.h: wakes a sleeping thread. Ringing takes no lock, and a ring is kept until it is heard.
 * Waits are relative, so no change of a clock lengthens them. */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/require.h"

struct bell {
    int descriptor;
};

enum { WAIT_FOREVER = -1 };

static inline struct bell bell_new(void)
{
    struct bell bell = {eventfd(0, EFD_CLOEXEC)};
    REQUIRE(bell.descriptor >= 0);
    return bell;
}

static inline void bell_free(struct bell bell)
{
    close(bell.descriptor);
}

static inline void bell_ring(struct bell bell)
{
    eventfd_write(bell.descriptor, 1);
}

/* May also return early. */
static inline void bell_wait(struct bell bell, int64_t timeout_ms)
{
    eventfd_t rings = 0;
    if (poll(&(struct pollfd){.fd = bell.descriptor, .events = POLLIN}, 1, (int)timeout_ms) > 0)
        eventfd_read(bell.descriptor, &rings);
}
