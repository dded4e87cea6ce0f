/* Idempotency-Key. The meter's receipt says whether a call was charged, and is never lost. The
 * stash has its answer, and may lose it. */
#include "proxy/idempotency.h"

#include <inttypes.h>

#include "meter/clerk.h"
#include "proxy/answer.h"
#include "proxy/queue.h"
#include "proxy/stored.h"
#include "stash/entry.h"

#define KEY_HEADER SLICE("Idempotency-Key")

/* An answer is filed just after it is sent, which a retry on another node must not outrun. */
enum { KEY_MAX_BYTES = 255, FILING_PATIENCE_MS = 250 };

struct keyed {
    struct filter filter;
    struct receipt receipt;
    struct recording recording;
    bool store_has_failed;
    struct errand *claim; /* In a cluster, until the passage ends. */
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

static struct id key_id_of(const struct tenant *tenant, struct slice key)
{
    return ID_OF(KEY_HEADER, tenant ? id_bytes(&tenant->owner.id) : SLICE(""), key);
}

void idempotency_disguise_keys(struct arena *arena, const struct tenant *tenant,
                               struct headers *headers)
{
    for (size_t index = 0; index < headers->count; index++) {
        struct header *header = &headers->items[index];
        if (!slice_equal_folded(header->name, KEY_HEADER) || header->value.length == 0)
            continue;
        struct slice key = parse_key(arena, header->value);
        struct id id = key_id_of(tenant, key.length ? key : header->value);
        const char *quote = slice_starts_with(header->value, SLICE("\"")) ? "\"" : "";
        header->value = arena_format(arena, "%s%s%s", quote, id_text(arena, id).data, quote);
    }
}

static void on_request(struct filter *filter, struct passage *passage)
{
    recording_await(&CONTAINER_OF(filter, struct keyed, filter)->recording, passage);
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

static void file_claim(struct keyed *keyed, struct passage *passage, const struct stored *answer)
{
    struct filing filing = {.claim = g_steal_pointer(&keyed->claim), .receipt = &keyed->receipt};
    struct entry *entry = answer ? entry_from_answer(answer) : NULL;
    if (entry)
        filing.replay =
            (struct replay_row){answer->id, keyed->receipt.owner, answer->until_ms, entry->content};
    errand_drop(clerk_file(meter_clerk(passage->proxy->meter), &filing,
                           (struct addressee){.worker = passage->call.worker}));
    g_clear_pointer(&entry, entry_release);
}

/* The receipt is still in flight, so no retry can find it before its answer. */
static void on_end(struct filter *filter, struct passage *passage)
{
    struct keyed *keyed = CONTAINER_OF(filter, struct keyed, filter);
    struct stored answer = {.id = answer_id(&keyed->receipt),
                            .labels.tenant = passage->call.facts.tenant->owner.name,
                            .until_ms = keyed->receipt.until_ms};
    bool is_kept = keyed->receipt.journalled == RECEIPT_CHARGED &&
                   recording_put(&keyed->recording, passage, &answer, 0);
    if (keyed->claim && claim_needs_filing(keyed->claim))
        file_claim(keyed, passage, is_kept ? &answer : NULL);
    g_clear_pointer(&keyed->claim, errand_drop);
    recording_stop(&keyed->recording, passage);
}

/* From here on the passage's end closes the receipt, and files the claim. */
static void watch_end(struct passage *passage, struct keyed *keyed)
{
    passage->call.receipt = &keyed->receipt;
    if (keyed->filter.on_end)
        return;
    keyed->filter.on_end = on_end;
    relay_add_last(passage, &keyed->filter);
}

static enum flow begin(struct passage *passage, struct keyed *keyed)
{
    keyed->filter.on_request = on_request;
    keyed->filter.on_head = on_head;
    keyed->filter.on_piece = on_piece;
    keyed->recording.shelf = SHELF_REPLAYS;
    keyed->recording.max_bytes = (size_t)settings_of(passage)->max_answer_bytes;
    watch_end(passage, keyed);
    return FLOW_NEXT;
}

static const struct stored *load_shared(struct passage *passage, struct clerk *clerk, struct id id)
{
    struct buffer content = {0};
    struct problem problem;
    passage->keyed->store_has_failed =
        replays_get(clerk_store(clerk), id, &content, &problem) != OK;
    struct entry *entry = entry_from_row(
        &(struct answer_row){.id = id, .shelf = SHELF_REPLAYS, .content = buffer_slice(&content)});
    buffer_free(&content);
    return entry ? &entry->stored : NULL;
}

static void load_answer(struct passage *passage)
{
    struct meter *meter = passage->proxy->meter;
    struct id id = answer_id(&passage->keyed->receipt);
    const struct stored *stored = stash_load(passage->proxy->stash, id, meter_now(meter).time_ms);
    if (!stored && meter_clerk(meter))
        stored = load_shared(passage, meter_clerk(meter), id);
    passage->attempt.stored = stored_keep(passage, stored);
}

static enum flow refuse_for_now(struct passage *passage, const char *detail)
{
    passage->call.retry_after_ms = SECOND_MS;
    return answer_refuse(passage, ERROR_UNAVAILABLE, detail);
}

static enum flow replay(struct passage *passage)
{
    if (passage->keyed->store_has_failed)
        return refuse_for_now(passage, "the first call's answer cannot be read at the moment");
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

static enum flow answer_queued(struct passage *passage, struct id id, uint64_t fingerprint)
{
    if (fingerprint != passage->keyed->receipt.fingerprint)
        return follow(passage, RECEIPT_MISMATCH);
    struct headers *notes = &passage->attempt.notes;
    headers_add(notes, passage->call.arena, SLICE("Stint-Fallback"), SLICE("queue"));
    headers_add(notes, passage->call.arena, SLICE("Idempotent-Replayed"), SLICE("true"));
    return enqueue_answer(passage, id);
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
    return answer_queued(passage, queued.id, queued.fingerprint);
}

static enum flow follow_claim(struct passage *passage)
{
    struct keyed *keyed = passage->keyed;
    const struct errand *claim = keyed->claim;
    enum receipt_state state = claim->holder_is_silent && claim->state == RECEIPT_IN_FLIGHT
                                   ? RECEIPT_UNKNOWN
                                   : claim->state;
    if (claim->problem.status != OK)
        return refuse_for_now(
            passage, arena_copy(passage->call.arena, slice_of(claim->problem.message)).data);
    if (state != RECEIPT_NEW) {
        receipts_close(meter_receipts(passage->proxy->meter), &keyed->receipt);
        passage->call.receipt = NULL;
        keyed->receipt.until_ms = claim->receipt.until_ms;
    }
    if (passage->run)
        return follow_for_run(passage, state);
    return state != RECEIPT_CHARGED && id_is_set(claim->queued)
               ? answer_queued(passage, claim->queued, claim->queued_fingerprint)
               : follow(passage, state);
}

static void on_claim_back(void *passage)
{
    passage_resume(passage);
}

/* An id that this node does not know may be in use on another. */
static enum flow claim_receipt(struct passage *passage, struct clerk *clerk)
{
    struct keyed *keyed = passage->keyed;
    watch_end(passage, keyed);
    keyed->claim = clerk_claim(clerk, &keyed->receipt, FILING_PATIENCE_MS,
                               (struct addressee){passage->call.worker, on_claim_back, passage});
    return passage_suspend(passage, follow_claim);
}

static enum flow take_receipt(struct passage *passage, struct slice key)
{
    const struct request_head *request = &passage->exchange->request;
    const struct facts *facts = &passage->call.facts;
    struct meter *meter = passage->proxy->meter;
    int64_t now_ms = meter_now(meter).time_ms;
    struct keyed *keyed = passage->keyed = ARENA_NEW(passage->call.arena, struct keyed, 1);
    keyed->receipt = (struct receipt){
        .id = key_id_of(facts->tenant, key),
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
    if (state == RECEIPT_NEW && meter_clerk(meter))
        return claim_receipt(passage, meter_clerk(meter));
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
    return flow == FLOW_NEXT ? take_receipt(passage, key) : flow;
}
