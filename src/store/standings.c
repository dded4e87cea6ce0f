#include "store/standings.h"

#include <glib.h>

#include "store/migrations.h"
#include "store/rows.h"

const char standings_schema[] =
    "CREATE TABLE standings ("
    "  subject BIGINT, length_ms BIGINT, start_ms BIGINT, node BIGINT, height BIGINT,"
    "  sheet BYTEA NOT NULL, PRIMARY KEY (subject, length_ms, start_ms, node, height));"

    "CREATE TABLE unpooled_nodes (node BIGINT PRIMARY KEY);"
    "INSERT INTO unpooled_nodes SELECT node FROM nodes";

#define IN_STACK "subject = $1 AND length_ms = $2 AND start_ms = $3 AND node = $4"
#define HEIGHT "(SELECT count(*) FROM standings WHERE " IN_STACK ")"

static struct statement *prepare_for_stack(struct books *books, const char *text,
                                           const struct stack *stack)
{
    struct statement *statement = sql_prepare(books->transaction, text);
    sql_bind_integer(statement, stack->subject);
    sql_bind_integer(statement, stack->length_ms);
    sql_bind_integer(statement, stack->start_ms);
    return statement;
}

static bool visit_sheets(struct statement *query, sheet_visitor *visit, void *context)
{
    bool found = false;
    for (; sql_step(query); found = true)
        visit(context, sql_bytes(query));
    return found;
}

bool books_pop_sheet(struct books *books, const struct stack *stack, size_t most_bytes,
                     sheet_visitor *visit, void *context)
{
    struct statement *pop =
        prepare_for_stack(books,
                          "DELETE FROM standings WHERE " IN_STACK " AND height + 1 = " HEIGHT
                          " AND length(sheet) <= $5 RETURNING sheet",
                          stack);
    sql_bind_integer(pop, (int64_t)books->node);
    sql_bind_integer(pop, (int64_t)MIN(most_bytes, INT32_MAX));
    return visit_sheets(pop, visit, context);
}

void books_push_sheet(struct books *books, const struct stack *stack, struct slice sheet)
{
    struct statement *push = prepare_for_stack(
        books, "INSERT INTO standings VALUES ($1, $2, $3, $4, " HEIGHT ", $5)", stack);
    sql_bind_integer(push, (int64_t)books->node);
    sql_bind_bytes(push, sheet);
    sql_send(push);
}

void books_each_sheet(struct books *books, const struct stack *first, int64_t to_ms,
                      sheet_visitor *visit, void *context)
{
    struct statement *query =
        prepare_for_stack(books,
                          "SELECT sheet FROM standings WHERE subject = $1 AND length_ms = $2"
                          " AND start_ms >= $3 AND start_ms < $4",
                          first);
    sql_bind_integer(query, to_ms);
    visit_sheets(query, visit, context);
}

bool books_all_pooled(struct books *books)
{
    return !sql_step(sql_prepare(books->transaction, "SELECT 1 FROM unpooled_nodes"));
}

bool books_node_pooled(struct books *books)
{
    return !sql_step(sql_for_node(books->transaction, books->node,
                                  "SELECT 1 FROM unpooled_nodes WHERE node = $1"));
}

void books_restart_pooling(struct books *books)
{
    struct statement *clear = sql_for_node(books->transaction, books->node,
                                           "DELETE FROM rollups WHERE node = $1 AND level >= $2");
    sql_bind_integer(clear, LEVEL_POOLED);
    sql_run(clear);
    sql_run(sql_for_node(books->transaction, books->node, "DELETE FROM standings WHERE node = $1"));
    sql_run(sql_for_node(books->transaction, books->node,
                         "DELETE FROM unpooled_nodes WHERE node = $1"));
}
