#include "store/nodes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "store/migrations.h"
#include "store/rows.h"

const char *const node_state_names[] = {"active", "left", "retired"};

const char nodes_schema[] =
    "CREATE TABLE node_register (node BIGINT PRIMARY KEY, boot BIGINT NOT NULL,"
    " state BIGINT NOT NULL, name TEXT NOT NULL, started_ms BIGINT NOT NULL,"
    " seen_ms BIGINT NOT NULL, ended_ms BIGINT NOT NULL, shipped_ms BIGINT NOT NULL,"
    " complete_ms BIGINT NOT NULL, attempt BIGINT NOT NULL, place BIGINT NOT NULL);"
    "CREATE INDEX node_register_by_state ON node_register (state)";

#define SELECT_NODES                                                                          \
    "SELECT node, boot, state, name, started_ms, seen_ms, ended_ms, shipped_ms, complete_ms," \
    " attempt, place FROM node_register "

/* Leaves the columns that only a registration needs. */
static struct node_record read_record(struct statement *row, int64_t now_ms)
{
    struct node_record record = {.node = (uint64_t)sql_integer(row)};
    record.boot = (uint64_t)sql_integer(row);
    uint64_t state = (uint64_t)sql_integer(row);
    record.state = state < NODE_STATE_COUNT ? (enum node_state)state : NODE_ACTIVE;
    struct slice name = sql_text(row);
    g_snprintf(record.name, sizeof record.name, "%.*s", SLICE_PRINT(name));
    record.started_ms = sql_integer(row);
    record.seen_ms = sql_integer(row);
    record.ended_ms = sql_integer(row);
    record.shipped_ms = sql_integer(row);
    record.complete_ms = sql_integer(row);
    record.silent_ms = MAX(now_ms - record.seen_ms, 0);
    record.lag_ms = MAX(now_ms - record.shipped_ms, 0);
    return record;
}

static void read_records(struct transaction *transaction, struct statement *query, GArray *out)
{
    int64_t now_ms = sql_now_ms(transaction);
    while (sql_step(query)) {
        struct node_record record = read_record(query, now_ms);
        g_array_append_val(out, record);
    }
}

struct entry {
    struct node_record record; /* Its boot is 0 if the node is unknown. */
    uint64_t attempt;
    uint64_t place;
};

static struct entry find_entry(struct transaction *transaction, uint64_t node, int64_t now_ms)
{
    struct entry entry = {0};
    struct statement *query = sql_for_node(transaction, node, SELECT_NODES "WHERE node = $1");
    while (sql_step(query)) {
        entry.record = read_record(query, now_ms);
        entry.attempt = (uint64_t)sql_integer(query);
        entry.place = (uint64_t)sql_integer(query);
    }
    return entry;
}

enum status nodes_list(struct store *store, GArray *out, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    read_records(transaction, sql_prepare(transaction, SELECT_NODES "ORDER BY started_ms, node"),
                 out);
    return sql_end(transaction, problem);
}

void books_nodes_behind(struct books *books, int64_t from_ms, int64_t to_ms, GArray *out)
{
    /* The end of a retired node's gap is moved to its own clock. */
    struct statement *query =
        sql_prepare(books->transaction,
                    SELECT_NODES "WHERE state IN (0, 2) AND complete_ms < $2 AND (state = 0 OR"
                                 " ended_ms - shipped_ms + complete_ms > $1) ORDER BY node");
    sql_bind_integer(query, from_ms);
    sql_bind_integer(query, to_ms);
    read_records(books->transaction, query, out);
}

enum status nodes_behind(struct store *store, int64_t from_ms, int64_t to_ms, GArray *out,
                         struct problem *problem)
{
    struct books books = books_begin(store, STORE_READ_ONLY, 0);
    books_nodes_behind(&books, from_ms, to_ms, out);
    return books_end(&books, problem);
}

static void check_claim(struct transaction *transaction, const struct registration *registration,
                        const struct entry *entry)
{
    const struct node_record *record = &entry->record;
    if (!record->boot || entry->attempt == registration->attempt)
        return;
    if (record->boot > registration->known_boot)
        sql_fail(transaction, ERROR_CONFLICT,
                 "a copy of it has since been started as node %016" PRIx64 ", on %s", record->node,
                 record->name);
    if (record->state == NODE_ACTIVE && record->silent_ms < NODE_SILENT_MS &&
        entry->place != registration->place)
        sql_fail(transaction, ERROR_IN_FLIGHT,
                 "a copy of it is running as node %016" PRIx64 ", on %s", record->node,
                 record->name);
}

enum status nodes_register(struct store *store, const struct registration *registration,
                           uint64_t *boot, struct node_record *before, struct problem *problem)
{
    struct transaction *transaction = sql_begin_turn(store, registration->node);
    int64_t now_ms = sql_now_ms(transaction);
    struct entry entry = find_entry(transaction, registration->node, now_ms);
    check_claim(transaction, registration, &entry);
    *before = entry.record;
    *boot = MAX(before->boot, registration->known_boot) + 1;
    /* Only a node that is new, or left with all shipped, is known to have nothing to ship. */
    bool is_whole = before->boot ? before->state == NODE_LEFT : !registration->known_boot;
    struct statement *put = sql_for_node(
        transaction, registration->node,
        "INSERT INTO node_register VALUES ($1, $2, 0, $3, $4, $4, 0, $5, $6, $7, $8) ON CONFLICT"
        " (node) DO UPDATE SET (boot, state, name, started_ms, seen_ms, ended_ms, shipped_ms,"
        " complete_ms, attempt, place) = ($2, 0, $3, $4, $4, 0, $5, $6, $7, $8)");
    sql_bind_integer(put, (int64_t)*boot);
    sql_bind_text(put, slice_of(registration->name));
    sql_bind_integer(put, now_ms);
    sql_bind_integer(put, is_whole ? now_ms : before->shipped_ms);
    sql_bind_integer(put, is_whole ? registration->now_ms : before->complete_ms);
    sql_bind_integer(put, (int64_t)registration->attempt);
    sql_bind_integer(put, (int64_t)registration->place);
    sql_send(put);
    return sql_end(transaction, problem);
}

void books_check_boot(struct books *books, uint64_t boot)
{
    struct node_record record = find_entry(books->transaction, books->node, 0).record;
    if (record.boot > boot)
        sql_fail(books->transaction, ERROR_CONFLICT,
                 "a copy of this data directory has been started on %s, and is now the node",
                 record.name);
}

enum status nodes_beat(struct store *store, const struct heartbeat *beat, struct problem *problem)
{
    /* It must not wait behind the node's own shipment. */
    struct books books = {sql_begin_turn(store, NO_TURN), beat->node};
    int64_t now_ms = sql_now_ms(books.transaction);
    struct statement *update =
        sql_for_node(books.transaction, beat->node,
                     "UPDATE node_register SET state = $3, seen_ms = $4, ended_ms = $3 * $4,"
                     " shipped_ms = CASE WHEN $5 = 0 THEN shipped_ms ELSE $4 - $6 END,"
                     " complete_ms = CASE WHEN $5 = 0 THEN complete_ms ELSE $5 END"
                     " WHERE node = $1 AND boot = $2 AND (state = 0 OR $3 = 1)");
    sql_bind_integer(update, (int64_t)beat->boot);
    sql_bind_integer(update, beat->leaving ? NODE_LEFT : NODE_ACTIVE);
    sql_bind_integer(update, now_ms);
    sql_bind_integer(update, beat->complete_ms);
    sql_bind_integer(update, beat->lag_ms);
    if (sql_run(update) == 0) {
        books_check_boot(&books, beat->boot);
        sql_fail(books.transaction, ERROR_NOT_FOUND, "the node is not in the register");
    }
    struct progress stored = {0};
    books_progress(&books, &stored);
    if (stored.position.sequence < beat->sequence)
        sql_fail(books.transaction, ERROR_PRECONDITION, "the database has lost shipped usage");
    return books_end(&books, problem);
}

/* False if the node has been heard since its record was read. */
static bool retire(struct transaction *transaction, struct node_record *record)
{
    record->state = NODE_RETIRED;
    record->ended_ms = record->seen_ms + record->silent_ms;
    struct statement *update = sql_for_node(transaction, record->node,
                                            "UPDATE node_register SET state = 2, ended_ms = $2"
                                            " WHERE node = $1 AND state = 0 AND seen_ms = $3");
    sql_bind_integer(update, record->ended_ms);
    sql_bind_integer(update, record->seen_ms);
    return sql_run(update) > 0;
}

enum status nodes_retire(struct store *store, uint64_t node, struct node_record *out,
                         struct problem *problem)
{
    struct transaction *transaction = sql_begin_turn(store, NO_TURN);
    *out = find_entry(transaction, node, sql_now_ms(transaction)).record;
    if (!out->boot)
        sql_fail(transaction, ERROR_NOT_FOUND, "there is no node %016" PRIx64, node);
    else if (out->state == NODE_ACTIVE &&
             (out->silent_ms < NODE_SILENT_MS || !retire(transaction, out)))
        sql_fail(transaction, ERROR_CONFLICT,
                 "node %016" PRIx64 " was heard less than %d s ago; a running node leaves by "
                 "itself on SIGTERM",
                 node, (int)(NODE_SILENT_MS / SECOND_MS));
    return sql_end(transaction, problem);
}

enum status nodes_retire_silent(struct store *store, int64_t silent_ms, GArray *retired,
                                struct problem *problem)
{
    g_autoptr(GArray) active = g_array_new(false, false, sizeof(struct node_record));
    struct transaction *transaction = sql_begin_turn(store, NO_TURN);
    read_records(transaction,
                 sql_prepare(transaction, SELECT_NODES "WHERE state = 0 ORDER BY node"), active);
    for (guint index = 0; index < active->len; index++) {
        struct node_record *record = &g_array_index(active, struct node_record, index);
        if (record->silent_ms >= MAX(silent_ms, NODE_SILENT_MS) && retire(transaction, record))
            g_array_append_val(retired, *record);
    }
    return sql_end(transaction, problem);
}

#define LONG_GONE "node IN (SELECT node FROM node_register WHERE state > 0 AND ended_ms < $1)"

enum status nodes_prune_departed(struct store *store, struct problem *problem)
{
    static const char *const texts[] = {
        "UPDATE nodes SET pruned_ms = $1 WHERE pruned_ms < $1 AND " LONG_GONE
        " AND EXISTS (SELECT 1 FROM counters WHERE counters.node = nodes.node AND until_ms <= $1"
        " UNION ALL SELECT 1 FROM bundles WHERE bundles.node = nodes.node AND until_ms <= $1)",
        "DELETE FROM counters WHERE until_ms <= $1 AND " LONG_GONE,
        "DELETE FROM bundles WHERE until_ms <= $1 AND " LONG_GONE,
    };
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    int64_t horizon_ms = sql_now_ms(transaction) - DAY_MS;
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        struct statement *statement = sql_prepare(transaction, texts[index]);
        sql_bind_integer(statement, horizon_ms);
        sql_send(statement);
    }
    return sql_end(transaction, problem);
}
