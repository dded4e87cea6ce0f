#include "store/bundles.h"

#include <glib.h>

#include "store/migrations.h"
#include "store/rows.h"

enum { BUNDLE_BYTES = 64 * 1024 };

const char bundles_schema[] =
    "CREATE TABLE bundles (node BIGINT, number BIGINT, until_ms BIGINT NOT NULL,"
    "  sums BYTEA NOT NULL, PRIMARY KEY (node, number));"
    "CREATE INDEX bundles_by_end ON bundles (node, until_ms);" ONLY_SHARED
    "ALTER TABLE bundles ALTER sums SET STORAGE EXTERNAL";

void sum_pack(struct buffer *out, const struct counter_sum *sum)
{
    enum { NUMBERS = 7 };
    char *start = buffer_reserve(out, (size_t)NUMBERS * VARINT_MAX);
    char *end = put_word(put_word(start, sum->counter.high), sum->counter.low);
    end = put_unsigned(put_signed(end, sum->until_ms), sum->table);
    end = put_signed(put_signed(end, sum->kind), sum->amount);
    end = put_unsigned(end, sum->first_sequence);
    out->length += (size_t)(end - start);
}

struct counter_sum sum_unpack(struct input *input)
{
    struct counter_sum sum;
    sum.counter.high = get_word(input);
    sum.counter.low = get_word(input);
    sum.until_ms = get_signed(input);
    sum.table = get_unsigned(input);
    sum.kind = (int)get_signed(input);
    sum.amount = get_signed(input);
    sum.first_sequence = get_unsigned(input);
    return sum;
}

void books_add_to_bundle(struct books *books, struct bundle *bundle, const struct counter_sum *sum)
{
    bundle->until_ms = bundle->sums.length ? MAX(bundle->until_ms, sum->until_ms) : sum->until_ms;
    sum_pack(&bundle->sums, sum);
    if (bundle->sums.length >= BUNDLE_BYTES)
        books_end_bundle(books, bundle);
}

void books_end_bundle(struct books *books, struct bundle *bundle)
{
    if (bundle->sums.length == 0)
        return;
    struct statement *put = sql_for_node(
        books->transaction, books->node,
        "INSERT INTO bundles VALUES ($1,"
        " coalesce((SELECT max(number) FROM bundles WHERE node = $1), 0) + 1, $2, $3)");
    sql_bind_integer(put, bundle->until_ms);
    sql_bind_bytes(put, buffer_slice(&bundle->sums));
    sql_send(put);
    buffer_free(&bundle->sums);
}

void books_prune_bundles(struct books *books, int64_t ended_by_ms)
{
    struct statement *prune = sql_for_node(
        books->transaction, books->node, "DELETE FROM bundles WHERE node = $1 AND until_ms <= $2");
    sql_bind_integer(prune, ended_by_ms);
    sql_send(prune);
}

void books_each_bundled(struct books *books, int64_t ending_after_ms, counter_visitor *visit,
                        void *context)
{
    struct statement *query =
        sql_for_node(books->transaction, books->node,
                     "SELECT sums FROM bundles WHERE node = $1 ORDER BY number");
    while (sql_step(query)) {
        for (struct input input = input_of(sql_bytes(query)); input.left;) {
            struct counter_sum sum = sum_unpack(&input);
            if (input.broken)
                sql_fail(books->transaction, ERROR_INTERNAL,
                         "a row of the table bundles is damaged");
            else if (sum.until_ms > ending_after_ms)
                visit(context, &sum);
        }
    }
}
