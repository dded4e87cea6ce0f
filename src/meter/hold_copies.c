#include "meter/hold_copies.h"

#include "ledger/record.h"
#include "meter/holds_private.h"

struct slice closing_encode(const struct closing *closing, struct arena *arena)
{
    const struct stated *usage = &closing->usage;
    size_t size = (5 + AMOUNT_COUNT) * VARINT_MAX + closing->model.length;
    for (size_t index = 0; index < usage->custom_count; index++)
        size += NAMED_OVERHEAD + usage->custom[index].name.length;
    char *start = arena_allocate(arena, size);
    char *end = put_unsigned(start, closing->releases);
    end = put_signed(end, closing->status);
    end = put_text(end, closing->model);
    end = put_unsigned(end, usage->given);
    for (enum amount amount = 0; amount < AMOUNT_COUNT; amount++) {
        if (stated_has(usage, amount))
            end = put_signed(end, usage->amounts[amount]);
    }
    end = put_unsigned(end, usage->custom_count);
    for (size_t index = 0; index < usage->custom_count; index++)
        end = put_named(end, &usage->custom[index]);
    return (struct slice){start, (size_t)(end - start)};
}

static struct closing closing_decode(struct slice bytes, struct arena *arena)
{
    struct input input = input_of(bytes);
    struct closing closing = {.releases = get_unsigned(&input)};
    struct stated *usage = &closing.usage;
    closing.status = (int)get_signed(&input);
    closing.model = get_text(&input);
    usage->given = (unsigned)get_below(&input, 1U << AMOUNT_COUNT);
    for (enum amount amount = 0; amount < AMOUNT_COUNT; amount++) {
        if (stated_has(usage, amount))
            usage->amounts[amount] = get_signed(&input);
    }
    usage->custom_count = get_below(&input, EVENT_NAMED_MAX + 1);
    usage->custom = ARENA_NEW(arena, struct named_amount, usage->custom_count);
    for (size_t index = 0; index < usage->custom_count; index++)
        usage->custom[index] = get_named(&input);
    return closing;
}

/* A record and a closing, read. */
struct unpacked {
    struct arena arena;
    struct decoded *reservation; /* Its sequence is 0. */
    struct hold_terms terms;
    struct closing closing;
};

static void unpacked_free(struct unpacked *unpacked)
{
    arena_free(&unpacked->arena);
    g_free(unpacked->reservation);
}

#define UNPACKED __attribute__((cleanup(unpacked_free))) struct unpacked

static struct unpacked unpack(struct slice record, struct slice closing)
{
    struct unpacked unpacked = {.reservation = g_new(struct decoded, 1)};
    const struct event *event = &unpacked.reservation->event;
    REQUIRE(body_decode(record, 0, unpacked.reservation) &&
            event->terms.length == sizeof unpacked.terms);
    memcpy(&unpacked.terms, event->terms.data, sizeof unpacked.terms);
    unpacked.closing = closing_decode(closing, &unpacked.arena);
    return unpacked;
}

bool holds_are_kept(struct meter *meter)
{
    holds_lock(meter->holds);
    bool are_kept = g_hash_table_size(meter->holds->by_id) > 0;
    holds_unlock(meter->holds);
    return are_kept;
}

void holds_list(struct meter *meter, GArray *ids)
{
    holds_lock(meter->holds);
    GHashTableIter each;
    g_hash_table_iter_init(&each, meter->holds->by_id);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);)
        g_array_append_vals(ids, id, 1);
    holds_unlock(meter->holds);
}

/* NULL if it is not here. Unlock either way. */
static struct hold *lock_and_find(struct meter *meter, struct id id)
{
    holds_lock(meter->holds);
    return g_hash_table_lookup(meter->holds->by_id, &id);
}

bool holds_have_reservation(struct meter *meter, struct id id)
{
    const struct hold *hold = lock_and_find(meter, id);
    bool has = hold && hold->sequence;
    holds_unlock(meter->holds);
    return has;
}

void holds_copy_claims(struct meter *meter, struct id id, struct arena *arena, GArray *claims)
{
    const struct hold *hold = lock_and_find(meter, id);
    for (size_t index = 0; hold && index < hold->claim_count; index++) {
        struct claim claim = hold->claims[index];
        claim_detach(&claim, ARENA_NEW(arena, struct rule, 1));
        g_array_append_val(claims, claim);
    }
    holds_unlock(meter->holds);
}

struct slice holds_record(struct meter *meter, struct id id, struct arena *arena)
{
    const struct hold *hold = lock_and_find(meter, id);
    struct slice record = {0};
    if (hold && hold->sequence) {
        struct event reservation = hold_reservation(hold);
        record = body_encode(arena_allocate(arena, body_bound(&reservation)), &reservation);
    }
    holds_unlock(meter->holds);
    return record;
}

/* The caller's id is not in this node's journal, and so is not to be withdrawn from it. */
static struct hold *add_copy(struct meter *meter, const struct policy *policy,
                             const struct unpacked *unpacked)
{
    struct hold *hold = hold_resume(meter, policy, &unpacked->reservation->event);
    hold->terms.receipt.amount = 0;
    holds_keep(meter->holds, hold);
    return hold;
}

void holds_adopt(struct meter *meter, struct slice record)
{
    UNPACKED unpacked = unpack(record, SLICE(""));
    const struct policy *policy = source_hold(meter->source);
    if (!lock_and_find(meter, unpacked.terms.id) &&
        unpacked.terms.deadline_ms > meter_now(meter).time_ms)
        add_copy(meter, policy, &unpacked);
    holds_unlock(meter->holds);
    source_drop(policy);
}

bool holds_surrender(struct meter *meter, struct id id)
{
    const struct policy *policy = source_hold(meter->source);
    struct hold *hold = lock_and_find(meter, id);
    bool is_gone = !hold || holds_forget(meter, policy, hold);
    holds_unlock(meter->holds);
    source_drop(policy);
    return is_gone;
}

/* With the lock. No reservation shows that a copy has ended, so a receipt does. */
static bool book_copy(struct meter *meter, struct hold *hold, struct call *call,
                      struct unpacked *unpacked)
{
    struct buffer text = {.arena = call->arena};
    struct problem problem;
    struct id id = unpacked->terms.id;
    id_append(&text, id);
    /* The time tells it from a later hold under the same id. */
    struct once once =
        once_of(SLICE("hold"), arena_integer(call->arena, unpacked->terms.deadline_ms),
                buffer_slice(&text), id);
    int64_t now_ms = meter_now(meter).time_ms;
    once.receipt.until_ms = now_ms + HOLD_LATE_MS;
    if (receipts_take(meter->receipts, &once.receipt, INT64_MAX, now_ms) != RECEIPT_NEW)
        return !hold || holds_forget(meter, call->policy, hold);
    unpacked->closing.once = &once;
    bool is_booked = holds_end(meter, hold ?: add_copy(meter, call->policy, unpacked), call,
                               &unpacked->closing, &problem) == OK;
    unpacked->closing.once = NULL;
    receipt_mark(&once.receipt, is_booked ? RECEIPT_CHARGED : RECEIPT_NEW);
    receipts_close(meter->receipts, &once.receipt);
    return is_booked;
}

bool holds_book(struct meter *meter, struct slice record, struct slice closing)
{
    UNPACKED unpacked = unpack(record, closing);
    struct call call = {.arena = &unpacked.arena, .policy = source_hold(meter->source)};
    struct problem problem;
    struct hold *hold = lock_and_find(meter, unpacked.terms.id);
    bool is_booked = hold && hold->sequence
                         ? holds_end(meter, hold, &call, &unpacked.closing, &problem) == OK
                         : book_copy(meter, hold, &call, &unpacked);
    holds_unlock(meter->holds);
    source_drop(call.policy);
    return is_booked;
}

enum status hold_judge_closing(struct meter *meter, struct slice record, struct slice closing,
                               struct slice project, bool *late, struct problem *problem)
{
    UNPACKED unpacked = unpack(record, closing);
    const struct event *reservation = &unpacked.reservation->event;
    unpacked.closing.project = project;
    *late = unpacked.terms.deadline_ms <= meter_now(meter).time_ms;
    struct call call = {.arena = &unpacked.arena, .policy = source_hold(meter->source)};
    enum status status = closing_check_project(&unpacked.closing, reservation->labels, problem)
                             ?: hold_check_usage(reservation, &call, &unpacked.closing, problem);
    source_drop(call.policy);
    return status;
}

enum status hold_judge_unknown(struct meter *meter, struct id id, struct slice closing,
                               bool has_existed, struct problem *problem)
{
    struct arena arena = {0};
    bool releases = closing_decode(closing, &arena).releases;
    arena_free(&arena);
    if (!has_existed && !hold_id_is_sealed(meter, id))
        return problem_set(problem, ERROR_NOT_FOUND, NO_SUCH_HOLD);
    return hold_check_repeat(id, releases, meter_now(meter).time_ms, 0, problem);
}

struct charge hold_freed_receipt(struct slice record, struct slice closing)
{
    UNPACKED unpacked = unpack(record, closing);
    return closing_outcome(&unpacked.closing) == OUTCOME_ANSWERED ? (struct charge){0}
                                                                  : unpacked.terms.receipt;
}
