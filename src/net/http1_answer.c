#include "net/http1_server.h"

static struct caller *caller_of(struct exchange *exchange)
{
    return exchange_slot(exchange)->carrier;
}

static void inform(struct exchange *exchange, const struct response_head *head)
{
    struct caller *caller = caller_of(exchange);
    struct caller_round *round = &caller->round;
    bool is_continue = head->status == 100;
    bool useless = is_continue ? round->continued : !transport_has_room(&caller->transport);
    if (useless || round->responded || round->terms.old_version)
        return;
    round->continued |= is_continue;
    http1_write_response(transport_output(&caller->transport), head, &round->terms,
                         (struct slice){0});
}

static void set_paused(struct exchange *exchange, bool paused)
{
    struct caller *caller = caller_of(exchange);
    if (caller->round.reading == !paused)
        return;
    caller->round.reading = !paused;
    if (!paused && caller->round.awaits_continue)
        inform(exchange, &(struct response_head){.status = 100});
    if (caller->reader.stage != HTTP1_AT_END)
        transport_wake(&caller->transport);
}

static enum http1_framing choose_framing(const struct caller_round *round,
                                         const struct response_head *head)
{
    if (round->tunnel)
        return HTTP1_UNTIL_CLOSE;
    if (http1_is_bodiless(head->status, round->is_head))
        return HTTP1_NO_BODY;
    if (head->body_length != LENGTH_UNKNOWN)
        return HTTP1_COUNTED;
    return round->terms.old_version ? HTTP1_UNTIL_CLOSE : HTTP1_CHUNKED;
}

/* A caller that was never told to continue may or may not send its body. */
static bool can_skip_body(const struct caller *caller)
{
    const struct http1_reader *reader = &caller->reader;
    if (reader->stage == HTTP1_AT_END)
        return true;
    return (!caller->round.awaits_continue || caller->round.continued) &&
           reader->remaining <= HTTP1_DISCARD_LIMIT;
}

static void write_head(struct caller *caller, const struct response_head *head)
{
    struct caller_round *round = &caller->round;
    struct http1_terms terms = round->terms;
    terms.framing = choose_framing(round, head);
    round->responded = true;
    round->writer = http1_writer_for(terms.framing, MAX(head->body_length, 0));
    round->must_close |=
        !can_skip_body(caller) ||
        (terms.keep_alive && (terms.framing == HTTP1_UNTIL_CLOSE || caller->shard->draining));
    terms.keep_alive &= !round->must_close;

    /* Such an answer has no other way to show that it was cut. */
    round->abortive = terms.framing == HTTP1_UNTIL_CLOSE && !round->tunnel;
    if (round->abortive)
        transport_set_abortive(&caller->transport, true);
    http1_write_response(transport_output(&caller->transport), head, &terms,
                         worker_date(caller->shard->worker));
}

static void respond(struct exchange *exchange, const struct response_head *head)
{
    struct caller *caller = caller_of(exchange);
    REQUIRE(!caller->round.responded);
    if (head->status == 101) {
        REQUIRE(exchange->request.upgrade.length);
        caller->round.tunnel = true;
        caller->round.must_close = true;
        http1_reader_expect(&caller->reader, HTTP1_UNTIL_CLOSE, 0);
        transport_wake(&caller->transport);
    }
    write_head(caller, head);
}

static bool write_piece(struct exchange *exchange, struct piece piece)
{
    struct caller *caller = caller_of(exchange);
    struct caller_round *round = &caller->round;
    REQUIRE(round->responded);
    http1_write_piece(&round->writer, piece, &caller->transport, NULL);
    if (!round->writer.complete) {
        bool has_room = transport_has_room(&caller->transport);
        round->wants_drain |= !has_room;
        return has_room;
    }
    if (round->tunnel)
        transport_end_output(&caller->transport);
    if (caller->reader.stage == HTTP1_AT_END)
        caller_detach(caller);
    transport_wake(&caller->transport);
    return true;
}

static void release(struct exchange *exchange)
{
    struct caller *caller = caller_of(exchange);
    caller_detach(caller);
    transport_wake(&caller->transport);
}

const struct exchange_operations http1_exchange_operations = {
    .set_paused = set_paused,
    .inform = inform,
    .respond = respond,
    .write = write_piece,
    .release = release,
};

void caller_write_fault(struct caller *caller, struct http1_fault fault)
{
    struct arena scratch = {0};
    struct response_head head;
    struct piece piece = {.data = http1_fault_answer(fault, &scratch, &head), .last = true};
    write_head(caller, &head);
    http1_write_piece(&caller->round.writer, piece, &caller->transport, NULL);
    arena_free(&scratch);
}
