/* redis.h: runs scripts on Redis or Valkey: one server, a primary that sentinels name, or a Redis
 * Cluster. It finds the primaries, follows them when they move, and never blocks.
 * Threads:   the worker's that it was opened on, unless a comment says otherwise.
 * Events:    come from the loop, never from inside a redis_ call. They may call redis_run.
 * Order:     calls of one turn of the loop go in one write to each server. A call that had to be
 *            sent again may be overtaken by a later one.
 * Repeats:   a call is sent again only after an answer that says that it did not run. */
#pragma once

#include "net/worker.h"
#include "policy/site.h"

/* Static, with only `text` set. */
struct redis_script {
    const char *text;
    char sha1[41];
};

/* Lua's numbers are doubles: pass and return amounts that may exceed 2^53 as text. */
struct redis_value {
    enum redis_kind { REDIS_NIL, REDIS_INTEGER, REDIS_TEXT, REDIS_LIST } kind;
    int64_t integer;
    struct slice text;
    const struct redis_value *items;
    size_t count;
};

enum redis_outcome {
    REDIS_ANSWERED,
    REDIS_NOT_RUN,   /* It did not run, and never will. */
    REDIS_UNCERTAIN, /* It may have run, wholly or up to an error, or may run yet. */
};

struct redis_result {
    enum redis_outcome outcome;
    struct redis_value value; /* If it was answered. */
    const char *cause;        /* If it was not. For the log. */
};

struct redis_request {
    struct redis_script *script;
    /* At least one, and whole: the client adds no prefix. If the store is sharded they must share
     * a slot, as keys with the same {tag} do. */
    const struct slice *keys;
    size_t key_count;
    const struct slice *arguments;
    size_t argument_count;
    /* Exactly once. The result is valid during the call. */
    void (*on_done)(void *context, const struct redis_result *result);
    void *context;
};

enum redis_state {
    REDIS_STARTING, /* Calls wait for the first connection, up to their timeout. */
    REDIS_UP,
    /* Some primary is away. Calls for its keys fail at once, and it is probed in the background. */
    REDIS_DOWN,
    /* The same, but it takes an operator: a wrong password, certificate or eviction policy. */
    REDIS_UNFIT,
};

struct redis_health {
    enum redis_state state;
    bool sharded;      /* It is a Redis Cluster. Known once the state has been REDIS_UP. */
    uint64_t commands; /* Scripts sent, repeats included. */
    uint64_t failures; /* Calls that were not answered. */
    char cause[256];   /* Why it is down or unfit. */
};

struct redis_options {
    const struct redis_settings *settings;
    struct texts resolvers;
    /* After the state has changed, which the client has logged. May be NULL. */
    void (*on_change)(void *context, enum redis_state state);
    void *context;
};

/* Calls beyond this many unfinished ones are not run. */
enum { REDIS_CALLS_MAX = 65536 };

struct redis;

/* From any thread. Copies the options and reads the TLS files; connects once the worker gets to
 * it. Give it a worker that serves no callers: worker_start makes one, with timers and tasks. */
MUST_USE enum status redis_open(struct worker *worker, const struct redis_options *options,
                                struct redis **out, struct problem *problem);

/* From a task that was posted after redis_open, or later, but not from one of its events.
 * Unfinished calls fail from inside this call, and must start no more. */
void redis_close(struct redis *redis);

/* Copies the request, its keys and its arguments. */
void redis_run(struct redis *redis, const struct redis_request *request);

/* From any thread. */
struct redis_health redis_health(struct redis *redis);
