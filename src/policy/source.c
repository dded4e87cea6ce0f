#include "policy/source.h"

#include <pthread.h>

struct source {
    struct policy *_Atomic current;
    pthread_mutex_t swap_lock; /* Makes reading `current` and counting oneself in a single step. */
    pthread_mutex_t write_lock;
    GPtrArray *retired;
    size_t worker_count;
    struct lease **leases; /* The latest of each worker, which counts as one use of it. */
};

struct source *source_create(struct policy *first, size_t worker_count)
{
    struct source *source = g_new0(struct source, 1);
    policy_overrides(first);
    source->current = first;
    pthread_mutex_init(&source->swap_lock, NULL);
    pthread_mutex_init(&source->write_lock, NULL);
    source->retired = g_ptr_array_new_with_free_func((GDestroyNotify)policy_free);
    source->worker_count = worker_count;
    source->leases = g_new0(struct lease *, worker_count);
    return source;
}

void source_free(struct source *source)
{
    for (size_t worker = 0; worker < source->worker_count; worker++)
        g_clear_pointer(&source->leases[worker], lease_drop);
    g_free(source->leases);
    g_ptr_array_unref(source->retired);
    policy_free(source->current);
    g_free(source);
}

const struct policy *source_hold(struct source *source)
{
    pthread_mutex_lock(&source->swap_lock);
    struct policy *policy = source->current;
    policy->readers++;
    pthread_mutex_unlock(&source->swap_lock);
    return policy;
}

void source_drop(const struct policy *policy)
{
    ((struct policy *)policy)->readers--;
}

bool source_is_current(const struct source *source, const struct policy *policy)
{
    return source->current == policy;
}

struct lease *source_lease(struct source *source, size_t worker)
{
    struct lease **latest = &source->leases[worker];
    if (*latest && !source_is_current(source, (*latest)->policy))
        g_clear_pointer(latest, lease_drop);
    if (!*latest) {
        *latest = g_new(struct lease, 1);
        **latest = (struct lease){source_hold(source), 1};
    }
    (*latest)->uses++;
    return *latest;
}

void lease_drop(struct lease *lease)
{
    if (--lease->uses > 0)
        return;
    source_drop(lease->policy);
    g_free(lease);
}

const struct policy *source_lock(struct source *source)
{
    pthread_mutex_lock(&source->write_lock);
    return source->current;
}

void source_unlock(struct source *source)
{
    for (guint index = source->retired->len; index > 0; index--) {
        const struct policy *policy = source->retired->pdata[index - 1];
        if (policy->readers == 0)
            g_ptr_array_remove_index_fast(source->retired, index - 1);
    }
    pthread_mutex_unlock(&source->write_lock);
}

void source_publish(struct source *source, struct policy *draft)
{
    policy_overrides(draft);
    pthread_mutex_lock(&source->swap_lock);
    g_ptr_array_add(source->retired, atomic_exchange(&source->current, draft));
    pthread_mutex_unlock(&source->swap_lock);
}

void source_collect(struct source *source)
{
    if (pthread_mutex_trylock(&source->write_lock) == 0)
        source_unlock(source);
}
