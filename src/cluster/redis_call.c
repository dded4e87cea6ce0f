/* One run of a script: where it is sent, and what each answer means for it. */
#include "cluster/redis_client.h"

/* Servers that disagree about a slot send a call back and forth until they have settled it. */
enum { QUICK_TRIES = 4, RETRY_PAUSE_MS = 20 };

struct call {
    struct link link;
    struct redis *redis;
    struct redis_script *script;
    struct buffer tail; /* The words after the script, encoded. */
    size_t tail_count;
    unsigned slot;
    struct primary *primary; /* While its reply is awaited. */
    struct place *asked_to;  /* Where to go once, whatever the map says. */
    int tries;
    struct timer deadline;
    /* NULL once the call has timed out, and only waits to be taken off its connection. */
    void (*on_done)(void *context, const struct redis_result *result);
    void *context;
};

static void free_call(struct call *call)
{
    call->redis->call_count--;
    link_remove(&call->link);
    timer_stop(&call->deadline);
    buffer_free(&call->tail);
    g_free(call->asked_to);
    g_free(call);
}

static void finish(struct call *call, const struct redis_result *result)
{
    call->redis->failures += result->outcome != REDIS_ANSWERED;
    call->on_done(call->context, result);
    call->on_done = NULL;
    if (!call->primary)
        free_call(call);
}

static void fail(struct call *call, enum redis_outcome outcome, const char *cause)
{
    finish(call, &(struct redis_result){.outcome = outcome, .cause = cause});
}

static void make_due(struct call *call)
{
    list_append(&call->redis->due, &call->link);
    worker_defer(call->redis->dialer.worker, &call->redis->dispatch);
}

static void retry_later(struct call *call)
{
    struct redis *redis = call->redis;
    list_append(&redis->parked, &call->link);
    if (!redis->nudge.handle)
        timer_start(redis->dialer.worker, &redis->nudge, RETRY_PAUSE_MS);
}

static void retry(struct call *call)
{
    if (call->tries < QUICK_TRIES)
        make_due(call);
    else
        retry_later(call);
}

/* The codec bounds the depth. */
static struct redis_value value_of(struct arena *arena, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_NIL)
        return (struct redis_value){.kind = REDIS_NIL};
    if (reply->type == REDIS_REPLY_INTEGER)
        return (struct redis_value){.kind = REDIS_INTEGER, .integer = reply->integer};
    if (reply->type != REDIS_REPLY_ARRAY)
        return (struct redis_value){.kind = REDIS_TEXT, .text = reply_text(reply)};
    struct redis_value *items = ARENA_NEW(arena, struct redis_value, reply->elements);
    for (size_t index = 0; index < reply->elements; index++)
        items[index] = value_of(arena, reply->element[index]);
    return (struct redis_value){.kind = REDIS_LIST, .items = items, .count = reply->elements};
}

/* `rest` is "SLOT HOST:PORT", where the host may have colons of its own. */
static bool read_redirect(struct slice rest, const struct primary *teller, struct place *place)
{
    slice_cut(&rest, ' ');
    const char *colon = rest.length ? memrchr(rest.data, ':', rest.length) : NULL;
    size_t host_length = colon ? (size_t)(colon - rest.data) : 0;
    int64_t port = 0;
    return colon && slice_to_integer(slice_skip(rest, host_length + 1), &port) &&
           place_set(place, slice_take(rest, host_length), port, &teller->place);
}

static bool is_among(struct slice word, const char *const *words)
{
    while (*words && !slice_equal(word, slice_of(*words)))
        words++;
    return *words != NULL;
}

static void take_error(struct call *call, struct primary *primary, const redisReply *reply)
{
    struct redis *redis = call->redis;
    struct slice rest = reply_text(reply);
    struct slice code = slice_cut(&rest, ' ');
    struct trouble trouble = trouble_at(&primary->place, REDIS_DOWN, "%s", reply->str);
    struct place place;
    /* Before Redis 7, the error of a script's first write comes wrapped in another. */
    bool is_replica =
        slice_equal(code, SLICE("READONLY")) || slice_contains(rest, SLICE("-READONLY "));
    if (slice_equal(code, SLICE("NOSCRIPT"))) {
        g_hash_table_remove(primary->scripts, call->script);
        retry(call);
    } else if (slice_equal(code, SLICE("MOVED")) && read_redirect(rest, primary, &place)) {
        redis_note_move(redis, call->slot, &place);
        retry(call);
    } else if (slice_equal(code, SLICE("ASK")) && read_redirect(rest, primary, &place)) {
        call->asked_to = g_memdup2(&place, sizeof place);
        retry(call);
    } else if (slice_equal(code, SLICE("TRYAGAIN"))) {
        retry_later(call);
    } else if (is_replica ||
               is_among(code, WORDS("LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN"))) {
        /* A name may by now lead to the new primary, so a replica is worth one more look-up. */
        retry(call);
        primary_fail(primary, &trouble, is_replica);
    } else {
        if (log_due(&redis->error_logged_ns, 10 * SECOND_MS))
            log_message(LOG_ERROR, "redis_refused", "Redis refused a script: %s", trouble.cause);
        fail(call, REDIS_UNCERTAIN, trouble.cause);
    }
}

static void on_reply(void *context, const redisReply *reply)
{
    struct call *call = context;
    struct primary *primary = g_steal_pointer(&call->primary);
    if (!call->on_done) {
        free_call(call);
    } else if (!reply) {
        fail(call, REDIS_UNCERTAIN,
             primary->state == REDIS_UP ? "the connection was closed" : primary->trouble.cause);
    } else if (reply->type == REDIS_REPLY_ERROR) {
        take_error(call, primary, reply);
    } else {
        struct arena arena = {0};
        finish(call, &(struct redis_result){.value = value_of(&arena, reply)});
        arena_free(&arena);
    }
}

static void send_call(struct call *call, struct primary *primary)
{
    g_autofree struct place *asked_to = g_steal_pointer(&call->asked_to);
    if (asked_to)
        connection_send(primary->connection, WORDS("ASKING"), NULL, NULL);
    bool is_new = g_hash_table_add(primary->scripts, call->script);
    struct buffer *out =
        connection_begin(primary->connection, 2 + call->tail_count, on_reply, call);
    append_bulk(out, is_new ? SLICE("EVAL") : SLICE("EVALSHA"));
    append_bulk(out, slice_of(is_new ? call->script->text : call->script->sha1));
    buffer_append(out, buffer_slice(&call->tail));
    call->primary = primary;
    call->tries++;
    call->redis->commands++;
}

static void route(struct call *call)
{
    struct redis *redis = call->redis;
    struct primary *primary = call->asked_to ? redis_primary_at(redis, call->asked_to)
                              : redis->slots ? redis->slots[call->slot]
                                             : NULL;
    if (primary)
        primary->used_ms = worker_now(redis->dialer.worker);
    const struct trouble *trouble = primary ? &primary->trouble : &redis->scout_trouble;
    enum redis_state state = primary ? primary->state : trouble->state;
    if (call->tries == 0 && redis->call_count > REDIS_CALLS_MAX) {
        fail(call, REDIS_NOT_RUN, "too many calls are waiting for Redis");
    } else if (!primary && redis->slots) {
        scout_hurry(redis->scout, false);
        fail(call, REDIS_NOT_RUN, "no member of the Redis Cluster has the key's slot");
    } else if (primary && state == REDIS_UP) {
        send_call(call, primary);
    } else if (state == REDIS_STARTING) {
        list_append(&redis->parked, &call->link);
    } else {
        fail(call, REDIS_NOT_RUN, trouble->cause);
    }
}

/* Calls that a failure's event starts wait a little, or they could keep the loop from turning. */
static void dispatch(struct chore *chore)
{
    struct redis *redis = CONTAINER_OF(chore, struct redis, dispatch);
    struct link batch;
    list_start(&batch);
    list_take_all(&batch, &redis->due);
    for (struct link *link; (link = list_shift(&batch));)
        route(CONTAINER_OF(link, struct call, link));
    for (struct link *link; (link = list_shift(&redis->due));)
        retry_later(CONTAINER_OF(link, struct call, link));
}

static void time_out(struct timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, deadline);
    fail(call, call->primary ? REDIS_UNCERTAIN : REDIS_NOT_RUN, "Redis did not answer in time");
}

/* The connection's own timer is due as well, and reads what came while this process stood still. */
static void near_time_out(struct timer *timer)
{
    timer->fire = time_out;
    timer_start(CONTAINER_OF(timer, struct call, deadline)->redis->dialer.worker, timer, 0);
}

static void encode(struct call *call, const struct redis_request *request)
{
    char count[sizeof "18446744073709551615"];
    g_snprintf(count, sizeof count, "%zu", request->key_count);
    append_bulk(&call->tail, slice_of(count));
    for (size_t index = 0; index < request->key_count; index++)
        append_bulk(&call->tail, request->keys[index]);
    for (size_t index = 0; index < request->argument_count; index++)
        append_bulk(&call->tail, request->arguments[index]);
    call->tail_count = 1 + request->key_count + request->argument_count;
}

void redis_run(struct redis *redis, const struct redis_request *request)
{
    REQUIRE(request->key_count > 0);
    struct redis_script *script = request->script;
    if (!script->sha1[0]) {
        g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA1, script->text, -1);
        g_strlcpy(script->sha1, sum, sizeof script->sha1);
    }
    struct call *call = g_new(struct call, 1);
    *call = (struct call){.redis = redis,
                          .script = script,
                          .slot = slot_of(request->keys[0]),
                          .deadline.fire = near_time_out,
                          .on_done = request->on_done,
                          .context = request->context};
    encode(call, request);
    redis->call_count++;
    timer_start(redis->dialer.worker, &call->deadline, redis->dialer.settings.timeout_ms);
    make_due(call);
}

void redis_calls_wake(struct redis *redis)
{
    list_take_all(&redis->parked, &redis->due);
    list_take_all(&redis->due, &redis->parked);
    worker_defer(redis->dialer.worker, &redis->dispatch);
}

static void nudge(struct timer *timer)
{
    redis_calls_wake(CONTAINER_OF(timer, struct redis, nudge));
}

void redis_calls_start(struct redis *redis)
{
    list_start(&redis->due);
    list_start(&redis->parked);
    redis->dispatch.run = dispatch;
    redis->nudge.fire = nudge;
}

void redis_calls_stop(struct redis *redis)
{
    list_take_all(&redis->parked, &redis->due);
    for (struct link *link; (link = list_shift(&redis->parked));)
        fail(CONTAINER_OF(link, struct call, link), REDIS_NOT_RUN, "Stint is stopping");
    REQUIRE(redis->call_count == 0);
    link_remove(&redis->dispatch.link);
    timer_stop(&redis->nudge);
}
