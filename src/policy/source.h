/* source.h: the policy in force, and who still reads the ones before it.
 * Threads: any. Old policies are freed by writers and by source_collect, never by a worker. */
#pragma once

#include "policy/policy.h"

struct source;

/* Takes the first policy. */
struct source *source_create(struct policy *first, size_t worker_count);

/* After every lease and hold has ended. */
void source_free(struct source *source);

/* One worker's share in a policy. Taking and dropping it touches no memory that others write. */
struct lease {
    const struct policy *policy;
    size_t uses;
};

/* Both on that worker's thread. */
struct lease *source_lease(struct source *source, size_t worker);
void lease_drop(struct lease *lease);

/* For other threads. */
const struct policy *source_hold(struct source *source);
void source_drop(const struct policy *policy);

bool source_is_current(const struct source *source, const struct policy *policy);

/* The write lock. Locking blocks, and returns the policy in force. */
const struct policy *source_lock(struct source *source);
void source_unlock(struct source *source);

/* With the write lock. Takes the draft; the next call on any worker sees it. */
void source_publish(struct source *source, struct policy *draft);

/* Frees the policies that nobody reads any more, unless a writer is at work. */
void source_collect(struct source *source);
