/* batch.h: reads and writes on many sockets, done together and without waiting.
 * Where the kernel allows io_uring a batch is one system call. Containers often forbid it, and
 * there it is one for each transfer. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { BATCH_MAX = 64 };

struct transfer {
    int descriptor;
    char *data;
    size_t length;
    ssize_t result; /* A count of bytes, or a negated errno. */
};

enum direction { DIRECTION_RECEIVE, DIRECTION_SEND };

struct io_uring;

/* NULL if there is none to be had, which batch_run accepts. */
struct io_uring *batch_open_ring(void);
void batch_close_ring(struct io_uring *ring);

void batch_run(struct io_uring *ring, enum direction direction, struct transfer *transfers,
               size_t count);
