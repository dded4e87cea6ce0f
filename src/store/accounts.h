/* accounts.h: billing's tables: who paid on which terms, at which prices, and what has been billed.
 *
 * The calls from accounts_begin to accounts_end are one transaction, and accounts_end reports the
 * first failure among them. All that they return lies in the arena, and texts are terminated. */
#pragma once

#include "base/zone.h"
#include "store/deliveries.h"

struct accounts {
    struct transaction *transaction;
    struct arena *arena;
};

struct accounts accounts_begin(struct store *store, enum store_access access, struct arena *arena);
MUST_USE enum status accounts_end(struct accounts *accounts, struct problem *problem);

/* How a tenant is billed, from one time until its next term. Terms are only ever added. */
struct term {
    int64_t from_ms;
    /* The same, or 0 for the first term of a tenant that had used nothing: whatever is dated
     * earlier was then reported on these terms. */
    int64_t usage_from_ms;
    struct slice payer; /* Itself, an ancestor, or empty for nobody. */
    struct slice plan;
    /* The rest is set only where it pays for itself. */
    bool priced;
    struct slice customer; /* At Stripe. */
    struct slice meters;   /* The units that go to Stripe's meters, each followed by a space. */
};

struct term_list {
    struct term *items; /* The oldest first. */
    size_t count;
};

struct term_list accounts_terms(struct accounts *accounts, struct slice tenant);
void accounts_add_term(struct accounts *accounts, struct slice tenant, const struct term *term);

/* In the store. The ledger may have more in memory. */
bool accounts_has_rollups(struct accounts *accounts, struct slice tenant);

/* A plan that one of a tenant's keys has had for its own, and since when. */
struct key_plan {
    struct slice plan;
    int64_t from_ms;
};

struct key_plan_list {
    struct key_plan *items;
    size_t count;
};

struct key_plan_list accounts_key_plans(struct accounts *accounts, struct slice tenant);
/* One that is known keeps its time. */
void accounts_add_key_plan(struct accounts *accounts, struct slice tenant,
                           struct key_plan key_plan);

struct name_list {
    struct slice *items;
    size_t count;
};

/* A payer's members are itself and all that have ever been below it. */
void accounts_add_member(struct accounts *accounts, struct slice payer, struct slice tenant);
struct name_list accounts_members(struct accounts *accounts, struct slice payer);
struct name_list accounts_all_members(struct accounts *accounts);

/* The Stripe customers that have had meters, in order, and the tenants that have been each. */
struct name_list accounts_customers(struct accounts *accounts, struct slice after, int64_t limit);
struct name_list accounts_of_customer(struct accounts *accounts, struct slice customer);

/* A priced plan as it was written, from one time on. */
struct plan_version {
    int64_t from_ms;
    struct slice document; /* Empty if there is none. */
};

struct plan_version accounts_plan(struct accounts *accounts, struct slice plan, int64_t before_ms);
void accounts_add_plan(struct accounts *accounts, struct slice plan, struct plan_version version);

struct billing_period {
    int64_t start_ms;
    int64_t end_ms;
    int64_t month_ms; /* The length that a whole base fee pays for. */
};

/* Each payer has one. */
struct account {
    struct slice tenant;
    struct slice zone; /* With `anchor_ms`, its calendar. Empty is UTC. */
    int64_t anchor_ms;
    struct billing_period open; /* The first that is not closed. */
    int64_t late_ms;            /* Closed periods have new usage from here on; or NEVER_MS. */
    int64_t unmetered_ms;       /* Likewise for usage that Stripe's meters may lack. */
    int64_t used_ms;            /* When the latest known call was admitted. */
};

struct account_list {
    struct account *items;
    size_t count;
};

/* NULL if there is none. */
struct account *accounts_find(struct accounts *accounts, struct slice tenant);
void accounts_put(struct accounts *accounts, const struct account *account);
void accounts_remove(struct accounts *accounts, struct slice tenant);

/* NULL is UTC. A zone that cannot be loaded fails the transaction. */
GTimeZone *accounts_zone(struct accounts *accounts, const struct account *account);

/* Those whose open period ends by then, the earliest first. */
struct account_list accounts_ending(struct accounts *accounts, int64_t by_ms, int64_t limit);
struct account_list accounts_unmetered(struct accounts *accounts, struct slice after,
                                       int64_t limit);

/* Tells the tenant's payers, or with no tenant everyone, of usage between these times. */
void accounts_touch(struct accounts *accounts, struct slice tenant, int64_t from_ms,
                    int64_t used_ms, bool metering);

/* These three are for a shared store, where a node leaves word of whose usage it ships, in the same
 * transaction. The last tells the payers of some, and returns of how many. */
bool accounts_want_touches(struct transaction *transaction);
void accounts_leave_touch(struct transaction *transaction, uint64_t node, struct slice tenant,
                          int64_t from_ms, int64_t used_ms);
int64_t accounts_take_touches(struct accounts *accounts, int64_t most, bool metering);

/* The last sequence of the node's journal that the accounts have been told of; -1 for none. */
int64_t accounts_position(struct accounts *accounts, uint64_t node);
void accounts_set_position(struct accounts *accounts, uint64_t node, uint64_t sequence);

struct closed_period {
    struct slice tenant;
    struct billing_period period;
    struct slice invoice; /* Never changes. */
    struct slice billed;  /* All that has been billed for it, on later invoices too. */
};

struct closed_list {
    struct closed_period *items;
    size_t count;
};

/* For one that exists, only `billed` is changed. */
void accounts_put_closed(struct accounts *accounts, const struct closed_period *closed);

/* Those that end after `after`, in order of end and tenant. With no tenant, everyone's. */
struct closed_range {
    struct slice tenant;
    int64_t after_ms;
    struct slice after_tenant; /* Among those that end at `after_ms`; empty leaves all out. */
    int64_t until_ms;
    int64_t limit;
};
struct closed_list accounts_closed(struct accounts *accounts, struct closed_range range);

/* What has been queued for Stripe of one unit in one rollup. */
struct metered {
    int64_t bucket_ms;
    struct slice unit;
    struct slice customer;
    int64_t amount;
    int64_t events;
};

struct metered_list {
    struct metered *items;
    size_t count;
};

struct metered_list accounts_metered(struct accounts *accounts, struct slice tenant,
                                     int64_t from_ms);
void accounts_put_metered(struct accounts *accounts, struct slice tenant,
                          const struct metered *row);

/* What one of a customer's meters should show for a UTC hour, once all events have arrived. */
struct meter_hour {
    struct slice lane;
    int64_t hour_ms;
    int64_t total;
    bool in_transit; /* Its last event is still being sent. */
};

void accounts_read_hour(struct accounts *accounts, struct meter_hour *hour);
void accounts_put_hour(struct accounts *accounts, const struct meter_hour *hour,
                       struct slice last_event);
