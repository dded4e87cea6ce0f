#include "store/answers.h"

#include "store/rows.h"

/* What a row takes besides its text, with its indexes and the slack of its pages. */
enum { ROW_BYTES = 512 };

/* Contents lie apart, so that a purge reads none and a touch rewrites none. */
static const char schema[] =
    "CREATE TABLE IF NOT EXISTS answers ("
    "  id BLOB PRIMARY KEY, target BLOB, shelf BIGINT, status BIGINT, tenant TEXT, route TEXT,"
    "  path TEXT, until_ms BIGINT, used_ms BIGINT, size BIGINT);"
    "CREATE INDEX IF NOT EXISTS answers_by_target ON answers (target);"
    "CREATE INDEX IF NOT EXISTS answers_by_end ON answers (until_ms);"
    "CREATE INDEX IF NOT EXISTS answers_by_use ON answers (shelf, tenant, used_ms);"
    "CREATE TABLE IF NOT EXISTS contents (id BLOB PRIMARY KEY, content BLOB);"
    "CREATE TABLE IF NOT EXISTS shelves (shelf BIGINT PRIMARY KEY, size BIGINT);"
    "CREATE TABLE IF NOT EXISTS shares ("
    "  shelf BIGINT, tenant TEXT, size BIGINT, PRIMARY KEY (shelf, tenant)) CLUSTERED;"
    "CREATE INDEX IF NOT EXISTS shares_by_size ON shares (shelf, size);"
    "CREATE TRIGGER IF NOT EXISTS answer_added AFTER INSERT ON answers BEGIN"
    "  INSERT INTO shelves VALUES (new.shelf, new.size)"
    "    ON CONFLICT DO UPDATE SET size = size + new.size;"
    "  INSERT INTO shares VALUES (new.shelf, new.tenant, new.size)"
    "    ON CONFLICT DO UPDATE SET size = size + new.size;"
    "END;"
    "CREATE TRIGGER IF NOT EXISTS answer_deleted AFTER DELETE ON answers BEGIN"
    "  DELETE FROM contents WHERE id = old.id;"
    "  UPDATE shelves SET size = size - old.size WHERE shelf = old.shelf;"
    "  UPDATE shares SET size = size - old.size WHERE shelf = old.shelf AND tenant = old.tenant;"
    "  DELETE FROM shares WHERE shelf = old.shelf AND tenant = old.tenant AND size <= 0;"
    "END";

enum status answers_open(const char *path, struct store **out, struct problem *problem)
{
    return store_open_apart(path, schema, out, problem);
}

static void bind_labels(struct statement *statement, struct answer_labels labels)
{
    sql_bind_text(statement, labels.tenant);
    sql_bind_text(statement, labels.route);
    sql_bind_text(statement, labels.path);
}

enum status answers_get(struct store *store, struct id id,
                        void (*visit)(void *context, const struct answer_row *row), void *context,
                        struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_for_id(transaction, &id,
                                         "SELECT target, shelf, tenant, route, path, content"
                                         " FROM answers JOIN contents USING (id) WHERE id = $1");
    if (sql_step(query)) {
        struct answer_row row = {.id = id};
        struct slice target = sql_bytes(query);
        if (target.length == sizeof row.target)
            memcpy(&row.target, target.data, target.length);
        row.shelf = (int)sql_integer(query);
        row.labels.tenant = sql_text(query);
        row.labels.route = sql_text(query);
        row.labels.path = sql_text(query);
        row.content = sql_bytes(query);
        visit(context, &row);
    }
    return sql_end(transaction, problem);
}

enum status answers_purge(struct store *store, int shelf, struct answer_labels labels,
                          int64_t *count, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    struct statement *purge = sql_prepare(
        transaction,
        "DELETE FROM answers WHERE shelf = $1 AND $2 IN ('', tenant) AND $3 IN ('', route)"
        " AND $4 IN ('', path, substr(path, 1, length($4) - 1) || '*') RETURNING status");
    sql_bind_integer(purge, shelf);
    bind_labels(purge, labels);
    while (sql_step(purge))
        *count += sql_integer(purge) != 0;
    return sql_end(transaction, problem);
}

struct transaction *answers_begin(struct store *store)
{
    return sql_begin(store, STORE_READ_WRITE);
}

enum status answers_end(struct transaction *transaction, struct problem *problem)
{
    return sql_end(transaction, problem);
}

void answers_put(struct transaction *transaction, const struct answer_row *row, int64_t now_ms)
{
    sql_run(sql_for_id(transaction, &row->id, "DELETE FROM answers WHERE id = $1"));
    struct statement *put =
        sql_for_id(transaction, &row->id,
                   "INSERT INTO answers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)");
    sql_bind_bytes(put, id_bytes(&row->target));
    sql_bind_integer(put, row->shelf);
    sql_bind_integer(put, row->status);
    bind_labels(put, row->labels);
    sql_bind_integer(put, row->until_ms);
    sql_bind_integer(put, now_ms);
    sql_bind_integer(put, (int64_t)(ROW_BYTES + row->labels.path.length + row->content.length));
    sql_run(put);
    put = sql_for_id(transaction, &row->id, "INSERT OR REPLACE INTO contents VALUES ($1, $2)");
    sql_bind_bytes(put, row->content);
    sql_run(put);
}

void answers_touch(struct transaction *transaction, struct id id, int64_t now_ms)
{
    struct statement *touch =
        sql_for_id(transaction, &id, "UPDATE answers SET used_ms = $2 WHERE id = $1");
    sql_bind_integer(touch, now_ms);
    sql_run(touch);
}

void answers_drop(struct transaction *transaction, struct id target)
{
    sql_run(sql_for_id(transaction, &target, "DELETE FROM answers WHERE target = $1"));
}

void answers_expire(struct transaction *transaction, int64_t now_ms)
{
    struct statement *expire =
        sql_prepare(transaction, "DELETE FROM answers WHERE rowid IN"
                                 " (SELECT rowid FROM answers WHERE until_ms <= $1 LIMIT 5000)");
    sql_bind_integer(expire, now_ms);
    sql_run(expire);
}

void answers_trim(struct transaction *transaction, int shelf, int64_t most_bytes)
{
    struct statement *evict = NULL;
    do {
        evict =
            sql_prepare(transaction,
                        "DELETE FROM answers WHERE (SELECT size FROM shelves WHERE shelf = $1) > $2"
                        " AND rowid = (SELECT rowid FROM answers WHERE shelf = $1 AND tenant ="
                        "   (SELECT tenant FROM shares WHERE shelf = $1 ORDER BY size DESC LIMIT 1)"
                        "  ORDER BY used_ms LIMIT 1)");
        sql_bind_integer(evict, shelf);
        sql_bind_integer(evict, most_bytes);
    } while (sql_run(evict));
}
