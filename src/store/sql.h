/* sql.h: what the files of src/store write their transactions with. Nothing outside it includes
 * this.
 *
 * SQL is the part that SQLite and PostgreSQL share: parameters are $1, $2...; columns are BIGINT,
 * TEXT or BYTEA; and CLUSTERED may follow a CREATE TABLE whose rows should lie in the order of
 * its primary key. Text may be any bytes, but an entry of an index must stay under 800 of them.
 *
 * The first failure sticks to the transaction. Later calls do nothing, queries have no more rows,
 * and sql_end rolls back and reports it, so only sql_end needs checking.
 * Threads: a transaction and its statements stay on one thread. */
#pragma once

#include "store/store.h"

struct transaction;
struct statement;

/* Writers take turns, across all nodes. A reader sees the store as it was at its first query. */
struct transaction *sql_begin(struct store *store, enum store_access access);

/* A node's id is the turn for its own rows. */
enum { NO_TURN, TURN_COMMON /* That of sql_begin. */, TURN_POLICY, TURN_PURGES };

/* A writer that in a shared store waits only for those with the same turn, and with NO_TURN for
 * none. Each of its statements sees what the others have committed by then. */
struct transaction *sql_begin_turn(struct store *store, uint64_t turn);

/* Commits, durably, or rolls back. After ERROR_UNAVAILABLE a shared store may have committed all
 * the same, if it went away at that very moment and could not be asked. */
MUST_USE enum status sql_end(struct transaction *transaction, struct problem *problem);

/* Fails the transaction for a reason of the caller's, unless it has failed already. */
PRINTF_LIKE(3)
void sql_fail(struct transaction *transaction, enum status status, const char *format, ...);
bool sql_failed(const struct transaction *transaction);

bool sql_is_shared(const struct transaction *transaction);

/* A shared store gives up on a statement after 5 s of silence, and on a writer that pauses for 10
 * s between statements. These change that for the rest of the transaction. */
void sql_allow_silence(struct transaction *transaction, int64_t wait_ms);
void sql_allow_pauses(struct transaction *transaction, int64_t wait_ms);

/* By the database's clock, which is the same for all nodes. */
int64_t sql_now_ms(struct transaction *transaction);

/* In a script: all that follows is for a shared store alone. */
#define ONLY_SHARED " /* shared */ "

/* Statements with no parameters or results, separated by semicolons. */
void sql_script(struct transaction *transaction, const char *script);

/* `text` is static: the statement is compiled once for a connection and found again by that
 * address. Preparing it again ends its previous use. */
struct statement *sql_prepare(struct transaction *transaction, const char *text);

/* Each sets the next parameter. Bytes are borrowed until the last step; empty is not NULL. */
void sql_bind_integer(struct statement *statement, int64_t value);
void sql_bind_text(struct statement *statement, struct slice text);
void sql_bind_bytes(struct statement *statement, struct slice bytes);

/* Moves to the next row; false if there is none. */
bool sql_step(struct statement *statement);

/* Runs a statement that has no results, and returns how many rows it changed. */
int64_t sql_run(struct statement *statement);

/* The same without waiting, which spares a round trip. A failure shows at a later call. */
void sql_send(struct statement *statement);

/* Says that this query, with these parameters, is about to be prepared again and stepped through,
 * so that many can share a round trip. They must follow in the order in which they were foreseen,
 * and their rows may be from this moment. */
void sql_foresee(struct statement *statement);

/* Each reads the row's next column. Bytes are valid until the next step. NULL is 0 or empty. */
int64_t sql_integer(struct statement *statement);
struct slice sql_text(struct statement *statement);
struct slice sql_bytes(struct statement *statement);

/* A run of integer columns that is marked so in a query is read with one call, which in a file
 * costs far less than a call for each. */
#define INTEGERS_BEGIN "/*(*/"
#define INTEGERS_END "/*)*/"
void sql_integers(struct statement *statement, int64_t *out, size_t count);
