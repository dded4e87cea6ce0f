/* migrations.h: the schema, as scripts that each run once. Its version is how many have run. */
#pragma once

#include "store/sql.h"

/* Each is defined beside the transactions that use its tables. */
extern const char accounts_schema[];
extern const char alerts_schema[];
extern const char books_schema[];
extern const char bundles_schema[];
extern const char deliveries_schema[];
extern const char nodes_schema[];
extern const char notes_schema[];
extern const char objects_schema[];
extern const char parcels_schema[];
extern const char queued_schema[];
extern const char shared_books_schema[];
extern const char sessions_schema[];
extern const char shared_schema[];
extern const char standings_schema[];

/* A query must spell out the expression of an index that it is to use. */
#define ROLLUP_HASH                                                                            \
    "hashtextextended(project || '/' || key_name || '/' || user_name || '/' || plan || '/' ||" \
    " route || '/' || upstream || '/' || model, node)"

/* Fails the transaction with ERROR_CONFLICT if the store is newer than this program, or is older
 * and may only be read. Returns its version. */
size_t migrations_check(struct transaction *transaction, enum store_access access);

/* The check for a writer, which says whether migrations_apply has work. */
bool migrations_are_due(struct transaction *transaction);

/* Writes nothing if the store is up to date. */
void migrations_apply(struct transaction *transaction);
