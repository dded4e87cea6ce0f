/* tally.h: running counts for metrics, by route and since the process began. The only labels are
 * routes' names, which the file bounds, and fixed words.
 * Threads: each worker writes counts of its own; any thread may read. */
#pragma once

#include "meter/call.h"

struct tallies;

struct tallies *tallies_create(size_t worker_count);
void tallies_free(struct tallies *tallies);

/* Gives each route of an unpublished site its tally. A name keeps its counts over reloads. */
void tallies_attach(struct tallies *tallies, struct site *site);

void tally_refusal(struct tallies *tallies, const struct call *call);
void tally_outcome(struct tallies *tallies, const struct call *call, int64_t latency_us);

/* In Prometheus's text format. */
void tallies_write(struct tallies *tallies, struct buffer *out);
