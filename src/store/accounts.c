#include "store/accounts.h"

#include "base/clock.h"
#include "store/migrations.h"
#include "store/rows.h"

#define NEVER "9223372036854775807"

const char accounts_schema[] =
    "CREATE TABLE billing_terms (tenant TEXT, from_ms BIGINT, payer TEXT NOT NULL,"
    " plan TEXT NOT NULL, priced BIGINT NOT NULL, customer TEXT NOT NULL, meters TEXT NOT NULL,"
    " usage_from_ms BIGINT NOT NULL, PRIMARY KEY (tenant, from_ms)) CLUSTERED;"
    "CREATE INDEX billing_customers ON billing_terms (customer, tenant) WHERE meters <> '';"
    "CREATE TABLE billing_members (payer TEXT, tenant TEXT, PRIMARY KEY (payer, tenant)) CLUSTERED;"
    "CREATE INDEX billing_payers ON billing_members (tenant);"
    "CREATE TABLE billing_key_plans (tenant TEXT, plan TEXT, from_ms BIGINT NOT NULL,"
    " PRIMARY KEY (tenant, plan)) CLUSTERED;"
    "CREATE TABLE billing_plans (plan TEXT, from_ms BIGINT, document TEXT NOT NULL,"
    " PRIMARY KEY (plan, from_ms));"
    "CREATE TABLE accounts (tenant TEXT PRIMARY KEY, zone TEXT NOT NULL, anchor_ms BIGINT NOT NULL,"
    " start_ms BIGINT NOT NULL, end_ms BIGINT NOT NULL, month_ms BIGINT NOT NULL,"
    " late_ms BIGINT NOT NULL, unmetered_ms BIGINT NOT NULL, used_ms BIGINT NOT NULL) CLUSTERED;"
    "CREATE INDEX accounts_ending ON accounts (end_ms, tenant);"
    "CREATE INDEX accounts_unmetered ON accounts (tenant) WHERE unmetered_ms < " NEVER ";"
    "CREATE TABLE billing_positions (node BIGINT PRIMARY KEY, sequence BIGINT NOT NULL);"
    "CREATE TABLE invoices (tenant TEXT, start_ms BIGINT NOT NULL, end_ms BIGINT,"
    " month_ms BIGINT NOT NULL, invoice TEXT NOT NULL, billed TEXT NOT NULL,"
    " PRIMARY KEY (end_ms, tenant));"
    "CREATE INDEX invoices_of_tenant ON invoices (tenant, end_ms);"
    "CREATE TABLE stripe_usage (tenant TEXT, bucket_ms BIGINT, unit TEXT, customer TEXT NOT NULL,"
    " amount BIGINT NOT NULL, events BIGINT NOT NULL, PRIMARY KEY (tenant, bucket_ms, unit))"
    " CLUSTERED;"
    "CREATE TABLE stripe_hours (hour_ms BIGINT, lane TEXT, total BIGINT NOT NULL,"
    " last_event TEXT NOT NULL, PRIMARY KEY (hour_ms, lane)) CLUSTERED";

struct accounts accounts_begin(struct store *store, enum store_access access, struct arena *arena)
{
    return (struct accounts){sql_begin(store, access), arena};
}

enum status accounts_end(struct accounts *accounts, struct problem *problem)
{
    return sql_end(accounts->transaction, problem);
}

/* Prepares a statement whose first parameter is a name. */
static struct statement *about(struct accounts *accounts, struct slice name, const char *text)
{
    struct statement *statement = sql_prepare(accounts->transaction, text);
    sql_bind_text(statement, name);
    return statement;
}

static struct slice kept_text(struct accounts *accounts, struct statement *row)
{
    return arena_copy(accounts->arena, sql_text(row));
}

typedef void row_reader(struct accounts *accounts, struct statement *row, void *item);

static void *read_rows(struct accounts *accounts, struct statement *query, row_reader *read,
                       size_t size, size_t *count)
{
    struct buffer items = {0};
    for (*count = 0; sql_step(query); ++*count, items.length += size)
        read(accounts, query, buffer_reserve(&items, size));
    void *kept = (void *)arena_copy(accounts->arena, buffer_slice(&items)).data;
    buffer_free(&items);
    return kept;
}

#define RETURN_ROWS(type, query, read)                                              \
    type list;                                                                      \
    list.items = read_rows(accounts, query, read, sizeof *list.items, &list.count); \
    return list

static void read_term(struct accounts *accounts, struct statement *row, void *item)
{
    struct term *term = item;
    term->from_ms = sql_integer(row);
    term->payer = kept_text(accounts, row);
    term->plan = kept_text(accounts, row);
    term->priced = sql_integer(row);
    term->customer = kept_text(accounts, row);
    term->meters = kept_text(accounts, row);
    term->usage_from_ms = sql_integer(row);
}

struct term_list accounts_terms(struct accounts *accounts, struct slice tenant)
{
    struct statement *query = about(accounts, tenant,
                                    "SELECT from_ms, payer, plan, priced, customer, meters,"
                                    " usage_from_ms FROM billing_terms WHERE tenant = $1"
                                    " ORDER BY from_ms");
    RETURN_ROWS(struct term_list, query, read_term);
}

void accounts_add_term(struct accounts *accounts, struct slice tenant, const struct term *term)
{
    struct statement *insert = about(
        accounts, tenant, "INSERT INTO billing_terms VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
    sql_bind_integer(insert, term->from_ms);
    sql_bind_text(insert, term->payer);
    sql_bind_text(insert, term->plan);
    sql_bind_integer(insert, term->priced);
    sql_bind_text(insert, term->customer);
    sql_bind_text(insert, term->meters);
    sql_bind_integer(insert, term->usage_from_ms);
    sql_run(insert);
}

bool accounts_has_rollups(struct accounts *accounts, struct slice tenant)
{
    return sql_step(about(accounts, tenant, "SELECT 1 FROM tenant_days WHERE tenant = $1 LIMIT 1"));
}

static void read_key_plan(struct accounts *accounts, struct statement *row, void *item)
{
    struct key_plan *key_plan = item;
    key_plan->plan = kept_text(accounts, row);
    key_plan->from_ms = sql_integer(row);
}

struct key_plan_list accounts_key_plans(struct accounts *accounts, struct slice tenant)
{
    struct statement *query =
        about(accounts, tenant, "SELECT plan, from_ms FROM billing_key_plans WHERE tenant = $1");
    RETURN_ROWS(struct key_plan_list, query, read_key_plan);
}

void accounts_add_key_plan(struct accounts *accounts, struct slice tenant, struct key_plan key_plan)
{
    struct statement *insert =
        about(accounts, tenant,
              "INSERT INTO billing_key_plans VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    sql_bind_text(insert, key_plan.plan);
    sql_bind_integer(insert, key_plan.from_ms);
    sql_run(insert);
}

static void read_name(struct accounts *accounts, struct statement *row, void *item)
{
    *(struct slice *)item = kept_text(accounts, row);
}

static struct name_list read_names(struct accounts *accounts, struct statement *query)
{
    RETURN_ROWS(struct name_list, query, read_name);
}

void accounts_add_member(struct accounts *accounts, struct slice payer, struct slice tenant)
{
    struct statement *insert = about(
        accounts, payer, "INSERT INTO billing_members VALUES ($1, $2) ON CONFLICT DO NOTHING");
    sql_bind_text(insert, tenant);
    sql_run(insert);
}

struct name_list accounts_members(struct accounts *accounts, struct slice payer)
{
    return read_names(
        accounts, about(accounts, payer, "SELECT tenant FROM billing_members WHERE payer = $1"));
}

struct name_list accounts_all_members(struct accounts *accounts)
{
    return read_names(accounts, sql_prepare(accounts->transaction,
                                            "SELECT DISTINCT tenant FROM billing_members"));
}

struct name_list accounts_customers(struct accounts *accounts, struct slice after, int64_t limit)
{
    struct statement *query = about(accounts, after,
                                    "SELECT DISTINCT customer FROM billing_terms WHERE meters <> ''"
                                    " AND customer > $1 ORDER BY customer LIMIT $2");
    sql_bind_integer(query, limit);
    return read_names(accounts, query);
}

struct name_list accounts_of_customer(struct accounts *accounts, struct slice customer)
{
    return read_names(accounts, about(accounts, customer,
                                      "SELECT DISTINCT tenant FROM billing_terms WHERE meters <> ''"
                                      " AND customer = $1"));
}

struct plan_version accounts_plan(struct accounts *accounts, struct slice plan, int64_t before_ms)
{
    struct statement *query = about(accounts, plan,
                                    "SELECT from_ms, document FROM billing_plans WHERE plan = $1"
                                    " AND from_ms < $2 ORDER BY from_ms DESC LIMIT 1");
    sql_bind_integer(query, before_ms);
    struct plan_version version = {0};
    while (sql_step(query)) {
        version.from_ms = sql_integer(query);
        version.document = kept_text(accounts, query);
    }
    return version;
}

void accounts_add_plan(struct accounts *accounts, struct slice plan, struct plan_version version)
{
    struct statement *insert =
        about(accounts, plan, "INSERT INTO billing_plans VALUES ($1, $2, $3)");
    sql_bind_integer(insert, version.from_ms);
    sql_bind_text(insert, version.document);
    sql_run(insert);
}

static void read_period(struct statement *row, struct billing_period *period)
{
    period->start_ms = sql_integer(row);
    period->end_ms = sql_integer(row);
    period->month_ms = sql_integer(row);
}

static void bind_period(struct statement *statement, struct billing_period period)
{
    sql_bind_integer(statement, period.start_ms);
    sql_bind_integer(statement, period.end_ms);
    sql_bind_integer(statement, period.month_ms);
}

static void read_account(struct accounts *accounts, struct statement *row, void *item)
{
    struct account *account = item;
    account->tenant = kept_text(accounts, row);
    account->zone = kept_text(accounts, row);
    account->anchor_ms = sql_integer(row);
    read_period(row, &account->open);
    account->late_ms = sql_integer(row);
    account->unmetered_ms = sql_integer(row);
    account->used_ms = sql_integer(row);
}

static struct account_list read_accounts(struct accounts *accounts, struct statement *query)
{
    RETURN_ROWS(struct account_list, query, read_account);
}

struct account *accounts_find(struct accounts *accounts, struct slice tenant)
{
    struct account_list list = read_accounts(
        accounts, about(accounts, tenant, "SELECT * FROM accounts WHERE tenant = $1"));
    return list.count ? list.items : NULL;
}

GTimeZone *accounts_zone(struct accounts *accounts, const struct account *account)
{
    if (account->zone.length == 0)
        return NULL;
    GTimeZone *zone = zone_find(account->zone.data);
    if (!zone)
        sql_fail(accounts->transaction, ERROR_UNAVAILABLE,
                 "\"%.*s\" is billed in the time zone %s, which cannot be loaded; install it from "
                 "tzdata and restart, or give that tenant another timezone",
                 SLICE_PRINT(account->tenant), account->zone.data);
    return zone;
}

void accounts_put(struct accounts *accounts, const struct account *account)
{
    struct statement *put = about(
        accounts, account->tenant,
        "INSERT INTO accounts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (tenant)"
        " DO UPDATE SET (zone, anchor_ms, start_ms, end_ms, month_ms, late_ms, unmetered_ms,"
        " used_ms) = ($2, $3, $4, $5, $6, $7, $8, $9)");
    sql_bind_text(put, account->zone);
    sql_bind_integer(put, account->anchor_ms);
    bind_period(put, account->open);
    sql_bind_integer(put, account->late_ms);
    sql_bind_integer(put, account->unmetered_ms);
    sql_bind_integer(put, account->used_ms);
    sql_run(put);
}

void accounts_remove(struct accounts *accounts, struct slice tenant)
{
    sql_run(about(accounts, tenant, "DELETE FROM accounts WHERE tenant = $1"));
}

struct account_list accounts_ending(struct accounts *accounts, int64_t by_ms, int64_t limit)
{
    struct statement *query =
        sql_prepare(accounts->transaction,
                    "SELECT * FROM accounts WHERE end_ms <= $1 ORDER BY end_ms, tenant LIMIT $2");
    sql_bind_integer(query, by_ms);
    sql_bind_integer(query, limit);
    return read_accounts(accounts, query);
}

struct account_list accounts_unmetered(struct accounts *accounts, struct slice after, int64_t limit)
{
    struct statement *query = about(accounts, after,
                                    "SELECT * FROM accounts WHERE unmetered_ms < " NEVER
                                    " AND tenant > $1 ORDER BY tenant LIMIT $2");
    sql_bind_integer(query, limit);
    return read_accounts(accounts, query);
}

#define TOUCH                                                                                     \
    "UPDATE accounts SET late_ms = CASE WHEN $2 < late_ms AND $2 < start_ms THEN $2 ELSE late_ms" \
    " END, unmetered_ms = CASE WHEN $4 = 1 AND $2 < unmetered_ms THEN $2 ELSE unmetered_ms END,"  \
    " used_ms = CASE WHEN $3 > used_ms THEN $3 ELSE used_ms END WHERE ($4 = 1 OR $2 < start_ms)"

void accounts_touch(struct accounts *accounts, struct slice tenant, int64_t from_ms,
                    int64_t used_ms, bool metering)
{
    struct statement *touch = about(
        accounts, tenant,
        tenant.length ? TOUCH " AND tenant IN (SELECT payer FROM billing_members WHERE tenant = $1)"
                      : TOUCH " AND $1 = ''");
    sql_bind_integer(touch, from_ms);
    sql_bind_integer(touch, used_ms);
    sql_bind_integer(touch, metering);
    sql_send(touch);
}

bool accounts_want_touches(struct transaction *transaction)
{
    return sql_is_shared(transaction) &&
           sql_step(sql_prepare(transaction, "SELECT 1 FROM accounts LIMIT 1"));
}

void accounts_leave_touch(struct transaction *transaction, uint64_t node, struct slice tenant,
                          int64_t from_ms, int64_t used_ms)
{
    struct statement *put =
        sql_for_node(transaction, node,
                     "INSERT INTO billing_touches AS known VALUES ($1, $2, $3, $4) ON CONFLICT"
                     " (node, tenant) DO UPDATE SET bucket_ms = least(known.bucket_ms, $3),"
                     " latest_ms = greatest(known.latest_ms, $4)");
    sql_bind_text(put, tenant);
    sql_bind_integer(put, from_ms);
    sql_bind_integer(put, used_ms);
    sql_send(put);
}

int64_t accounts_take_touches(struct accounts *accounts, int64_t most, bool metering)
{
    /* A position was brought by a node that served alone. What follows it has left no touches. */
    if (sql_run(sql_prepare(accounts->transaction, "DELETE FROM billing_positions")))
        accounts_touch(accounts, (struct slice){0}, 0, clock_wall_ms(), metering);
    struct statement *query = sql_for_number(
        accounts->transaction, most,
        "DELETE FROM billing_touches WHERE (node, tenant) IN (SELECT node, tenant FROM"
        " billing_touches LIMIT $1 FOR UPDATE SKIP LOCKED) RETURNING tenant, bucket_ms, latest_ms");
    int64_t count = 0;
    for (; sql_step(query); count++) {
        struct slice tenant = sql_text(query);
        int64_t from_ms = sql_integer(query);
        accounts_touch(accounts, tenant, from_ms, sql_integer(query), metering);
    }
    return count;
}

int64_t accounts_position(struct accounts *accounts, uint64_t node)
{
    struct statement *query = sql_for_node(
        accounts->transaction, node, "SELECT sequence FROM billing_positions WHERE node = $1");
    return sql_step(query) ? sql_integer(query) : -1;
}

void accounts_set_position(struct accounts *accounts, uint64_t node, uint64_t sequence)
{
    struct statement *put = sql_for_node(accounts->transaction, node,
                                         "INSERT INTO billing_positions VALUES ($1, $2) ON"
                                         " CONFLICT (node) DO UPDATE SET sequence = $2");
    sql_bind_integer(put, (int64_t)sequence);
    sql_run(put);
}

void accounts_put_closed(struct accounts *accounts, const struct closed_period *closed)
{
    struct statement *put = about(accounts, closed->tenant,
                                  "INSERT INTO invoices VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT"
                                  " (end_ms, tenant) DO UPDATE SET billed = $6");
    bind_period(put, closed->period);
    sql_bind_text(put, closed->invoice);
    sql_bind_text(put, closed->billed);
    sql_run(put);
}

static void read_closed(struct accounts *accounts, struct statement *row, void *item)
{
    struct closed_period *closed = item;
    closed->tenant = kept_text(accounts, row);
    read_period(row, &closed->period);
    closed->invoice = kept_text(accounts, row);
    closed->billed = kept_text(accounts, row);
}

#define CLOSED_IN_RANGE \
    " AND (end_ms, tenant) > ($2, $3) AND end_ms <= $4 ORDER BY end_ms, tenant LIMIT $5"

struct closed_list accounts_closed(struct accounts *accounts, struct closed_range range)
{
    struct statement *query =
        about(accounts, range.tenant,
              range.tenant.length ? "SELECT * FROM invoices WHERE tenant = $1" CLOSED_IN_RANGE
                                  : "SELECT * FROM invoices WHERE $1 = ''" CLOSED_IN_RANGE);
    sql_bind_integer(query, range.after_ms + (range.after_tenant.length == 0));
    sql_bind_text(query, range.after_tenant);
    sql_bind_integer(query, range.until_ms);
    sql_bind_integer(query, range.limit);
    RETURN_ROWS(struct closed_list, query, read_closed);
}

static void read_metered(struct accounts *accounts, struct statement *row, void *item)
{
    struct metered *metered = item;
    metered->bucket_ms = sql_integer(row);
    metered->unit = kept_text(accounts, row);
    metered->customer = kept_text(accounts, row);
    metered->amount = sql_integer(row);
    metered->events = sql_integer(row);
}

struct metered_list accounts_metered(struct accounts *accounts, struct slice tenant,
                                     int64_t from_ms)
{
    struct statement *query = about(accounts, tenant,
                                    "SELECT bucket_ms, unit, customer, amount, events FROM"
                                    " stripe_usage WHERE tenant = $1 AND bucket_ms >= $2");
    sql_bind_integer(query, from_ms);
    RETURN_ROWS(struct metered_list, query, read_metered);
}

void accounts_put_metered(struct accounts *accounts, struct slice tenant, const struct metered *row)
{
    struct statement *put =
        about(accounts, tenant,
              "INSERT INTO stripe_usage VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant,"
              " bucket_ms, unit) DO UPDATE SET (customer, amount, events) = ($4, $5, $6)");
    sql_bind_integer(put, row->bucket_ms);
    sql_bind_text(put, row->unit);
    sql_bind_text(put, row->customer);
    sql_bind_integer(put, row->amount);
    sql_bind_integer(put, row->events);
    sql_run(put);
}

void accounts_read_hour(struct accounts *accounts, struct meter_hour *hour)
{
    struct statement *query =
        about(accounts, hour->lane,
              "SELECT total, (SELECT count(*) FROM deliveries WHERE id = last_event AND state IN"
              " (0, 1)) FROM stripe_hours WHERE lane = $1 AND hour_ms = $2");
    sql_bind_integer(query, hour->hour_ms);
    while (sql_step(query)) {
        hour->total = sql_integer(query);
        hour->in_transit = sql_integer(query);
    }
}

void accounts_put_hour(struct accounts *accounts, const struct meter_hour *hour,
                       struct slice last_event)
{
    struct statement *put = about(accounts, hour->lane,
                                  "INSERT INTO stripe_hours VALUES ($2, $1, $3, $4) ON CONFLICT"
                                  " (hour_ms, lane) DO UPDATE SET (total, last_event) = ($3, $4)");
    sql_bind_integer(put, hour->hour_ms);
    sql_bind_integer(put, hour->total);
    sql_bind_text(put, last_event);
    sql_run(put);
}
