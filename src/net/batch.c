#include "net/batch.h"

#include <errno.h>
#include <glib.h>
#include <liburing.h>

#include "base/require.h"

struct io_uring *batch_open_ring(void)
{
    struct io_uring *ring = g_new(struct io_uring, 1);
    /* Kernels that know this flag also honour MSG_DONTWAIT, and complete each transfer at once. */
    if (io_uring_queue_init(BATCH_MAX, ring, IORING_SETUP_SUBMIT_ALL) != 0)
        g_clear_pointer(&ring, g_free);
    return ring;
}

void batch_close_ring(struct io_uring *ring)
{
    if (ring)
        io_uring_queue_exit(ring);
    g_free(ring);
}

static void run_one(enum direction direction, struct transfer *transfer)
{
    ssize_t count = direction == DIRECTION_SEND
                        ? send(transfer->descriptor, transfer->data, transfer->length, MSG_NOSIGNAL)
                        : recv(transfer->descriptor, transfer->data, transfer->length, 0);
    transfer->result = count < 0 ? -errno : count;
}

static void run_in_ring(struct io_uring *ring, enum direction direction, struct transfer *transfers,
                        size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const struct transfer *transfer = &transfers[index];
        struct io_uring_sqe *entry = io_uring_get_sqe(ring);
        if (direction == DIRECTION_SEND)
            io_uring_prep_send(entry, transfer->descriptor, transfer->data, transfer->length,
                               MSG_DONTWAIT | MSG_NOSIGNAL);
        else
            io_uring_prep_recv(entry, transfer->descriptor, transfer->data, transfer->length,
                               MSG_DONTWAIT);
        io_uring_sqe_set_data64(entry, index);
    }
    while (io_uring_cq_ready(ring) < count) {
        int result = io_uring_submit_and_wait(ring, (unsigned)count);
        REQUIRE(result >= 0 || result == -EINTR || result == -EAGAIN || result == -ENOMEM);
    }
    unsigned head = 0;
    struct io_uring_cqe *completion = NULL;
    io_uring_for_each_cqe(ring, head, completion) transfers[completion->user_data].result =
        completion->res;
    io_uring_cq_advance(ring, (unsigned)count);
}

void batch_run(struct io_uring *ring, enum direction direction, struct transfer *transfers,
               size_t count)
{
    if (ring && count > 1) {
        run_in_ring(ring, direction, transfers, count);
        return;
    }
    for (size_t index = 0; index < count; index++)
        run_one(direction, &transfers[index]);
}
