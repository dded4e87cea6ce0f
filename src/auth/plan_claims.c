#include "auth/plan_claims.h"

#include <pthread.h>

#include "base/bell.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/objects.h"

struct plan_claims {
    struct store *store;
    pthread_mutex_t lock;
    GHashTable *newest;  /* At most one struct plan_claim for each tenant. */
    GHashTable *unsaved; /* Some of those. */
    GThread *thread;     /* Started by the first note. */
    struct bell bell;
    _Atomic bool stopping;
};

struct plan_claims *plan_claims_create(struct store *store)
{
    struct plan_claims *claims = g_new0(struct plan_claims, 1);
    claims->store = store;
    pthread_mutex_init(&claims->lock, NULL);
    claims->newest = g_hash_table_new_full(id_hash, id_match, g_free, NULL);
    claims->unsaved = g_hash_table_new(id_hash, id_match);
    claims->bell = bell_new();
    return claims;
}

static void save(struct plan_claims *claims)
{
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(struct plan_claim));
    pthread_mutex_lock(&claims->lock);
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, claims->unsaved);
    for (void *claim = NULL; g_hash_table_iter_next(&walk, &claim, NULL);)
        g_array_append_vals(batch, claim, 1);
    g_hash_table_remove_all(claims->unsaved);
    pthread_mutex_unlock(&claims->lock);

    const struct plan_claim *items = (const void *)batch->data;
    struct problem problem;
    if (batch->len == 0 || objects_save_claims(claims->store, items, batch->len, &problem) == OK)
        return;
    static _Atomic int64_t warned_ns;
    if (log_due(&warned_ns, MINUTE_MS))
        log_message(LOG_WARNING, "plan_claims_unsaved", "%s", problem.message);
    pthread_mutex_lock(&claims->lock);
    for (guint index = 0; index < batch->len; index++)
        g_hash_table_add(claims->unsaved, g_hash_table_lookup(claims->newest, &items[index]));
    pthread_mutex_unlock(&claims->lock);
}

static void *keep_saving(void *context)
{
    struct plan_claims *claims = context;
    while (!claims->stopping) {
        bell_wait(claims->bell, SECOND_MS);
        save(claims);
    }
    return NULL;
}

void plan_claims_free(struct plan_claims *claims)
{
    claims->stopping = true;
    bell_ring(claims->bell);
    g_clear_pointer(&claims->thread, g_thread_join);
    save(claims);
    bell_free(claims->bell);
    g_hash_table_unref(claims->unsaved);
    g_hash_table_unref(claims->newest);
    g_free(claims);
}

/* With the lock. NULL if it is no news. */
static struct plan_claim *advance(struct plan_claims *claims, struct plan_claim claim)
{
    struct plan_claim *known = g_hash_table_lookup(claims->newest, &claim.tenant);
    if (claim.issued_ms <= (known ? known->issued_ms : 0))
        return NULL;
    if (known)
        known->issued_ms = claim.issued_ms;
    else
        g_hash_table_add(claims->newest, known = g_memdup2(&claim, sizeof claim));
    return known;
}

void plan_claims_note(struct plan_claims *claims, struct id tenant, int64_t issued_ms)
{
    pthread_mutex_lock(&claims->lock);
    struct plan_claim *news = advance(claims, (struct plan_claim){tenant, issued_ms});
    if (news) {
        g_hash_table_add(claims->unsaved, news);
        claims->thread = claims->thread ?: g_thread_new("plan-claims", keep_saving, claims);
    }
    pthread_mutex_unlock(&claims->lock);
}

int64_t plan_claims_newest(struct plan_claims *claims, struct id tenant)
{
    pthread_mutex_lock(&claims->lock);
    const struct plan_claim *known = g_hash_table_lookup(claims->newest, &tenant);
    int64_t issued_ms = known ? known->issued_ms : 0;
    pthread_mutex_unlock(&claims->lock);
    return issued_ms;
}

enum status plan_claims_recall(struct plan_claims *claims, struct id tenant,
                               struct problem *problem)
{
    struct plan_claim claim = {.tenant = tenant};
    if (objects_read_claim(claims->store, &claim, problem) != OK)
        return problem->status;
    pthread_mutex_lock(&claims->lock);
    advance(claims, claim);
    pthread_mutex_unlock(&claims->lock);
    return OK;
}
