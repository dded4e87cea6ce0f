/* Serves a connection's commands in order. One that waits holds up those behind it. */
#include "decide/redis.h"

#include "auth/lookahead.h"
#include "decide/doors.h"

enum { OUTPUT_TURN_BYTES = 64 * 1024, QUEUE_MAX_BYTES = 1024 * 1024, NAME_SHOWN_BYTES = 64 };

static redis_handler multi, exec, discard;

enum { GROUP_MAX = 32 };
enum { OPEN = 1, AT_ONCE = 2, KEYED = 4 };

static const struct row {
    struct slice name;
    redis_handler *handle;
    size_t least; /* Words, with the name. */
    size_t most;
    unsigned traits; /* OPEN needs no token, AT_ONCE is not queued, and KEYED starts with a key. */
} table[] = {
    {SLICE_INIT("STINT.CHECK"), redis_check, 2, RESP_WORDS_MAX, KEYED},
    {SLICE_INIT("CL.THROTTLE"), redis_throttle, 5, 6, 0},
    {SLICE_INIT("STINT.HOLD"), redis_hold, 2, RESP_WORDS_MAX, KEYED},
    {SLICE_INIT("STINT.SETTLE"), redis_settle, 2, RESP_WORDS_MAX, 0},
    {SLICE_INIT("STINT.RELEASE"), redis_release, 2, 2, 0},
    {SLICE_INIT("AUTH"), redis_auth, 2, 3, OPEN},
    {SLICE_INIT("HELLO"), redis_hello, 1, 7, OPEN},
    {SLICE_INIT("QUIT"), redis_quit, 1, 1, OPEN | AT_ONCE},
    {SLICE_INIT("PING"), redis_ping, 1, 2, 0},
    {SLICE_INIT("ECHO"), redis_echo, 2, 2, 0},
    {SLICE_INIT("SELECT"), redis_select, 2, 2, 0},
    {SLICE_INIT("CLIENT"), redis_client, 2, RESP_WORDS_MAX, 0},
    {SLICE_INIT("COMMAND"), redis_command, 1, RESP_WORDS_MAX, 0},
    {SLICE_INIT("CONFIG"), redis_config, 3, RESP_WORDS_MAX, 0},
    {SLICE_INIT("INFO"), redis_info, 1, RESP_WORDS_MAX, 0},
    {SLICE_INIT("MULTI"), multi, 1, 1, AT_ONCE},
    {SLICE_INIT("EXEC"), exec, 1, 1, AT_ONCE},
    {SLICE_INIT("DISCARD"), discard, 1, 1, AT_ONCE},
};

/* Some clients put every pipeline in a transaction. Its commands are run in order, like any. */
static void multi(struct session *session, G_GNUC_UNUSED const struct resp_command *command,
                  struct buffer *out)
{
    if (session->is_queueing) {
        resp_append_error(out, "ERR MULTI calls can not be nested");
        return;
    }
    session->is_queueing = true;
    session->queue_is_spoiled = false;
    session->queue.length = session->queued = 0;
    buffer_append(out, REDIS_OK);
}

static void exec(struct session *session, G_GNUC_UNUSED const struct resp_command *command,
                 struct buffer *out)
{
    if (!session->is_queueing) {
        resp_append_error(out, "ERR EXEC without MULTI");
    } else if (session->queue_is_spoiled) {
        resp_append_error(out, "EXECABORT Transaction discarded because of previous errors.");
    } else {
        resp_append_number(out, '*', (int64_t)session->queued);
        session->unserved = buffer_slice(&session->queue);
    }
    session->is_queueing = false;
}

static void discard(struct session *session, G_GNUC_UNUSED const struct resp_command *command,
                    struct buffer *out)
{
    if (session->is_queueing)
        buffer_append(out, REDIS_OK);
    else
        resp_append_error(out, "ERR DISCARD without MULTI");
    session->is_queueing = false;
}

static const struct row *row_named(struct slice name)
{
    for (const struct row *row = table; row < table + COUNT_OF(table); row++) {
        if (slice_equal(row->name, name) || slice_equal_folded(row->name, name))
            return row;
    }
    return NULL;
}

struct upcoming {
    struct slice frame;
    const struct row *row; /* NULL if the command is unknown. */
    struct resp_command command;
};

static void run(struct session *session, const struct upcoming *next, struct buffer *out)
{
    const struct resp_command *command = &next->command;
    const struct row *row = next->row;
    struct slice frame = next->frame;
    bool is_queued = session->is_queueing && row && !(row->traits & AT_ONCE);
    if (!session->is_known && !(row && (row->traits & OPEN))) {
        resp_append_error(out, "NOAUTH Authentication required.");
    } else if (!row) {
        resp_append_error(out, "ERR unknown command '%.*s'",
                          SLICE_PRINT(slice_take(command->words[0], NAME_SHOWN_BYTES)));
    } else if (command->count < row->least || command->count > row->most) {
        resp_append_error(out, "ERR wrong number of arguments for '%s' command", row->name.data);
    } else if (!is_queued) {
        row->handle(session, command, out);
        return;
    } else if (session->queue.length + frame.length > QUEUE_MAX_BYTES) {
        resp_append_error(out, "ERR a transaction can have at most %d bytes", QUEUE_MAX_BYTES);
    } else {
        buffer_append(&session->queue, frame);
        session->queued++;
        buffer_append(out, SLICE("+QUEUED\r\n"));
        return;
    }
    session->queue_is_spoiled = true;
}

/* A line's words may be in the arena, which holds one command's, so a line starts a group. */
static size_t read_group(struct session *session, struct slice rest, struct upcoming *group,
                         const char **fault)
{
    size_t count = 0;
    while (count < GROUP_MAX && rest.length && (count == 0 || rest.data[0] == '*')) {
        struct slice before = rest;
        const char *phrase = NULL;
        enum resp_reading reading =
            resp_read(&rest, &session->arena, &group[count].command, &phrase);
        if (reading == RESP_BROKEN && count == 0)
            *fault = phrase;
        if (reading != RESP_WHOLE)
            break;
        group[count].row =
            group[count].command.count ? row_named(group[count].command.words[0]) : NULL;
        group[count++].frame = slice_take(before, before.length - rest.length);
    }
    return count;
}

static struct slice secret_of(const struct session *session, const struct upcoming *next)
{
    bool has_key = next->command.count > 1 && next->row && (next->row->traits & KEYED);
    return session->is_known && has_key ? next->command.words[1] : (struct slice){0};
}

static void reset_arena(struct session *session)
{
    if (session->arena.blocks)
        arena_free(&session->arena);
    arena_start(&session->arena, session->memory, sizeof session->memory);
}

/* False if there is no whole command. */
static bool serve_group(struct session *session, struct slice *input, struct buffer *out)
{
    struct upcoming group[GROUP_MAX];
    const char *fault = NULL;
    reset_arena(session);
    size_t count = read_group(session, *input, group, &fault);
    if (fault) {
        resp_append_error(out, "ERR Protocol error: %s", fault);
        session->has_quit = true;
    }
    struct lookahead lookaheads[GROUP_MAX];
    for (size_t index = 0; index < count; index++)
        lookaheads[index] = (struct lookahead){.secret = secret_of(session, &group[index])};
    if (count)
        session->asker.instant = meter_now(session->asker.meter);
    for (size_t index = 0; index < count; index++) {
        const struct upcoming *next = &group[index];
        if (index > 0)
            reset_arena(session);
        *input = slice_skip(*input, next->frame.length);
        lookaheads_reach(lookaheads, count, index, session->asker.policy,
                         meter_counters(session->asker.meter));
        session->found = lookaheads[index].key;
        if (next->command.count)
            run(session, next, out);
        if (session->is_waiting || session->has_quit ||
            (session->unserved.length && input != &session->unserved))
            break;
    }
    return count > 0;
}

/* The token is looked up again for each input, so one that is revoked stops working at once. */
static void begin_turn(struct session *session)
{
    struct asker *asker = &session->asker;
    struct problem problem;
    session->lease = source_lease(meter_source(asker->meter), worker_index(asker->worker));
    asker->policy = session->lease->policy;
    session->is_known = session->token.length &&
                        asker_identify(asker, buffer_slice(&session->token), &problem) == OK;
}

static void serve(struct session *session, struct slice *input)
{
    begin_turn(session);
    struct buffer *out = stream_output(session->stream);
    size_t enough = out->length + OUTPUT_TURN_BYTES;
    while (!session->is_waiting && !session->has_quit &&
           (session->unserved.length || out->length < enough) &&
           serve_group(session, session->unserved.length ? &session->unserved : input, out)) {
    }
    if (session->is_waiting) {
        stream_pause(session->stream);
        return;
    }
    g_clear_pointer(&session->lease, lease_drop);
    if (!session->is_queueing && session->queue.data)
        buffer_free(&session->queue);
    if (session->has_quit)
        stream_close(session->stream);
}

void session_go_on(struct session *session)
{
    session->is_waiting = false;
    g_clear_pointer(&session->lease, lease_drop);
    serve(session, &(struct slice){0});
    if (!session->is_waiting)
        stream_resume(session->stream);
}

static void on_input(void *context, struct slice *input)
{
    serve(context, input);
}

static void on_gone(void *context)
{
    struct session *session = context;
    timer_stop(&session->throttling.later.timer);
    if (session->closure.errand)
        errand_drop(session->closure.errand);
    else if (session->is_waiting && !session->throttling.is_waiting)
        decision_end(&session->decision);
    g_clear_pointer(&session->lease, lease_drop);
    buffer_free(&session->token);
    buffer_free(&session->queue);
    arena_free(&session->arena);
    g_free(session);
}

static void on_stream(void *context, struct stream *stream)
{
    static const struct stream_events events = {on_input, on_gone};
    const struct doors *doors = context;
    struct session *session = g_new0(struct session, 1);
    session->stream = stream;
    session->asker = (struct asker){.meter = doors->meter,
                                    .identifier = doors->identifier,
                                    .worker = stream->worker,
                                    .arena = &session->arena};
    stream->events = &events;
    stream->context = session;
}

struct service doors_redis_service(struct doors *doors)
{
    return (struct service){.on_stream = on_stream,
                            .context = doors,
                            .when_full = SLICE("-ERR max number of clients reached\r\n")};
}
