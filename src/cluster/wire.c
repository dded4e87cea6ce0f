#include "cluster/wire.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>

enum { NUMBER_SIZE = 8, REPLY_HEAD_SIZE = EPOCH_LENGTH + 2 * NUMBER_SIZE };

enum answer_field {
    FIELD_KIND,
    FIELD_LEASE,
    FIELD_AT_ONCE,
    FIELD_FAIR,
    FIELD_USED,
    FIELD_HELD,
    FIELD_LEASED,
    FIELD_FREES,
    FIELD_FITS,
    FIELD_COUNT,
};

static void append_numbers(struct buffer *out, const int64_t *numbers, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        double number = (double)numbers[index];
        uint64_t bits = 0;
        memcpy(&bits, &number, sizeof bits);
        bits = htole64(bits);
        buffer_append(out, (struct slice){(const char *)&bits, sizeof bits});
    }
}

#define APPEND_NUMBERS(out, ...) \
    append_numbers(out, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static double number_at(struct slice bytes, size_t index)
{
    uint64_t bits = 0;
    double number = 0;
    REQUIRE(bytes.data && (index + 1) * NUMBER_SIZE <= bytes.length);
    memcpy(&bits, bytes.data + index * NUMBER_SIZE, sizeof bits);
    bits = le64toh(bits);
    memcpy(&number, &bits, sizeof number);
    return number;
}

static int64_t integer_at(struct slice bytes, size_t index)
{
    double number = ceil(number_at(bytes, index));
    return fabs(number) < 0x1p63 ? (int64_t)number : number < 0 ? -INT64_MAX : INT64_MAX;
}

void message_start(struct message *message, struct slice marker, int64_t now_ms)
{
    arena_free(&message->arena);
    message->keys[0] = message->marker = marker;
    message->now_ms = now_ms;
    message->count = 0;
}

void message_add(void *context, const struct statement *statement)
{
    struct message *message = context;
    REQUIRE(message->count < MESSAGE_STATEMENTS_MAX);
    int64_t until_ms = statement->until_ms;
    /* Times go as distances from now, so that no two clocks need agree. */
    int64_t keep_ms = until_ms == NEVER_MS ? 0 : MAX(until_ms - message->now_ms, 0) + DAY_MS;
    struct buffer text = {.arena = &message->arena};
    APPEND_NUMBERS(&text, statement->form, until_ms, keep_ms, statement->span_ms, statement->refill,
                   statement->cap, statement->used, statement->held, statement->unspent,
                   statement->kept, statement->need, statement->asked, statement->want,
                   statement->unit, statement->idle_ms);
    for (size_t index = 0; index < statement->log_count; index++)
        APPEND_NUMBERS(&text, statement->log[index].until_ms - message->now_ms,
                       statement->log[index].amount);
    message->counters[message->count] = statement->counter;
    message->arguments[message_argument_count(message)] = buffer_slice(&text);
    message->keys[message_key_count(message)] = arena_format(
        &message->arena, "%.*s:%016" PRIx64 "%016" PRIx64 ":%" PRId64, SLICE_PRINT(message->marker),
        statement->counter.high, statement->counter.low, until_ms);
    message->count++;
}

static int64_t stamp_of(struct member member)
{
    return (int64_t)member.boot * 2 + member.has_gone;
}

void message_finish(struct message *message, const struct message_head *head)
{
    struct arena *arena = &message->arena;
    struct buffer numbers = {.arena = arena};
    struct buffer members = {.arena = arena};
    APPEND_NUMBERS(&numbers, stamp_of(head->speaker), (int64_t)head->sequence, (int64_t)head->heard,
                   head->is_reported, head->forgotten_ms, head->checks_eviction);
    for (size_t index = 0; index < head->member_count; index++) {
        buffer_format(&members, "%016" PRIx64, head->members[index].node);
        APPEND_NUMBERS(&members, stamp_of(head->members[index]));
    }
    message->arguments[0] = arena_copy(arena, (struct slice){head->epoch.text, EPOCH_LENGTH});
    message->arguments[1] = arena_format(arena, "%016" PRIx64, head->speaker.node);
    message->arguments[2] = buffer_slice(&numbers);
    message->arguments[3] = buffer_slice(&members);
}

bool reply_read(struct slice bytes, const struct message *message, struct lease_reply *out)
{
    if (bytes.length < REPLY_HEAD_SIZE)
        return false;
    struct slice head = slice_skip(bytes, EPOCH_LENGTH);
    int64_t outcome = integer_at(head, 0);
    int64_t missing_count = integer_at(head, 1);
    struct slice rest = slice_skip(bytes, REPLY_HEAD_SIZE);
    if (outcome < 0 || outcome > REPLY_LATE || (uint64_t)missing_count > rest.length / NUMBER_SIZE)
        return false;
    *out = (struct lease_reply){
        .outcome = (enum reply_outcome)outcome,
        .missing_count = (size_t)missing_count,
        .missing = rest,
        .answers = slice_skip(rest, (size_t)missing_count * NUMBER_SIZE),
    };
    memcpy(out->epoch.text, bytes.data, EPOCH_LENGTH);
    return outcome > REPLY_REBUILDING ||
           out->answers.length == message->count * FIELD_COUNT * NUMBER_SIZE;
}

size_t reply_missing(const struct lease_reply *reply, size_t index)
{
    return (size_t)integer_at(reply->missing, index);
}

struct share_answer reply_answer(const struct lease_reply *reply, size_t index)
{
    struct slice fields = slice_skip(reply->answers, index * FIELD_COUNT * NUMBER_SIZE);
    double used = number_at(fields, FIELD_USED);
    return (struct share_answer){
        .kind = (enum answer_kind)integer_at(fields, FIELD_KIND),
        .lease = integer_at(fields, FIELD_LEASE),
        .at_once = integer_at(fields, FIELD_AT_ONCE),
        .fair = integer_at(fields, FIELD_FAIR),
        .used = integer_at(fields, FIELD_USED),
        .refilled = ceil(used) - used,
        .held = integer_at(fields, FIELD_HELD),
        .leased = integer_at(fields, FIELD_LEASED),
        .frees_ms = integer_at(fields, FIELD_FREES),
        .fits_ms = integer_at(fields, FIELD_FITS),
    };
}
