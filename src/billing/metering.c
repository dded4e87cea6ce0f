#include "billing/metering.h"

#include <inttypes.h>

#include "base/amount.h"
#include "billing/closing.h"
#include "billing/payer.h"
#include "billing/stripe.h"
#include "billing/terms.h"
#include "store/books.h"

enum { SWEEP_BATCH = 500 };

/* Stripe takes 15 significant digits. */
#define LARGEST_VALUE INT64_C(999999999999999)

/* One meter's part of one rollup: what the ledger has, beside what has been queued. */
struct balance {
    struct slice key;
    const struct pair *meter;
    struct metered queued;
    int64_t used;
};

struct sheet {
    struct payer_scan scan;
    const struct account *account;
    struct pairs meters;
    struct table balances;
};

static struct balance *balance_of(struct sheet *sheet, int64_t bucket_ms, size_t meter)
{
    const int64_t key[] = {bucket_ms, (int64_t)meter};
    struct balance *balance = table_find_or_add(
        &sheet->balances, (struct slice){(const char *)key, sizeof key}, sizeof *balance);
    balance->meter = &sheet->meters.items[meter];
    balance->queued.bucket_ms = bucket_ms;
    balance->queued.unit = balance->meter->name;
    return balance;
}

static void add_row(struct payer_scan *scan, const struct payer_row *row)
{
    struct sheet *sheet = CONTAINER_OF(scan, struct sheet, scan);
    for (size_t meter = 0; row->is_paid && meter < sheet->meters.count; meter++) {
        struct slice unit = sheet->meters.items[meter].name;
        if (!term_meters(row->term, unit))
            continue;
        struct balance *balance = balance_of(sheet, row->usage->bucket_ms, meter);
        balance->used = amount_add(balance->used, row_quantity(row->usage, unit));
        balance->queued.customer = row->term->customer;
    }
}

static void begin_sheet(struct accounts *accounts, struct sheet *sheet)
{
    const struct account *account = sheet->account;
    sheet->scan = (struct payer_scan){payer_load(accounts, account->tenant), account->unmetered_ms,
                                      NEVER_MS, true, add_row};
    struct metered_list queued = accounts_metered(accounts, account->tenant, account->unmetered_ms);
    for (const struct metered *row = queued.items; row < queued.items + queued.count; row++) {
        for (size_t meter = 0; meter < sheet->meters.count; meter++) {
            if (slice_equal(row->unit, sheet->meters.items[meter].name))
                balance_of(sheet, row->bucket_ms, meter)->queued = *row;
        }
    }
}

/* The time of the latest call, kept within the rollup and so within its billing period. */
static int64_t time_of_use(struct accounts *accounts, const struct account *account,
                           int64_t bucket_ms, int64_t now_ms)
{
    struct calendar calendar;
    account_calendar(accounts, account, &calendar);
    int64_t last_ms = calendar_rollup(&calendar, bucket_ms).end_ms - 1;
    return MAX(bucket_ms, MIN(account->used_ms, MIN(last_ms, now_ms)));
}

/* An hour of a customer's meter has one event in transit at a time. That bounds the queue during an
 * outage, and lets Stripe's sum for the hour tell whether the event has arrived. */
static void queue_difference(struct accounts *accounts, const struct account *account,
                             struct balance *balance, int64_t now_ms)
{
    struct metered *queued = &balance->queued;
    struct meter_hour hour = {
        arena_format(accounts->arena, "%s %s", queued->customer.data, balance->meter->value.data),
        .hour_ms = slot_start(queued->bucket_ms, HOUR_MS)};
    accounts_read_hour(accounts, &hour);
    if (hour.in_transit)
        return;
    int64_t difference = amount_add(balance->used, -queued->amount);
    struct usage_event event = {.customer = queued->customer,
                                .meter = balance->meter,
                                .time_ms =
                                    time_of_use(accounts, account, queued->bucket_ms, now_ms),
                                .value = CLAMP(difference, -LARGEST_VALUE, LARGEST_VALUE),
                                .hour_before = hour.total};
    queued->amount += event.value;
    queued->events++;
    hour.total = amount_add(hour.total, event.value);
    struct id id =
        ID_OF(account->tenant, hour.lane,
              arena_format(accounts->arena, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRIx64,
                           queued->bucket_ms, queued->events, queued->amount, now_ms));
    struct message message = stripe_usage_message(accounts->arena, &event, id);
    message.lane = hour.lane;
    message.tenant = account->tenant;
    deliveries_insert(accounts->transaction, &message, now_ms);
    accounts_put_hour(accounts, &hour, message.id);
    accounts_put_metered(accounts, account->tenant, queued);
}

static bool same_last_term(struct accounts *accounts, const struct payer *payer)
{
    return accounts_terms(accounts, payer->tenant).count == payer->terms.count;
}

static void save_sheet(struct accounts *accounts, struct sheet *sheet, int64_t now_ms)
{
    int64_t unmetered_ms = NEVER_MS;
    for (size_t index = 0; index < sheet->balances.count; index++) {
        struct balance *balance = sheet->balances.entries[index];
        if (balance->used != balance->queued.amount)
            queue_difference(accounts, sheet->account, balance, now_ms);
        if (balance->used != balance->queued.amount)
            unmetered_ms = MIN(unmetered_ms, balance->queued.bucket_ms);
    }
    /* A term that began meanwhile has asked for another look. */
    struct account *account = accounts_find(accounts, sheet->account->tenant);
    if (account && account->unmetered_ms != unmetered_ms &&
        same_last_term(accounts, sheet->scan.payer)) {
        account->unmetered_ms = unmetered_ms;
        accounts_put(accounts, account);
    }
}

/* `after` is the last tenant that was swept, and is emptied at the end. */
static enum status sweep_batch(const struct billing_parts *parts, struct pairs meters,
                               struct buffer *after, struct problem *problem)
{
    struct arena arena = {0};
    g_autoptr(GPtrArray) scans = g_ptr_array_new();
    struct accounts accounts = accounts_begin(parts->store, STORE_READ_ONLY, &arena);
    struct account_list due = accounts_unmetered(&accounts, buffer_slice(after), SWEEP_BATCH);
    struct sheet *sheets = ARENA_NEW(&arena, struct sheet, due.count);
    for (size_t index = 0; index < due.count; index++) {
        sheets[index] = (struct sheet){.account = &due.items[index], .meters = meters};
        begin_sheet(&accounts, &sheets[index]);
        g_ptr_array_add(scans, &sheets[index].scan);
    }
    enum status status = accounts_end(&accounts, problem);
    if (status == OK && due.count && (status = closing_scan(parts, scans, problem)) == OK) {
        accounts = accounts_begin(parts->store, STORE_READ_WRITE, &arena);
        duty_require(accounts.transaction, &parts->duty);
        for (size_t index = 0; index < due.count; index++)
            save_sheet(&accounts, &sheets[index], clock_wall_ms());
        status = accounts_end(&accounts, problem);
        outbox_wake(parts->outbox);
    }
    after->length = 0;
    if (due.count == SWEEP_BATCH)
        buffer_append(after, due.items[due.count - 1].tenant);
    for (size_t index = 0; index < due.count; index++)
        table_free(&sheets[index].balances);
    arena_free(&arena);
    return status;
}

enum status metering_sweep(const struct billing_parts *parts, const struct stripe_settings *stripe,
                           const _Atomic bool *stopping, struct problem *problem)
{
    struct buffer after = {0};
    enum status status = OK;
    do
        status = sweep_batch(parts, stripe->meters, &after, problem);
    while (status == OK && after.length && !*stopping);
    buffer_free(&after);
    return status;
}
