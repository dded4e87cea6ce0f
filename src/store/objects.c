#include "store/objects.h"

#include "base/clock.h"
#include "store/migrations.h"

const char objects_schema[] =
    "CREATE TABLE objects (kind TEXT NOT NULL, tenant TEXT NOT NULL, name TEXT NOT NULL,"
    " document TEXT NOT NULL, digests BYTEA NOT NULL, PRIMARY KEY (kind, tenant, name)) CLUSTERED;"
    "CREATE TABLE audit (id BIGINT PRIMARY KEY, time_ms BIGINT NOT NULL, author TEXT NOT NULL,"
    " action TEXT NOT NULL, project TEXT NOT NULL, former_project TEXT NOT NULL,"
    " old_document TEXT NOT NULL, kind TEXT NOT NULL, tenant TEXT NOT NULL, name TEXT NOT NULL,"
    " document TEXT NOT NULL) CLUSTERED;"
    "CREATE INDEX audit_by_tenant ON audit (tenant, id);"
    "CREATE INDEX audit_by_project ON audit (project, id);"
    "CREATE TABLE plan_claims (tenant BYTEA PRIMARY KEY, issued_ms BIGINT NOT NULL) CLUSTERED";

static void put_object(struct transaction *transaction, const struct stored_object *object)
{
    struct statement *statement = sql_prepare(
        transaction, object->document.length
                         ? "INSERT INTO objects VALUES ($1, $2, $3, $4, $5) ON CONFLICT (kind, "
                           "tenant, name) DO UPDATE SET document = excluded.document, digests = "
                           "excluded.digests"
                         : "DELETE FROM objects WHERE kind = $1 AND tenant = $2 AND name = $3");
    sql_bind_text(statement, object->kind);
    sql_bind_text(statement, object->tenant);
    sql_bind_text(statement, object->name);
    if (object->document.length) {
        sql_bind_text(statement, object->document);
        sql_bind_bytes(statement, object->digests);
    }
    sql_send(statement);
}

static void put_entry(struct transaction *transaction, const struct audit_entry *entry)
{
    const struct stored_object *object = &entry->object;
    struct statement *insert = sql_prepare(
        transaction, "INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)");
    sql_bind_integer(insert, entry->id);
    sql_bind_integer(insert, entry->time_ms);
    sql_bind_text(insert, entry->author);
    sql_bind_text(insert, entry->action);
    sql_bind_text(insert, entry->project);
    sql_bind_text(insert, entry->former_project);
    sql_bind_text(insert, entry->before);
    sql_bind_text(insert, object->kind);
    sql_bind_text(insert,
                  slice_equal(object->kind, SLICE("tenant")) ? object->name : object->tenant);
    sql_bind_text(insert, object->name);
    sql_bind_text(insert, object->document);
    sql_send(insert);
}

struct transaction *objects_begin(struct store *store, enum store_access access)
{
    if (access == STORE_READ_ONLY)
        return sql_begin(store, access);
    /* A large import is checked, and its quotas are opened, within the turn. */
    struct transaction *transaction = sql_begin_turn(store, TURN_POLICY);
    sql_allow_pauses(transaction, MINUTE_MS);
    return transaction;
}

enum status objects_end(struct transaction *transaction, struct problem *problem)
{
    return sql_end(transaction, problem);
}

bool objects_failed(const struct transaction *transaction)
{
    return sql_failed(transaction);
}

struct trail_mark objects_mark(struct transaction *transaction)
{
    struct trail_mark mark = {0};
    struct statement *query =
        sql_prepare(transaction, "SELECT id, time_ms FROM audit ORDER BY id DESC LIMIT 1");
    while (sql_step(query)) {
        mark.id = sql_integer(query);
        mark.time_ms = sql_integer(query);
    }
    return mark;
}

enum status objects_read_mark(struct store *store, struct trail_mark *out, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    *out = objects_mark(transaction);
    return sql_end(transaction, problem);
}

bool objects_have_mark(struct transaction *transaction, struct trail_mark mark)
{
    struct statement *query =
        sql_prepare(transaction, "SELECT 1 FROM audit WHERE id = $1 AND time_ms = $2");
    sql_bind_integer(query, mark.id);
    sql_bind_integer(query, mark.time_ms);
    return mark.id == 0 || sql_step(query);
}

struct trail_mark objects_save(struct transaction *transaction,
                               bool (*next)(void *context, struct audit_entry *entry),
                               void *context)
{
    struct trail_mark mark = objects_mark(transaction);
    for (struct audit_entry entry; !sql_failed(transaction) && next(context, &entry);) {
        mark = (struct trail_mark){mark.id + 1, entry.time_ms};
        entry.id = mark.id;
        put_object(transaction, &entry.object);
        put_entry(transaction, &entry);
    }
    return mark;
}

static void read_object_row(struct statement *query, struct stored_object *object)
{
    object->kind = sql_text(query);
    object->tenant = sql_text(query);
    object->name = sql_text(query);
    object->document = sql_text(query);
}

static void visit_objects(struct statement *query,
                          bool (*visit)(void *context, const struct stored_object *object),
                          void *context)
{
    for (bool going = true; going && sql_step(query);) {
        struct stored_object object;
        read_object_row(query, &object);
        object.digests = sql_bytes(query);
        going = visit(context, &object);
    }
}

enum status objects_each(struct store *store,
                         bool (*visit)(void *context, const struct stored_object *object),
                         void *context, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(
        transaction, "SELECT kind, tenant, name, document, digests FROM objects ORDER BY 1, 2, 3");
    visit_objects(query, visit, context);
    return sql_end(transaction, problem);
}

/* Subqueries, since a planner might read every object for a join. */
#define OF_CHANGED \
    " FROM objects WHERE kind = changed.kind AND tenant = changed.tenant AND name = changed.name)"

void objects_each_changed(struct transaction *transaction, struct trail_mark after,
                          bool (*visit)(void *context, const struct stored_object *object),
                          void *context)
{
    struct statement *query = sql_prepare(
        transaction, "SELECT kind, tenant, name, (SELECT document" OF_CHANGED
                     ", (SELECT digests" OF_CHANGED " FROM (SELECT DISTINCT kind, name, CASE WHEN"
                     " kind = 'tenant' THEN '' ELSE tenant END AS tenant FROM audit WHERE id > $1)"
                     " AS changed");
    sql_bind_integer(query, after.id);
    visit_objects(query, visit, context);
}

/* One statement for each index, since a planner uses none for a condition that may be off. */
#define AUDIT_QUERY(tenant_and_project)                                                        \
    "SELECT id, time_ms, author, action, project, former_project, old_document, kind, tenant," \
    " name, document FROM audit WHERE " tenant_and_project " AND $3 IN ('', kind) AND"         \
    " $4 IN ('', name) AND $5 IN ('', author) AND time_ms >= $6 AND time_ms < $7 AND id < $8"  \
    " AND kind <> $9 ORDER BY id DESC LIMIT $10"

enum status audit_each(struct store *store, const struct audit_filter *filter,
                       void (*visit)(void *context, const struct audit_entry *entry), void *context,
                       struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(
        transaction, filter->tenant.length    ? AUDIT_QUERY("tenant = $1 AND $2 IN ('', project)")
                     : filter->project.length ? AUDIT_QUERY("$1 = '' AND project = $2")
                                              : AUDIT_QUERY("$1 = '' AND $2 = ''"));
    sql_bind_text(query, filter->tenant);
    sql_bind_text(query, filter->project);
    sql_bind_text(query, filter->kind);
    sql_bind_text(query, filter->name);
    sql_bind_text(query, filter->author);
    sql_bind_integer(query, filter->from_ms);
    sql_bind_integer(query, filter->to_ms);
    sql_bind_integer(query, filter->below_id);
    sql_bind_text(query, filter->hidden_kind);
    sql_bind_integer(query, filter->most);
    while (sql_step(query)) {
        struct audit_entry entry = {.id = sql_integer(query)};
        entry.time_ms = sql_integer(query);
        entry.author = sql_text(query);
        entry.action = sql_text(query);
        entry.project = sql_text(query);
        entry.former_project = sql_text(query);
        entry.before = sql_text(query);
        read_object_row(query, &entry.object);
        visit(context, &entry);
    }
    return sql_end(transaction, problem);
}

enum status objects_save_claims(struct store *store, const struct plan_claim *claims, size_t count,
                                struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    for (const struct plan_claim *claim = claims; claim < claims + count; claim++) {
        struct statement *put = sql_prepare(
            transaction, "INSERT INTO plan_claims VALUES ($1, $2) ON CONFLICT (tenant)"
                         " DO UPDATE SET issued_ms = $2 WHERE plan_claims.issued_ms < $2");
        sql_bind_bytes(put, id_bytes(&claim->tenant));
        sql_bind_integer(put, claim->issued_ms);
        sql_send(put);
    }
    return sql_end(transaction, problem);
}

enum status objects_read_claim(struct store *store, struct plan_claim *claim,
                               struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query =
        sql_prepare(transaction, "SELECT issued_ms FROM plan_claims WHERE tenant = $1");
    sql_bind_bytes(query, id_bytes(&claim->tenant));
    while (sql_step(query))
        claim->issued_ms = sql_integer(query);
    return sql_end(transaction, problem);
}
