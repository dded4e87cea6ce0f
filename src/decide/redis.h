/* redis.h: one connection of the Redis protocol, and its commands. Private to decide.
 * Threads: its stream's worker. */
#pragma once

#include "decide/closure.h"
#include "decide/decision.h"
#include "decide/resp.h"
#include "meter/leasing.h"
#include "net/stream.h"

enum { SESSION_ARENA_BYTES = 4096 };

/* A CL.THROTTLE, which in a cluster may have to wait. */
struct throttling {
    struct rule rule;
    struct id counter;
    int64_t interval_ns;
    int64_t limit;
    int64_t quantity;
    bool is_waiting;
    struct later_try later;
};

struct session {
    struct stream *stream;
    struct lease *lease; /* While input is being served, or a decision waits. */
    struct asker asker;
    struct buffer token; /* Empty until AUTH. */
    bool is_known;       /* The token is good, as of this input. */
    bool speaks_resp3;
    bool has_quit;

    const struct key *found; /* For the command being run; may be NULL. */
    struct decision decision;
    struct throttling throttling;
    struct closure closure;
    bool is_waiting;
    bool wants_code;

    /* Between MULTI and EXEC. From EXEC on, `unserved` is what is left of the queue. */
    bool is_queueing;
    bool queue_is_spoiled;
    struct buffer queue;
    size_t queued;
    struct slice unserved;

    struct arena arena; /* For one command. */
    alignas(max_align_t) char memory[SESSION_ARENA_BYTES];
};

/* Writes exactly one reply; or sets `is_waiting`, and later writes it and calls session_go_on. */
typedef void redis_handler(struct session *session, const struct resp_command *command,
                           struct buffer *out);

void session_go_on(struct session *session);

#define REDIS_OK SLICE("+OK\r\n")

static inline void redis_append_null(const struct session *session, struct buffer *out)
{
    buffer_append(out, session->speaks_resp3 ? SLICE("_\r\n") : SLICE("$-1\r\n"));
}

static inline bool word_is(struct slice word, const char *name)
{
    return slice_equal_folded(word, slice_of(name));
}

redis_handler redis_check, redis_hold, redis_settle, redis_release, redis_throttle;
redis_handler redis_auth, redis_hello, redis_ping, redis_echo, redis_quit, redis_select,
    redis_client, redis_command, redis_config, redis_info;
