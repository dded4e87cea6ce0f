/* No message here repeats a URL, which may hold a password. */
#include "policy/schema.h"
#include "policy/yaml_file.h"

enum { REDIS_PORT = 6379, SENTINEL_PORT = 26379 };

struct redis_url {
    struct endpoint endpoint; /* Its port is 0 if the URL has none. */
    struct redis_login login;
    int64_t database;
};

static bool is_unset(struct slice text)
{
    return slice_contains(text, SLICE(UNSET_PLACEHOLDER));
}

static bool read_url(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct redis_url *out = target;
    struct slice text = {0};
    if (!read_text(reader, value, field, &text))
        return false;
    if (is_unset(text))
        return true;
    g_autoptr(GUri) url = g_uri_parse(text.data, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *host = url ? g_uri_get_host(url) : NULL;
    bool secure = url && strcmp(g_uri_get_scheme(url), "rediss") == 0;
    if (!host || !*host || *host == '.' || strchr(host, ' ') || g_uri_get_port(url) == 0 ||
        g_uri_get_query(url) || g_uri_get_fragment(url) ||
        (!secure && strcmp(g_uri_get_scheme(url), "redis") != 0))
        return reader_fail(reader, "must be a URL such as redis://127.0.0.1:6379 or "
                                   "rediss://user:password@redis.example.com; a password with "
                                   "punctuation goes under password");
    struct slice database = slice_skip(slice_of(g_uri_get_path(url)), 1);
    if (database.length && (!slice_to_integer(database, &out->database) || out->database < 0))
        return reader_fail(reader, "the URL's path must be a database's number, such as /0");
    if (slice_of(g_uri_get_user(url)).length && !g_uri_get_password(url))
        return reader_fail(reader, "write redis://:PASSWORD@host or redis://USER:PASSWORD@host");
    out->endpoint = (struct endpoint){arena_copy(reader->arena, slice_of(host)),
                                      (uint16_t)MAX(g_uri_get_port(url), 0), secure};
    out->login = (struct redis_login){arena_copy(reader->arena, slice_of(g_uri_get_user(url))),
                                      arena_copy(reader->arena, slice_of(g_uri_get_password(url)))};
    return true;
}

/* False if both are given and they differ. */
static bool merge(struct slice *kept, struct slice given)
{
    if (kept->length == 0)
        *kept = given;
    return given.length == 0 || slice_equal(*kept, given);
}

/* Once the rest of the block has been read. */
static bool read_urls(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    struct redis_settings *redis = target;
    struct redis_url *urls = NULL;
    size_t count = 0;
    if (!read_list(reader, value, &(struct field){.read = read_url}, sizeof *urls, (void **)&urls,
                   &count))
        return false;
    if (count == 0 || count > REDIS_SEEDS_MAX)
        return reader_fail(reader, "must be 1 to %d URLs", REDIS_SEEDS_MAX);
    struct endpoint *seeds = ARENA_NEW(reader->arena, struct endpoint, count);
    redis->seeds = seeds;
    for (const struct redis_url *url = urls; url < urls + count; url++) {
        if (url->endpoint.host.length == 0)
            continue;
        struct endpoint *seed = &seeds[redis->seed_count++];
        *seed = url->endpoint;
        if (seed->port == 0)
            seed->port = redis->sentinel.length ? SENTINEL_PORT : REDIS_PORT;
        if (seed->secure != seeds->secure || (seed > seeds && url->database != redis->database))
            return reader_fail(reader, "all URLs must have the same scheme and database");
        redis->database = url->database;
        if (!merge(&redis->login.username, url->login.username) ||
            !merge(&redis->login.password, url->login.password))
            return reader_fail(reader, "there are two different users or passwords; give one "
                                       "for all servers");
    }
    return true;
}

bool read_postgres(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    const struct slice *url = target;
    if (!read_text(reader, value, field, target))
        return false;
    if (!slice_starts_with(*url, SLICE("postgresql://")) &&
        !slice_starts_with(*url, SLICE("postgres://")))
        return is_unset(*url) ||
               (slice_contains(*url, SLICE("=")) && !slice_contains(*url, SLICE("://"))) ||
               reader_fail(reader, "must be a URL such as postgresql://stint@127.0.0.1/stint");
    /* libpq would take part of the password for the host or the port, and quote it in errors.
     * It ends the login at the first "@" or "/", so a later "@" belongs only in a parameter. */
    static const char misread[] = "^\\w+://([^/@]*:[^/@]*[/@]|[^/@]*@[^/:?]*:)((?!\\?\\w+=).)*@";
    return !g_regex_match_simple(misread, url->data, 0, 0) ||
           reader_fail(reader, "write \"@\" as %%40, and a password's \"/\" as %%2F");
}

static const char *const failure_names[] = {"refuse", "share", NULL};

#define SETTING(name, read, member, ...) \
    FIELD(name, read, struct cluster_settings, member, __VA_ARGS__)

static const struct field cluster_fields[] = {
    ELSEWHERE("redis"),
    SETTING("username", read_text, redis.login.username),
    SETTING("password", read_text, redis.login.password),
    SETTING("sentinel", read_text, redis.sentinel, .least = 1),
    SETTING("sentinel_username", read_text, redis.sentinel_login.username),
    SETTING("sentinel_password", read_text, redis.sentinel_login.password),
    SETTING("ca_file", read_path, redis.ca_file),
    SETTING("certificate", read_path, redis.certificate),
    SETTING("key", read_path, redis.key),
    SETTING("timeout", read_duration, redis.timeout_ms, .least = 10, .most = 10 * SECOND_MS),
    SETTING("prefix", read_word, prefix),
    SETTING("postgres", read_postgres, postgres),
    SETTING("on_store_failure", read_choice, on_store_failure, .detail = failure_names),
    SETTING("retire_after", read_duration, retire_after_ms, .least = SECOND_MS),
    END_OF_FIELDS,
};

static bool check_needs(struct reader *reader, json_t *value, const struct redis_settings *redis)
{
    static const char *const needs[][2] = {
        {"certificate", "key"},
        {"key", "certificate"},
        {"sentinel_username", "sentinel_password"},
        {"sentinel_password", "sentinel"},
    };
    for (size_t index = 0; index < COUNT_OF(needs); index++) {
        if (has_member(value, needs[index][0]) && !has_member(value, needs[index][1]))
            return reader_fail_at(reader, needs[index][0], "needs %s too", needs[index][1]);
    }
    if ((redis->ca_file.length || redis->key.length) && redis->seed_count && !redis->seeds->secure)
        return reader_fail_at(reader, redis->key.length ? "certificate" : "ca_file",
                              "does nothing unless the URL starts with rediss://");
    return true;
}

bool read_cluster(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                  void *target)
{
    static const struct field urls = SETTING("redis", read_urls, redis);
    struct cluster_settings *cluster = target;
    g_autofree char *written = json_dumps(value, JSON_SORT_KEYS);
    *cluster = (struct cluster_settings){.enabled = true,
                                         .id = ID_OF(slice_of(written)),
                                         .redis.timeout_ms = 250,
                                         .prefix = SLICE("stint"),
                                         .retire_after_ms = NEVER_MS};
    if (!read_object(reader, value, cluster_fields, cluster))
        return false;
    if (!has_member(value, "redis") || !has_member(value, "postgres"))
        return reader_fail(reader, "a cluster needs both redis and postgres");
    return read_member(reader, value, &urls, cluster) &&
           check_needs(reader, value, &cluster->redis);
}
