/* alerts.h: the alerts that were raised, and the marks that keep each from being raised again. */
#pragma once

#include "base/digest.h"
#include "store/deliveries.h"

struct stored_alert {
    struct slice id;
    int64_t time_ms;
    struct slice type;
    struct slice tenant; /* May be empty, like the project. */
    struct slice project;
    struct slice body; /* JSON. */
};

struct alert_mark {
    struct id id;
    int64_t from_ms;  /* An earlier mark of this id counts if it lasts beyond this time. */
    int64_t until_ms; /* How long this one lasts. */
};

/* These calls make up one transaction, and only its end needs checking. */
struct transaction *marks_begin(struct store *store, enum store_access access);
MUST_USE enum status marks_end(struct transaction *transaction, struct problem *problem);
bool marks_has(struct transaction *transaction, const struct alert_mark *mark);
void marks_remove(struct transaction *transaction, struct id mark);

/* False if the mark is there already, and then nothing has changed. */
bool marks_add(struct transaction *transaction, const struct alert_mark *mark,
               const struct stored_alert *alert);

/* Empty text matches anything. */
struct alert_filter {
    struct slice tenant;
    struct slice project;
    struct slice type;
    int64_t below; /* The place of the last alert of the previous page; else INT64_MAX. */
    int64_t most;
};

/* The latest first. An alert is valid during its visit. */
MUST_USE enum status alerts_each(struct store *store, const struct alert_filter *filter,
                                 void (*visit)(void *context, int64_t place, struct slice body),
                                 void *context, struct problem *problem);

/* Forgets alerts after 90 days or beyond a million, and marks a day after their end. */
MUST_USE enum status alerts_prune(struct store *store, int64_t now_ms, struct problem *problem);

/* Messages to Stripe that are not delivered, and have failed. */
struct arrears {
    int64_t queued_by_ms;   /* Only those that were queued by this time count, */
    int64_t tried_after_ms; /* and only if they were tried after this one. */
    int64_t count;
    int64_t since_ms;
    char reason[sizeof(((struct problem *)0)->message)]; /* That of one of them. */
};
MUST_USE enum status alerts_find_arrears(struct store *store, struct arrears *arrears,
                                         struct problem *problem);
