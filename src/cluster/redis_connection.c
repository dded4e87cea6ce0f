#include "cluster/redis_connection.h"

#include <inttypes.h>

#include "base/clock.h"
#include "net/bind.h"

enum { REPLY_MAX_BYTES = 16 << 20, FIRST_PAUSE_MS = 25, LONGEST_PAUSE_MS = 800 };

struct awaited {
    reply_function *on_reply;
    void *context;
};

struct connection {
    const struct dialer *dialer;
    struct place place;
    loss_function *on_lost;
    void *context;
    struct outbound *outbound; /* NULL once it is closed. */
    redisReader *reader;
    size_t unanswered_bytes; /* Read since the last whole reply. */
    GQueue awaited;
    bool connected;
    bool has_answered;
    struct timer silence;
    struct chore free;
};

bool place_set(struct place *place, struct slice host, int64_t port, const struct place *teller)
{
    host = host.length ? host : slice_of(teller->host);
    if (port < 1 || port > UINT16_MAX || host.length >= sizeof place->host ||
        !(g_ascii_isalnum(host.data[0]) || host.data[0] == ':'))
        return false;
    *place = (struct place){.port = (uint16_t)port};
    memcpy(place->host, host.data, host.length);
    return true;
}

struct trouble trouble_at(const struct place *place, enum redis_state state, const char *format,
                          ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    authority_append(&text, place->host, place->port);
    buffer_format(&text, ": %s", message);
    struct trouble trouble = {.state = state};
    g_strlcpy(trouble.cause, buffer_text(&text), sizeof trouble.cause);
    buffer_free(&text);
    return trouble;
}

struct trouble trouble_with(const struct place *place, const char *command, const redisReply *reply)
{
    struct slice text = reply_text(reply);
    if (reply->type != REDIS_REPLY_ERROR)
        return trouble_at(place, REDIS_UNFIT, "its answer to %s makes no sense", command);
    if (slice_starts_with(text, SLICE("NOAUTH")))
        return trouble_at(place, REDIS_UNFIT, "it needs a password");
    bool lasts = slice_starts_with(text, SLICE("NOPERM")) ||
                 slice_starts_with(text, SLICE("ERR unknown")) ||
                 slice_starts_with(text, SLICE("ERR DB index")) ||
                 slice_starts_with(text, SLICE("ERR SELECT"));
    return trouble_at(place, lasts ? REDIS_UNFIT : REDIS_DOWN, "%s failed: %.*s", command,
                      SLICE_PRINT(text));
}

/* Spread, so that nodes which lost a server together do not come back together. */
int64_t back_off_ms(int failures)
{
    int pause_ms = MIN(FIRST_PAUSE_MS << MIN(failures, 8), LONGEST_PAUSE_MS);
    return g_random_int_range(pause_ms / 2, pause_ms);
}

struct slice info_field(const redisReply *info, const char *name)
{
    for (struct slice rest = reply_text(info); rest.length;) {
        struct slice line = slice_cut(&rest, '\n');
        if (slice_equal(slice_cut(&line, ':'), slice_of(name)))
            return slice_cut(&line, '\r');
    }
    return (struct slice){0};
}

static void append_count(struct buffer *out, char mark, size_t count)
{
    buffer_append_byte(out, mark);
    buffer_append_integer(out, (int64_t)count);
    buffer_append(out, SLICE("\r\n"));
}

void append_bulk(struct buffer *out, struct slice text)
{
    append_count(out, '$', text.length);
    buffer_append(out, text);
    buffer_append(out, SLICE("\r\n"));
}

static void lose(struct connection *connection, struct trouble trouble)
{
    connection->on_lost(connection->context, &trouble, false);
}

static void give_up(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, silence);
    struct trouble trouble =
        trouble_at(&connection->place, REDIS_DOWN, "no answer in %" PRId64 " ms",
                   connection->dialer->settings.timeout_ms);
    connection->on_lost(connection->context, &trouble, true);
}

/* It may be this process that stood still, with the answer waiting in its socket. */
static void look_once_more(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, silence);
    outbound_catch_up(connection->outbound);
    timer->fire = give_up;
    timer_start(connection->dialer->worker, timer, 0);
}

static void restart_silence(struct connection *connection)
{
    const struct dialer *dialer = connection->dialer;
    connection->silence.fire = look_once_more;
    if (connection->connected && connection->awaited.length)
        timer_start(dialer->worker, &connection->silence, dialer->settings.timeout_ms);
    else
        timer_stop(&connection->silence);
}

static void deliver(struct connection *connection, const redisReply *reply)
{
    g_autofree struct awaited *awaited = g_queue_pop_head(&connection->awaited);
    if (awaited->on_reply)
        awaited->on_reply(awaited->context, reply);
}

static void on_connected(void *context)
{
    struct connection *connection = context;
    connection->connected = true;
    restart_silence(connection);
}

static void on_input(void *context, struct slice input)
{
    struct connection *connection = context;
    connection->unanswered_bytes += input.length;
    if (connection->unanswered_bytes > REPLY_MAX_BYTES) {
        lose(connection, trouble_at(&connection->place, REDIS_UNFIT,
                                    "it sent a reply of more than %d MiB", REPLY_MAX_BYTES >> 20));
        return;
    }
    bool good = redisReaderFeed(connection->reader, input.data, input.length) == REDIS_OK;
    while (good && connection->outbound) {
        void *reply = NULL;
        good = redisReaderGetReply(connection->reader, &reply) == REDIS_OK;
        if (!reply)
            break;
        connection->unanswered_bytes = 0;
        connection->has_answered = true;
        good = connection->awaited.length > 0;
        if (good)
            deliver(connection, reply);
        freeReplyObject(reply);
    }
    if (!good)
        lose(connection, trouble_at(&connection->place, REDIS_UNFIT,
                                    "what it sent is not an answer in Redis's protocol"));
    else if (connection->outbound)
        restart_silence(connection);
}

static void on_gone(void *context, const char *cause)
{
    struct connection *connection = context;
    bool lasts = strstr(cause, "certificate") || strstr(cause, "mismatch");
    const struct outbound_settings *settings = &connection->dialer->outbound;
    /* A server that wants more of TLS than it got just hangs up. */
    const char *hint = !connection->connected || connection->has_answered ? ""
                       : settings->secure ? "; it may want a client certificate that it trusts"
                                          : "; it may want TLS, with rediss://";
    lose(connection,
         trouble_at(&connection->place, lasts ? REDIS_UNFIT : REDIS_DOWN, "%s%s", cause, hint));
}

/* The error's text is left out: that of an unknown command repeats the arguments. */
static void on_login(void *context, const redisReply *reply)
{
    struct connection *connection = context;
    if (!reply || reply->type != REDIS_REPLY_ERROR)
        return;
    bool is_full = slice_starts_with(reply_text(reply), SLICE("ERR max number of clients"));
    lose(connection, is_full ? trouble_at(&connection->place, REDIS_DOWN, "it has too many clients")
                             : trouble_at(&connection->place, REDIS_UNFIT,
                                          "it refused the user name or the password"));
}

static void on_selected(void *context, const redisReply *reply)
{
    struct connection *connection = context;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        lose(connection, trouble_with(&connection->place, "SELECT", reply));
}

static void log_in(struct connection *connection, enum peer_kind kind)
{
    const struct redis_settings *settings = &connection->dialer->settings;
    bool has_own = kind == PEER_SENTINEL && settings->sentinel_login.password.length;
    const struct redis_login *login = has_own ? &settings->sentinel_login : &settings->login;
    /* A sentinel that wants no password refuses the primary's, and then answers all the same. */
    reply_function *on_reply = kind == PEER_DATA || has_own ? on_login : NULL;
    if (login->username.length)
        connection_send(connection, WORDS("AUTH", login->username.data, login->password.data),
                        on_reply, connection);
    else if (login->password.length)
        connection_send(connection, WORDS("AUTH", login->password.data), on_reply, connection);
    if (kind == PEER_DATA && settings->database) {
        g_autofree char *number = g_strdup_printf("%" PRId64, settings->database);
        connection_send(connection, WORDS("SELECT", number), on_selected, connection);
    }
}

static void free_connection(struct chore *chore)
{
    struct connection *connection = CONTAINER_OF(chore, struct connection, free);
    redisReaderFree(connection->reader);
    g_free(connection);
}

struct connection *connection_open(const struct dialer *dialer, const struct place *place,
                                   enum peer_kind kind, loss_function *on_lost, void *context)
{
    static const struct outbound_events events = {on_connected, on_input, on_gone};
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){
        .dialer = dialer,
        .place = *place,
        .on_lost = on_lost,
        .context = context,
        .outbound = outbound_open(dialer->worker, place->host, place->port, &dialer->outbound,
                                  &events, connection),
        .reader = redisReaderCreate(),
        .free.run = free_connection,
    };
    REQUIRE(connection->reader);
    log_in(connection, kind);
    return connection;
}

struct buffer *connection_begin(struct connection *connection, size_t count,
                                reply_function *on_reply, void *context)
{
    struct awaited awaited = {on_reply, context};
    g_queue_push_tail(&connection->awaited, g_memdup2(&awaited, sizeof awaited));
    if (connection->awaited.length == 1)
        restart_silence(connection);
    struct buffer *out = outbound_output(connection->outbound);
    append_count(out, '*', count);
    return out;
}

void connection_send(struct connection *connection, const char *const *words,
                     reply_function *on_reply, void *context)
{
    struct buffer *out =
        connection_begin(connection, g_strv_length((char **)words), on_reply, context);
    for (; *words; words++)
        append_bulk(out, slice_of(*words));
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    outbound_close(g_steal_pointer(&connection->outbound));
    timer_stop(&connection->silence);
    while (connection->awaited.length)
        deliver(connection, NULL);
    worker_defer(connection->dialer->worker, &connection->free);
}
