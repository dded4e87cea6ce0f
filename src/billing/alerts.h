/* alerts.h: one thread that turns what the meter sees, and what it finds by itself, into alerts.
 * Threads: any, except for creating, starting and freeing. Nothing here blocks but those. */
#pragma once

#include "billing/survey.h"
#include "ledger/ledger.h"
#include "policy/source.h"

/* All of these outlive the alerts. */
struct alert_parts {
    struct store *store;
    struct ledger *ledger;
    struct source *source;
    struct outbox *outbox;
    counter_look *look;
    int64_t (*now_ms)(void *meter);
    void *meter;
};

struct alerts;

/* Adds the channels' kinds to the outbox, which has not started yet. */
struct alerts *alerts_create(struct alert_parts parts);

/* Once the first policy is in force. */
void alerts_start(struct alerts *alerts);

/* First saves what it has been handed. */
void alerts_free(struct alerts *alerts);

/* Its context is the alerts. What finds no room in the queue is found again by a survey. */
sighting_function alerts_notice;

/* After each policy is published. */
void alerts_notice_policy(struct alerts *alerts);

/* Takes the alert. For what is rare: the queue holds a thousand, and drops the rest. */
void alerts_announce(struct alerts *alerts, struct alert *alert);

void alerts_write_metrics(struct alerts *alerts, struct buffer *out);
