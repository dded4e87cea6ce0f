#include "auth/jwks.h"

#include <curl/curl.h>
#include <pthread.h>

#include "base/log.h"
#include "policy/alerts.h"

enum {
    SET_MAX_BYTES = 1024 * 1024,
    FETCH_TIMEOUT_MS = 5000,
    RETRY_MS = 10000, /* After a failure, and between fetches that unknown keys ask for. */
    WAITERS_MAX = 10000,
};

struct sleeper {
    struct worker *worker;
    struct task *task;
};

/* Only the thread removes one, so it may use one without the lock. */
struct feed {
    char *url;
    char *ca_file;
    int64_t refresh_ms; /* 0 once no issuer names it. */
    int64_t due_us;
    int64_t askable_us; /* From then on an unknown key may ask for a fetch. */
    struct key_set *set;
    struct digest digest; /* Of what the set was read from. */
    GArray *waiters;
};

struct jwks {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GThread *thread;
    GHashTable *feeds; /* By URL. */
    _Atomic uint64_t generation;
    _Atomic bool stopping;
};

static void clear_set(void *set)
{
    arena_free(&((struct key_set *)set)->arena);
}

void key_set_release(struct key_set *set)
{
    g_atomic_rc_box_release_full(set, clear_set);
}

static void post_waiters(struct feed *feed)
{
    for (guint index = 0; index < feed->waiters->len; index++) {
        struct sleeper waiter = g_array_index(feed->waiters, struct sleeper, index);
        worker_post(waiter.worker, waiter.task);
    }
    g_array_set_size(feed->waiters, 0);
}

static void free_feed(void *data)
{
    struct feed *feed = data;
    post_waiters(feed);
    g_array_unref(feed->waiters);
    g_clear_pointer(&feed->set, key_set_release);
    g_free(feed->url);
    g_free(feed->ca_file);
    g_free(feed);
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *body)
{
    buffer_append(body, (struct slice){bytes, size * count});
    return ((struct buffer *)body)->length <= SET_MAX_BYTES ? size * count : 0;
}

static int is_stopping(void *jwks, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                       G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return ((struct jwks *)jwks)->stopping;
}

static struct key_set *fetch_set(struct jwks *jwks, const char *url, const char *ca_file,
                                 struct digest *digest)
{
    char error[CURL_ERROR_SIZE] = "the answer has no RSA or P-256 signing key";
    struct buffer body = {0};
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "stint/" STINT_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)FETCH_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, jwks);
    if (*ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (body.length > SET_MAX_BYTES)
        g_strlcpy(error, "the key set is larger than 1 MiB", sizeof error);
    else if (code != CURLE_OK || status != 200)
        g_snprintf(error, sizeof error, "%s (HTTP status %ld)", curl_easy_strerror(code), status);
    g_autoptr(json_t) json = code == CURLE_OK ? json_loads(buffer_text(&body), 0, NULL) : NULL;
    struct key_set *set = g_atomic_rc_box_new0(struct key_set);
    set->keys = signing_keys_of_set(&set->arena, json);
    *digest = digest_of(buffer_slice(&body));
    buffer_free(&body);
    if (set->keys.count)
        return set;
    /* The rest of the URL may hold a password or a key. */
    g_autofree char *host = url_host(slice_of(url));
    log_message(LOG_WARNING, "jwks_failed", "%s: %s; any earlier keys stay in use",
                host ?: "a malformed URL", error);
    key_set_release(set);
    return NULL;
}

/* Lets go of the lock meanwhile. */
static void refresh(struct jwks *jwks, struct feed *feed)
{
    g_autofree char *ca_file = g_strdup(feed->ca_file);
    struct digest digest;
    pthread_mutex_unlock(&jwks->lock);
    struct key_set *set = fetch_set(jwks, feed->url, ca_file, &digest);
    pthread_mutex_lock(&jwks->lock);
    int64_t now_us = g_get_monotonic_time();
    feed->due_us = now_us + 1000 * (set ? feed->refresh_ms : MIN(feed->refresh_ms, RETRY_MS));
    if (set && !digest_equal(&digest, &feed->digest)) {
        g_clear_pointer(&feed->set, key_set_release);
        feed->set = g_steal_pointer(&set);
        feed->digest = digest;
        jwks->generation++;
    }
    g_clear_pointer(&set, key_set_release);
    post_waiters(feed);
}

static struct feed *next_due(struct jwks *jwks)
{
    struct feed *next = NULL;
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, jwks->feeds);
    for (void *value = NULL; g_hash_table_iter_next(&walk, NULL, &value);) {
        struct feed *feed = value;
        if (feed->refresh_ms == 0)
            g_hash_table_iter_remove(&walk);
        else if (!next || feed->due_us < next->due_us)
            next = feed;
    }
    return next;
}

static void *keep_fresh(void *context)
{
    struct jwks *jwks = context;
    pthread_mutex_lock(&jwks->lock);
    while (!jwks->stopping) {
        struct feed *feed = next_due(jwks);
        if (!feed)
            pthread_cond_wait(&jwks->changed, &jwks->lock);
        else if (feed->due_us > g_get_monotonic_time())
            pthread_cond_clockwait(&jwks->changed, &jwks->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){feed->due_us / G_USEC_PER_SEC,
                                                      feed->due_us % G_USEC_PER_SEC * 1000});
        else
            refresh(jwks, feed);
    }
    g_hash_table_remove_all(jwks->feeds);
    pthread_mutex_unlock(&jwks->lock);
    return NULL;
}

struct jwks *jwks_create(void)
{
    struct jwks *jwks = g_new0(struct jwks, 1);
    pthread_mutex_init(&jwks->lock, NULL);
    pthread_cond_init(&jwks->changed, NULL);
    jwks->feeds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_feed);
    return jwks;
}

void jwks_stop(struct jwks *jwks)
{
    pthread_mutex_lock(&jwks->lock);
    jwks->stopping = true;
    pthread_cond_signal(&jwks->changed);
    pthread_mutex_unlock(&jwks->lock);
    g_clear_pointer(&jwks->thread, g_thread_join);
}

void jwks_free(struct jwks *jwks)
{
    g_hash_table_unref(jwks->feeds);
    g_free(jwks);
}

static void follow_one(struct jwks *jwks, const struct issuer *issuer)
{
    struct feed *feed = g_hash_table_lookup(jwks->feeds, issuer->jwks_url.data);
    if (!feed) {
        feed = g_new0(struct feed, 1);
        feed->url = slice_duplicate(issuer->jwks_url);
        feed->waiters = g_array_new(FALSE, FALSE, sizeof(struct sleeper));
        g_hash_table_insert(jwks->feeds, feed->url, feed);
    }
    g_free(feed->ca_file);
    feed->ca_file = slice_duplicate(issuer->ca_file);
    feed->refresh_ms = issuer->refresh_ms;
    feed->due_us = 0;
    jwks->thread = jwks->thread ?: g_thread_new("jwks", keep_fresh, jwks);
}

void jwks_follow(struct jwks *jwks, struct issuers issuers)
{
    pthread_mutex_lock(&jwks->lock);
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, jwks->feeds);
    for (void *feed = NULL; g_hash_table_iter_next(&walk, NULL, &feed);)
        ((struct feed *)feed)->refresh_ms = 0;
    for (size_t index = 0; index < issuers.count; index++) {
        if (issuers.items[index].jwks_url.length)
            follow_one(jwks, &issuers.items[index]);
    }
    pthread_cond_signal(&jwks->changed);
    pthread_mutex_unlock(&jwks->lock);
}

struct key_set *jwks_keys(struct jwks *jwks, const struct issuer *issuer)
{
    pthread_mutex_lock(&jwks->lock);
    const struct feed *feed = g_hash_table_lookup(jwks->feeds, issuer->jwks_url.data);
    struct key_set *set = feed && feed->set ? g_atomic_rc_box_acquire(feed->set) : NULL;
    pthread_mutex_unlock(&jwks->lock);
    return set;
}

uint64_t jwks_generation(const struct jwks *jwks)
{
    return jwks->generation;
}

bool jwks_refetch(struct jwks *jwks, const struct issuer *issuer, struct worker *worker,
                  struct task *task)
{
    int64_t now_us = g_get_monotonic_time();
    pthread_mutex_lock(&jwks->lock);
    struct feed *feed = g_hash_table_lookup(jwks->feeds, issuer->jwks_url.data);
    if (feed && feed->due_us > now_us && feed->askable_us <= now_us) {
        feed->askable_us = now_us + 1000 * MIN(feed->refresh_ms, RETRY_MS);
        feed->due_us = now_us;
        pthread_cond_signal(&jwks->changed);
    }
    bool waits = feed && feed->due_us <= now_us && feed->waiters->len < WAITERS_MAX;
    if (waits)
        g_array_append_vals(feed->waiters, &(struct sleeper){worker, task}, 1);
    pthread_mutex_unlock(&jwks->lock);
    return waits;
}
