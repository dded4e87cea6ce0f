/* deliveries.h: the outbox's messages, and the queue that each destination has. */
#pragma once

#include <glib.h>

#include "store/duties.h"

/* Never holds a secret: its kind looks those up by `destination` for each attempt. */
struct message {
    struct slice id;          /* Stable, and unique among all kinds. */
    struct slice kind;        /* The name of a struct message_kind. */
    struct slice destination; /* A name. Each of a kind's destinations has its own queue. */
    struct slice lane;        /* If set, a destination has one message of it in flight at a time. */
    struct slice tenant;      /* Whom it is about; may be empty. */
    struct slice body;
    int64_t remember_ms; /* The history keeps the id at least until this time. */
};

enum delivery_state {
    DELIVERY_WAITING,
    DELIVERY_SENDING,
    DELIVERY_DELIVERED,
    DELIVERY_FAILED,
    DELIVERY_STATE_COUNT
};

/* A message, and what has become of it. Its slices are terminated, and lie in its arena. */
struct delivery {
    struct message message;
    enum delivery_state state;
    struct slice progress; /* The kind's own note, for a message that takes several steps. */
    struct slice reason;   /* Why the last attempt failed. */
    int64_t attempts;      /* With the one in flight. */
    int64_t failures;      /* Since it was queued. */
    int64_t created_ms;
    int64_t queued_ms; /* When it was made, or last retried by hand. */
    int64_t changed_ms;
    int64_t due_ms;
    int64_t doubt_ms; /* Since when it may have arrived unacknowledged; 0 if it cannot have. */
    struct arena arena;
};

void delivery_free(struct delivery *delivery);

/* Adds a message as part of the caller's transaction. False if the id is known, and then nothing
 * has changed. After the commit, call outbox_wake. */
struct transaction;
bool deliveries_insert(struct transaction *transaction, const struct message *message,
                       int64_t now_ms);

MUST_USE enum status deliveries_add(struct store *store, const struct message *messages,
                                    size_t count, int64_t now_ms, struct problem *problem);

/* An attempt that has ended, with its delivery already changed to what must be saved. */
struct delivery_result {
    const struct delivery *delivery;
    bool congested;   /* The whole destination should be left alone for a while... */
    int64_t pause_ms; /* ...and at least this long. */
};

/* Saves results and takes the messages to send next, in one commit. */
struct delivery_turn {
    int64_t now_ms;
    const struct duty *duty; /* The turn fails unless it is this node's. */
    bool recover;            /* What is marked as being sent was cut off by a crash. */
    const struct delivery_result *results;
    size_t result_count;
    size_t room; /* The most to take. */
    /* How many may be in flight to one destination of this kind, with `room` left. */
    int64_t (*width)(void *context, struct slice kind, size_t room);
    void *context;

    GPtrArray *taken;    /* Receives deliveries, with `doubt_ms` as it was before this attempt. */
    int64_t next_due_ms; /* NEVER_MS if nothing waits for a later time. */
};
MUST_USE enum status deliveries_turn(struct store *store, struct delivery_turn *turn,
                                     struct problem *problem);

/* When a turn would next have something to do; NEVER_MS if nothing waits. */
MUST_USE enum status deliveries_next_due(struct store *store, int64_t *due_ms,
                                         struct problem *problem);

MUST_USE enum status deliveries_count(struct store *store, enum delivery_state state,
                                      int64_t *count, struct problem *problem);

/* Forgets some of the oldest in this state: those last changed before `before_ms`, and `excess`
 * others. `more` says whether to call again. */
struct delivery_pruning {
    enum delivery_state state;
    int64_t now_ms;
    int64_t before_ms;
    int64_t excess;
    bool more;
};
MUST_USE enum status deliveries_prune(struct store *store, struct delivery_pruning *pruning,
                                      struct problem *problem);

/* ERROR_NOT_FOUND if there is none. */
MUST_USE enum status deliveries_get(struct store *store, struct slice id, struct delivery **out,
                                    struct problem *problem);

/* Empty members match everything. */
struct delivery_filter {
    enum delivery_state state;
    struct slice kind;
    struct slice tenant;
    int64_t before_ms; /* With `before_id`, the last of the previous page; else NEVER_MS. */
    struct slice before_id;
    int64_t limit;
};

/* Appends deliveries, the last changed first. */
MUST_USE enum status deliveries_list(struct store *store, const struct delivery_filter *filter,
                                     GPtrArray *out, struct problem *problem);

/* Makes those that have failed or are waiting due now, and counts them. Then call outbox_wake. */
MUST_USE enum status deliveries_retry(struct store *store, const GPtrArray *deliveries,
                                      int64_t now_ms, int64_t *count, struct problem *problem);

/* Saves a change to a delivery that is not in flight, such as a refusal that came later.
 * ERROR_CONFLICT if it has been attempted again since it was read. */
MUST_USE enum status deliveries_amend(struct store *store, const struct delivery *delivery,
                                      struct problem *problem);
