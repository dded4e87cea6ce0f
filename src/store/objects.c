#include "store/objects.h"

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
    sql_run(statement);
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
    sql_run(insert);
}

enum status objects_save(struct store *store,
                         bool (*next)(void *context, struct audit_entry *entry), void *context,
                         struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    struct statement *latest = sql_prepare(transaction, "SELECT max(id) FROM audit");
    int64_t id = 0;
    while (sql_step(latest))
        id = sql_integer(latest);
    for (struct audit_entry entry; !sql_failed(transaction) && next(context, &entry);) {
        entry.id = ++id;
        put_object(transaction, &entry.object);
        put_entry(transaction, &entry);
    }
    return sql_end(transaction, problem);
}

static void read_object_row(struct statement *query, struct stored_object *object)
{
    object->kind = sql_text(query);
    object->tenant = sql_text(query);
    object->name = sql_text(query);
    object->document = sql_text(query);
}

enum status objects_each(struct store *store,
                         bool (*visit)(void *context, const struct stored_object *object),
                         void *context, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(
        transaction, "SELECT kind, tenant, name, document, digests FROM objects ORDER BY 1, 2, 3");
    for (bool going = true; going && sql_step(query);) {
        struct stored_object object;
        read_object_row(query, &object);
        object.digests = sql_bytes(query);
        going = visit(context, &object);
    }
    return sql_end(transaction, problem);
}

/* One statement for each index, since a planner uses none for a condition that may be off. */
#define AUDIT_QUERY(tenant_and_project)                                                        \
    "SELECT id, time_ms, author, action, project, former_project, old_document, kind, tenant," \
    " name, document FROM audit WHERE " tenant_and_project " AND $3 IN ('', kind) AND"         \
    " $4 IN ('', name) AND $5 IN ('', author) AND time_ms >= $6 AND time_ms < $7 AND id < $8"  \
    " ORDER BY id DESC LIMIT $9"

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
        sql_run(put);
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
