/* CL.THROTTLE, as redis-cell has it. Its algorithm keeps how far a key has run ahead of the clock,
 * which is a bucket that counts nanoseconds. So a key also keeps its state when its rate changes.
 */
#include "decide/redis.h"

/* The bounded table of all such keys. */
#define THROTTLE_TABLE UINT64_C(0x7468726F74746C65)
#define SECOND_NS (SECOND_MS * MILLISECOND_NS)

/* The engine forgets a bucket that has not filled up after about four years. */
#define AHEAD_MAX_NS (4 * 365 * DAY_MS * MILLISECOND_NS)

enum { MAX_BURST, COUNT, PERIOD, QUANTITY, NUMBER_COUNT };

/* Up, but for less than a millisecond. */
static int64_t whole_seconds(int64_t time_ns)
{
    return seconds_rounded_up(time_ns / MILLISECOND_NS);
}

/* Returns what is wrong with them, or NULL. */
static const char *read_numbers(const struct resp_command *command, int64_t *numbers,
                                int64_t *interval_ns)
{
    for (size_t index = 2; index < command->count; index++) {
        if (!slice_to_integer(command->words[index], &numbers[index - 2]) || numbers[index - 2] < 0)
            return "value is not an integer or out of range";
    }
    __int128 interval = numbers[COUNT] ? (__int128)numbers[PERIOD] * SECOND_NS / numbers[COUNT] : 0;
    if (interval == 0)
        return "Zero rates are not supported";
    if (interval > AHEAD_MAX_NS || interval * ((__int128)numbers[MAX_BURST] + 1) > AHEAD_MAX_NS)
        return "a whole burst must flow back within four years";
    *interval_ns = (int64_t)interval;
    return NULL;
}

void redis_throttle(struct session *session, const struct resp_command *command, struct buffer *out)
{
    int64_t numbers[NUMBER_COUNT] = {[QUANTITY] = 1};
    int64_t interval_ns = 0;
    const char *fault = read_numbers(command, numbers, &interval_ns);
    if (fault) {
        resp_append_error(out, "ERR %s", fault);
        return;
    }
    const struct asker *asker = &session->asker;
    int64_t limit = numbers[MAX_BURST] + 1;
    struct rule rule = {
        .form = FORM_RATE, .amount = MILLISECOND_NS, .span_ms = 1, .burst = limit * interval_ns};
    struct claim claim = {
        .rule = &rule,
        .counter = ID_OF(SLICE("throttle"), asker->principal.project.name, command->words[1]),
        .table = THROTTLE_TABLE,
        .amount = MIN(numbers[QUANTITY], limit + 1) * interval_ns,
        .allowance = rule.burst,
    };
    bool is_allowed = meter_throttle(asker->meter, &claim, meter_now(asker->meter));
    bool can_fit = !is_allowed && numbers[QUANTITY] <= limit;
    resp_append_number(out, '*', 5);
    resp_append_number(out, ':', !is_allowed);
    resp_append_number(out, ':', limit);
    resp_append_number(out, ':', claim_remaining(&claim) / interval_ns);
    resp_append_number(out, ':',
                       can_fit ? whole_seconds(claim.used + claim.amount - rule.burst) : -1);
    resp_append_number(out, ':', whole_seconds(claim.used));
}
