#include "proxy/stored.h"

#include "proxy/answer.h"
#include "proxy/body.h"
#include "proxy/cache_rules.h"
#include "proxy/credentials.h"

/* A digest of more would hold up the worker's other calls. */
enum { DIGEST_ON_WORKER_MAX = 128 * 1024 };

struct kept {
    const struct stored *stored;
    struct kept *next;
};

void recording_await(const struct recording *recording, struct passage *passage)
{
    passage->attempt.awaited_for |= 1U << recording->shelf;
}

void recording_stop(struct recording *recording, struct passage *passage)
{
    struct upstream_attempt *attempt = &passage->attempt;
    if (recording->body.length)
        buffers_return(passage, recording->body.length);
    buffer_free(&recording->body);
    recording->stage = RECORDING_IDLE;
    attempt->awaited_for &= ~(1U << recording->shelf);
    if (passage->caller_gone && !attempt->awaited_for && !attempt->outlives_caller)
        passage->relayed = FLOW_END;
}

void recording_start(struct recording *recording, struct passage *passage,
                     const struct response_head *head)
{
    if (head->status == 101 || head->body_length > (int64_t)recording->max_bytes) {
        recording_stop(recording, passage);
        return;
    }
    recording->stage = RECORDING_RUNNING;
    recording->status = head->status;
    recording->headers.count = 0;
    for (size_t index = 0; index < head->headers.count; index++) {
        const struct header *header = &head->headers.items[index];
        if (!slice_starts_folded(header->name, SLICE("Set-Cookie")) &&
            !answer_is_limit_header(header->name))
            headers_add(&recording->headers, passage->call.arena, header->name, header->value);
    }
}

static void record(struct recording *recording, struct passage *passage, struct piece piece)
{
    if ((piece.trailers && piece.trailers->count) ||
        recording->body.length + piece.data.length > recording->max_bytes ||
        !buffers_reserve(passage, piece.data.length)) {
        recording_stop(recording, passage);
        return;
    }
    buffer_append(&recording->body, piece.data);
    if (piece.last)
        recording->stage = RECORDING_WHOLE;
}

void recording_relay(struct recording *recording, struct passage *passage, struct filter *next,
                     struct piece piece)
{
    if (recording->stage == RECORDING_RUNNING)
        record(recording, passage, piece);
    relay_piece(passage, next, piece);
    /* Others may be waiting for the answer, so a slow caller must not hold it up. */
    if (recording->stage == RECORDING_RUNNING && passage->attempt.fetch)
        fetch_resume(passage->attempt.fetch);
}

static bool holds(const struct recording *recording, struct slice secret)
{
    if (secret.length < SHORTEST_SECRET)
        return false;
    for (size_t index = 0; index < recording->headers.count; index++) {
        if (slice_contains(recording->headers.items[index].value, secret))
            return true;
    }
    return slice_contains(buffer_slice(&recording->body), secret);
}

bool recording_put(const struct recording *recording, struct passage *passage,
                   struct stored *answer, uint64_t revision)
{
    const struct upstream *upstream = passage->call.facts.upstream;
    /* A key in the query or the body reaches any upstream, and a cached answer goes to others. */
    bool guards_key = recording->shelf == SHELF_CACHE || (upstream && upstream->forward_key);
    if (recording->stage != RECORDING_WHOLE || (guards_key && holds(recording, passage->secret)))
        return false;
    const struct headers *headers = &recording->headers;
    struct stored_field *fields =
        ARENA_NEW(passage->call.arena, struct stored_field, headers->count);
    for (size_t index = 0; index < headers->count; index++)
        fields[index] =
            (struct stored_field){headers->items[index].name, headers->items[index].value};
    answer->shelf = recording->shelf;
    answer->labels.route = passage->call.facts.route->owner.name;
    answer->labels.path = passage->target.path;
    answer->status = recording->status;
    answer->fields = fields;
    answer->field_count = headers->count;
    answer->body = buffer_slice(&recording->body);
    stash_put(passage->proxy->stash, answer, revision);
    return true;
}

const struct stored *stored_keep(struct passage *passage, const struct stored *stored)
{
    if (stored) {
        struct kept *kept = arena_allocate(passage->call.arena, sizeof *kept);
        *kept = (struct kept){stored, passage->kept};
        passage->kept = kept;
    }
    return stored;
}

void stored_release_kept(struct passage *passage)
{
    for (const struct kept *kept = passage->kept; kept; kept = kept->next)
        stored_release(kept->stored);
}

enum flow stored_serve(struct passage *passage, const struct stored *stored)
{
    passage->attempt.stored = stored;
    passage->step = STEP_ADMIT;
    return FLOW_NEXT;
}

enum flow step_stored(struct passage *passage)
{
    enum { ADDED_HEADERS = 12 };
    const struct stored *stored = passage->attempt.stored;
    if (!stored)
        return FLOW_NEXT;
    struct response_head head = {.status = stored->status};
    struct headers *headers = &head.headers;
    headers->capacity = stored->field_count + ADDED_HEADERS;
    headers->items =
        arena_allocate(passage->call.arena, headers->capacity * sizeof *headers->items);
    for (size_t index = 0; index < stored->field_count; index++)
        headers->items[headers->count++] =
            (struct header){stored->fields[index].name, stored->fields[index].value};
    passage->attempt.settlement.outcome = OUTCOME_REPLAYED;
    if (passage->call.from_cache) {
        passage->attempt.settlement.outcome = OUTCOME_LOCAL;
        passage->attempt.settlement.saved_usd = stored->usd;
        cache_apply_conditions(&passage->exchange->request, &head);
    }
    return relay_whole(passage, &head, stored->body);
}

static void digest_body(struct passage *passage)
{
    passage->body_digest = arena_allocate(passage->call.arena, sizeof *passage->body_digest);
    struct digest digest = digest_of(buffer_slice(&passage->body));
    *passage->body_digest = id_from_digest(&digest);
}

enum flow body_digest(struct passage *passage, size_t max_bytes)
{
    enum flow flow = passage->body_digest ? FLOW_NEXT : body_read(passage, max_bytes);
    if (flow != FLOW_NEXT || passage->body_digest)
        return flow;
    if (passage->body.length > DIGEST_ON_WORKER_MAX)
        return passage_offload(passage, digest_body, passage_repeat_step);
    digest_body(passage);
    return FLOW_NEXT;
}
