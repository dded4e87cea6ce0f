/* answers.h: stored answers on disk. They have a file of their own, which belongs to one node and
 * can be lost without harm to the books.
 * Threads: any but the workers. */
#pragma once

#include "base/digest.h"
#include "store/store.h"

struct transaction;

/* What answers are purged by. In a purge, an empty one matches all. */
struct answer_labels {
    struct slice tenant;
    struct slice route;
    struct slice path; /* In a purge, a closing star matches whatever follows. */
};

struct answer_row {
    struct id id;
    struct id target;
    int shelf;
    int status;
    struct answer_labels labels;
    int64_t until_ms;
    struct slice content;
};

/* Makes the file if there is none. ERROR_INTERNAL, here and below, means that it is damaged. */
MUST_USE enum status answers_open(const char *path, struct store **out, struct problem *problem);

/* Visits the row, if there is one. It is valid during the visit. */
MUST_USE enum status answers_get(struct store *store, struct id id,
                                 void (*visit)(void *context, const struct answer_row *row),
                                 void *context, struct problem *problem);

/* Adds those that have a status to `count`. */
MUST_USE enum status answers_purge(struct store *store, int shelf, struct answer_labels labels,
                                   int64_t *count, struct problem *problem);

/* The rest make one transaction, between these two. */
struct transaction *answers_begin(struct store *store);
MUST_USE enum status answers_end(struct transaction *transaction, struct problem *problem);

void answers_put(struct transaction *transaction, const struct answer_row *row, int64_t now_ms);
void answers_touch(struct transaction *transaction, struct id id, int64_t now_ms);
void answers_drop(struct transaction *transaction, struct id target);

/* Deletes some of those whose time is up. */
void answers_expire(struct transaction *transaction, int64_t now_ms);

/* Until the shelf fits, deletes the longest unused answer of the tenant that takes the most room.
 */
void answers_trim(struct transaction *transaction, int shelf, int64_t most_bytes);
