/* unattended.h: an exchange with no caller. Its request comes from memory, and its answer goes
 * there. Threads: its worker's. */
#pragma once

#include "net/exchange.h"

/* Zero it and set the first group. It and what it borrows must last until on_end. */
struct unattended {
    struct request_head request;
    struct slice body;
    struct address peer;
    bool secure;
    struct arena *arena;     /* Takes the answer's head. */
    size_t max_answer_bytes; /* Past this it hangs up. */
    /* From the loop, after the handler has released the exchange. */
    void (*on_end)(struct unattended *unattended);

    struct response_head head; /* Its status is 0 if there was none. */
    struct buffer answer;      /* For the owner to free. */
    bool is_whole;
    bool is_too_large;
};

/* The exchange is the handler's, as one from a listener is. */
struct exchange *unattended_open(struct unattended *unattended, struct worker *worker);
