/* What Redis clients send when they connect, answered as far as they need. */
#include "decide/redis.h"

/* The release whose protocol is spoken. Clients choose their features by it. */
#define REDIS_VERSION "7.0.0"

static bool log_in(struct session *session, struct slice token, struct buffer *out)
{
    struct asker asker = session->asker;
    struct problem problem;
    if (asker_identify(&asker, token, &problem) != OK) {
        resp_append_error(out, "WRONGPASS %s",
                          token.length ? problem.message : "no token was given");
        return false;
    }
    session->asker = asker;
    session->token.length = 0;
    buffer_append(&session->token, token);
    session->is_known = session->stream->trusted = true;
    return true;
}

/* Any user name will do, since a token says whose it is. */
void redis_auth(struct session *session, const struct resp_command *command, struct buffer *out)
{
    if (log_in(session, command->words[command->count - 1], out))
        buffer_append(out, REDIS_OK);
}

static void begin_map(const struct session *session, struct buffer *out, size_t pairs)
{
    resp_append_number(out, session->speaks_resp3 ? '%' : '*',
                       (int64_t)(session->speaks_resp3 ? pairs : 2 * pairs));
}

static void describe_server(const struct session *session, struct buffer *out)
{
    static const char *const texts[] = {"server", "redis",      "version", REDIS_VERSION,
                                        "mode",   "standalone", "role",    "master"};
    begin_map(session, out, COUNT_OF(texts) / 2 + 3);
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        resp_append_bulk(out, slice_of(texts[index]));
    resp_append_bulk(out, SLICE("proto"));
    resp_append_number(out, ':', session->speaks_resp3 ? 3 : 2);
    resp_append_bulk(out, SLICE("id"));
    resp_append_number(out, ':', 0);
    resp_append_bulk(out, SLICE("modules"));
    resp_append_number(out, '*', 0);
}

void redis_hello(struct session *session, const struct resp_command *command, struct buffer *out)
{
    const struct slice *words = command->words;
    if (command->count > 1 && !word_is(words[1], "2") && !word_is(words[1], "3")) {
        resp_append_error(out, "NOPROTO unsupported protocol version");
        return;
    }
    for (size_t at = 2; at < command->count;) {
        bool is_auth = word_is(words[at], "AUTH");
        size_t next = at + (is_auth ? 3 : 2);
        if (next > command->count || !(is_auth || word_is(words[at], "SETNAME"))) {
            resp_append_error(out, "ERR Syntax error in HELLO option");
            return;
        }
        if (is_auth && !log_in(session, words[at + 2], out))
            return;
        at = next;
    }
    if (!session->is_known) {
        resp_append_error(out, "NOAUTH send AUTH first, or HELLO 3 AUTH default TOKEN");
        return;
    }
    if (command->count > 1)
        session->speaks_resp3 = word_is(words[1], "3");
    describe_server(session, out);
}

void redis_echo(G_GNUC_UNUSED struct session *session, const struct resp_command *command,
                struct buffer *out)
{
    resp_append_bulk(out, command->words[1]);
}

void redis_ping(struct session *session, const struct resp_command *command, struct buffer *out)
{
    if (command->count > 1)
        redis_echo(session, command, out);
    else
        buffer_append(out, SLICE("+PONG\r\n"));
}

void redis_quit(struct session *session, G_GNUC_UNUSED const struct resp_command *command,
                struct buffer *out)
{
    session->has_quit = true;
    buffer_append(out, REDIS_OK);
}

void redis_select(G_GNUC_UNUSED struct session *session, const struct resp_command *command,
                  struct buffer *out)
{
    if (word_is(command->words[1], "0"))
        buffer_append(out, REDIS_OK);
    else
        resp_append_error(out, "ERR DB index is out of range");
}

void redis_client(G_GNUC_UNUSED struct session *session, const struct resp_command *command,
                  struct buffer *out)
{
    if (word_is(command->words[1], "SETNAME") || word_is(command->words[1], "SETINFO"))
        buffer_append(out, REDIS_OK);
    else
        resp_append_error(out, "ERR unknown subcommand; CLIENT has SETNAME and SETINFO");
}

/* There is no help to offer, which clients take as it is. */
void redis_command(struct session *session, const struct resp_command *command, struct buffer *out)
{
    if (command->count > 1 && word_is(command->words[1], "DOCS"))
        begin_map(session, out, 0);
    else
        resp_append_number(out, '*', 0);
}

/* redis-benchmark asks for these two. */
void redis_config(struct session *session, const struct resp_command *command, struct buffer *out)
{
    struct slice name = command->words[2];
    bool is_known = word_is(name, "save") || word_is(name, "appendonly");
    if (!word_is(command->words[1], "GET")) {
        resp_append_error(out, "ERR unknown subcommand; CONFIG has only GET");
        return;
    }
    begin_map(session, out, is_known);
    if (is_known) {
        resp_append_bulk(out, name);
        resp_append_bulk(out, word_is(name, "save") ? SLICE("") : SLICE("yes"));
    }
}

void redis_info(G_GNUC_UNUSED struct session *session,
                G_GNUC_UNUSED const struct resp_command *command, struct buffer *out)
{
    resp_append_bulk(out, SLICE("# Server\r\nredis_version:" REDIS_VERSION "\r\n"
                                "redis_mode:standalone\r\nstint_version:" STINT_VERSION "\r\n\r\n"
                                "# Persistence\r\nloading:0\r\n\r\n"
                                "# Replication\r\nrole:master\r\n"));
}
