/* Idempotency-Key. The meter's receipt says whether a call was charged, and is never lost. The
 * stash has its answer, and may lose it. */
#include <inttypes.h>

#include "proxy/answer.h"
#include "proxy/queue.h"
#include "proxy/stored.h"

#define KEY_HEADER SLICE("Idempotency-Key")

enum { KEY_MAX_BYTES = 255 };

struct keyed {
    struct filter filter;
    struct receipt receipt;
    struct recording recording;
    bool is_quoted;
};

static const struct idempotency_settings *settings_of(const struct passage *passage)
{
    return &passage->call.policy->site->settings.idempotency;
}

/* A structured field's string, or the same text without its quotes. Empty if it is neither. */
static struct slice parse_key(struct arena *arena, struct slice text)
{
    bool is_quoted = slice_starts_with(text, SLICE("\""));
    struct buffer key = {.arena = arena};
    for (size_t index = is_quoted; index < text.length; index++) {
        char letter = text.data[index];
        if (is_quoted && letter == '"')
            return index + 1 == text.length ? buffer_slice(&key) : (struct slice){0};
        if (is_quoted && letter == '\\' && index + 1 < text.length)
            letter = text.data[++index];
        if (!g_ascii_isprint(letter))
            return (struct slice){0};
        buffer_append_byte(&key, letter);
    }
    return is_quoted ? (struct slice){0} : buffer_slice(&key);
}

static bool is_repeated(const struct headers *headers, const struct slice *first)
{
    for (size_t index = 0; index < headers->count; index++) {
        if (slice_equal_folded(headers->items[index].name, KEY_HEADER) &&
            !slice_equal(headers->items[index].value, *first))
            return true;
    }
    return false;
}

/* The end is part of it, so that a key's later use never finds an earlier one's answer. */
static struct id answer_id(const struct receipt *receipt)
{
    return id_pair(receipt->id, (struct id){0, (uint64_t)receipt->until_ms});
}

static void on_request(struct filter *filter, struct passage *passage)
{
    struct keyed *keyed = CONTAINER_OF(filter, struct keyed, filter);
    recording_await(&keyed->recording, passage);
    if (!upstream_has_credentials(passage->call.facts.upstream))
        return;
    /* To a provider all tenants are one account, and it would give one the answer of another. */
    struct headers *headers = &passage->attempt.outgoing.headers;
    const char *quote = keyed->is_quoted ? "\"" : "";
    headers_remove(headers, KEY_HEADER);
    headers_add(headers, passage->call.arena, KEY_HEADER,
                arena_format(passage->call.arena, "%s%016" PRIx64 "%016" PRIx64 "%s", quote,
                             keyed->receipt.id.high, keyed->receipt.id.low, quote));
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    struct recording *recording = &CONTAINER_OF(filter, struct keyed, filter)->recording;
    recording_start(recording, passage, head);
    /* A replay too must say that its answer was a fallback's. */
    const struct headers *notes = &passage->attempt.notes;
    for (size_t index = 0; index < notes->count; index++) {
        if (slice_starts_with(notes->items[index].name, SLICE("Stint-")))
            headers_add(&recording->headers, passage->call.arena, notes->items[index].name,
                        notes->items[index].value);
    }
    relay_head(passage, filter->next, head);
}

static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    recording_relay(&CONTAINER_OF(filter, struct keyed, filter)->recording, passage, filter->next,
                    piece);
}

/* The receipt is still in flight, so no retry can find it before its answer. */
static void on_end(struct filter *filter, struct passage *passage)
{
    struct keyed *keyed = CONTAINER_OF(filter, struct keyed, filter);
    struct stored answer = {.id = answer_id(&keyed->receipt),
                            .labels.tenant = passage->call.facts.tenant->owner.name,
                            .until_ms = keyed->receipt.until_ms};
    if (keyed->receipt.journalled == RECEIPT_CHARGED)
        recording_put(&keyed->recording, passage, &answer, 0);
    recording_stop(&keyed->recording, passage);
}

static enum flow begin(struct passage *passage, struct keyed *keyed)
{
    keyed->filter = (struct filter){
        .on_request = on_request, .on_head = on_head, .on_piece = on_piece, .on_end = on_end};
    keyed->recording.shelf = SHELF_REPLAYS;
    keyed->recording.max_bytes = (size_t)settings_of(passage)->max_answer_bytes;
    passage->call.receipt = &keyed->receipt;
    relay_add_last(passage, &keyed->filter);
    return FLOW_NEXT;
}

static void load_answer(struct passage *passage)
{
    passage->attempt.stored =
        stored_keep(passage, stash_load(passage->proxy->stash, answer_id(&passage->keyed->receipt),
                                        meter_now(passage->proxy->meter).time_ms));
}

static enum flow replay(struct passage *passage)
{
    if (!passage->attempt.stored)
        return answer_refuse(passage, ERROR_ANSWER_NOT_KEPT,
                             "the call with this Idempotency-Key was made and charged, but its "
                             "answer was not kept; a new key makes a new call");
    passage->call.rates_only = true;
    passage->call.facts.upstream = NULL;
    headers_add(&passage->attempt.notes, passage->call.arena, SLICE("Idempotent-Replayed"),
                SLICE("true"));
    return stored_serve(passage, passage->attempt.stored);
}

static enum flow follow(struct passage *passage, enum receipt_state state)
{
    switch (state) {
    case RECEIPT_NEW:
        return begin(passage, passage->keyed);
    case RECEIPT_CHARGED:
        return passage_offload(passage, load_answer, replay);
    case RECEIPT_UNKNOWN:
        return answer_refuse(passage, ERROR_OUTCOME_UNKNOWN,
                             "the call with this Idempotency-Key was cut off, and may have taken "
                             "effect; it counted against quotas, and its answer was not kept");
    case RECEIPT_IN_FLIGHT:
        passage->call.retry_after_ms = SECOND_MS;
        return answer_refuse(passage, ERROR_IN_FLIGHT,
                             "the call with this Idempotency-Key is still running");
    case RECEIPT_MISMATCH:
        return answer_refuse(passage, ERROR_UNPROCESSABLE,
                             "this Idempotency-Key was used for another request");
    default:
        passage->call.retry_after_ms = MINUTE_MS;
        return answer_refuse(passage, ERROR_UNAVAILABLE,
                             "no more idempotency keys of this tenant can be remembered until "
                             "older ones expire");
    }
}

/* The queue has its own proof that the call has not gone out since it was queued, so an attempt
 * that was cut off before then does not stop it. */
static enum flow follow_for_run(struct passage *passage, enum receipt_state state)
{
    enum flow flow = follow(passage, state == RECEIPT_UNKNOWN ? RECEIPT_NEW : state);
    if (state == RECEIPT_UNKNOWN)
        passage->call.receipt = NULL;
    return flow;
}

/* A queued call has its receipt only while it is tried. The queue is asked second, so that a call
 * on its way in or out is seen in one of the two places. */
static enum flow follow_unless_queued(struct passage *passage, enum receipt_state state)
{
    const struct receipt *receipt = &passage->keyed->receipt;
    struct call_queue *queue = passage->proxy->queue;
    struct queued queued;
    if (state == RECEIPT_CHARGED || queue_is_empty(queue) ||
        !queue_find_receipt(queue, receipt->id, &queued))
        return follow(passage, state);
    if (state == RECEIPT_NEW)
        receipts_close(meter_receipts(passage->proxy->meter), receipt);
    if (queued.fingerprint != receipt->fingerprint)
        return follow(passage, RECEIPT_MISMATCH);
    struct headers *notes = &passage->attempt.notes;
    headers_add(notes, passage->call.arena, SLICE("Stint-Fallback"), SLICE("queue"));
    headers_add(notes, passage->call.arena, SLICE("Idempotent-Replayed"), SLICE("true"));
    return enqueue_answer(passage, queued.id);
}

static enum flow take_receipt(struct passage *passage, struct slice key, bool is_quoted)
{
    const struct request_head *request = &passage->exchange->request;
    const struct facts *facts = &passage->call.facts;
    struct meter *meter = passage->proxy->meter;
    int64_t now_ms = meter_now(meter).time_ms;
    struct keyed *keyed = passage->keyed = ARENA_NEW(passage->call.arena, struct keyed, 1);
    keyed->is_quoted = is_quoted;
    keyed->receipt = (struct receipt){
        .id = ID_OF(KEY_HEADER, id_bytes(&facts->tenant->owner.id), key),
        .owner = facts->tenant->owner.id.low,
        .fingerprint = ID_OF(request->method, facts->route->owner.name, passage->target.path,
                             request->query, facts->user, id_bytes(passage->body_digest))
                           .low,
        .until_ms = now_ms + settings_of(passage)->keep_ms,
    };
    /* What was stored of the request may lack secrets that it was sent with. */
    if (passage->run)
        keyed->receipt.fingerprint = passage->run->change.call.fingerprint;
    enum receipt_state state = receipts_take(meter_receipts(meter), &keyed->receipt,
                                             settings_of(passage)->max_ids, now_ms);
    return passage->run ? follow_for_run(passage, state) : follow_unless_queued(passage, state);
}

enum flow step_idempotency(struct passage *passage)
{
    const struct request_head *request = &passage->exchange->request;
    enum idempotency mode = passage->call.facts.route->idempotency;
    if (mode == IDEMPOTENCY_OFF || !passage->call.facts.tenant)
        return FLOW_NEXT;
    const struct slice *sent = headers_find(&request->headers, KEY_HEADER);
    if (!sent && mode == IDEMPOTENCY_REQUIRED && !method_is_safe(request->method))
        return answer_refuse(passage, ERROR_INVALID, "this call needs an Idempotency-Key header");
    if (!sent || request->upgrade.length)
        return FLOW_NEXT;
    struct slice key = parse_key(passage->call.arena, *sent);
    if (key.length == 0 || key.length > KEY_MAX_BYTES || is_repeated(&request->headers, sent))
        return answer_refuse(passage, ERROR_INVALID,
                             "Idempotency-Key must be one text of 1 to 255 printable ASCII "
                             "characters, in quotes or bare");
    enum flow flow = body_digest(passage, (size_t)settings_of(passage)->max_body_bytes);
    return flow == FLOW_NEXT ? take_receipt(passage, key, sent->data[0] == '"') : flow;
}
