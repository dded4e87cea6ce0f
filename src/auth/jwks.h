/* jwks.h: issuers' published keys, fetched by a thread of their own. A set that cannot be fetched
 * stays as it was.
 * Threads: any. */
#pragma once

#include "net/worker.h"
#include "policy/issuer.h"

struct jwks;

/* Counted by reference, and never changed. */
struct key_set {
    struct signing_keys keys;
    struct arena arena;
};

void key_set_release(struct key_set *set);

struct jwks *jwks_create(void);

/* Ends the thread and posts every waiter, so it comes before the workers stop. */
void jwks_stop(struct jwks *jwks);
void jwks_free(struct jwks *jwks);

/* From now on keeps these issuers' sets fresh. One whose URL stays keeps its keys. */
void jwks_follow(struct jwks *jwks, struct issuers issuers);

/* A new reference; NULL while no fetch has succeeded. */
struct key_set *jwks_keys(struct jwks *jwks, const struct issuer *issuer);

/* Changes whenever some set has. */
uint64_t jwks_generation(const struct jwks *jwks);

/* Has the set fetched ahead of its time, and then posts the task to the worker. False, and no post,
 * if that was done only just now or too many already wait. */
bool jwks_refetch(struct jwks *jwks, const struct issuer *issuer, struct worker *worker,
                  struct task *task);
