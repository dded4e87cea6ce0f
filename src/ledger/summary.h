/* summary.h: lists of what segments hold, oldest first, as GArrays of struct segment_summary. */
#pragma once

#include <glib.h>

#include "ledger/segment.h"

static inline GArray *summaries_new(void)
{
    return g_array_new(false, false, sizeof(struct segment_summary));
}

static inline struct segment_summary *summary_at(GArray *segments, size_t index)
{
    return &g_array_index(segments, struct segment_summary, index);
}

/* Fits books_each_segment. */
static inline void summaries_append(void *segments, const struct segment_summary *segment)
{
    g_array_append_vals(segments, segment, 1);
}

/* Extends the list to the record that ends `at`, and returns the summary of its segment. */
static inline struct segment_summary *summaries_reach(GArray *segments, struct position at)
{
    if (!segments->len || summary_at(segments, segments->len - 1)->number != at.segment)
        summaries_append(segments, &(struct segment_summary){.number = at.segment,
                                                             .first_sequence = at.sequence,
                                                             .earliest_ms = INT64_MAX,
                                                             .latest_ms = INT64_MIN});
    struct segment_summary *segment = summary_at(segments, segments->len - 1);
    segment->last_sequence = at.sequence;
    return segment;
}

static inline void summary_include(struct segment_summary *segment, int64_t time_ms)
{
    segment->earliest_ms = MIN(segment->earliest_ms, time_ms);
    segment->latest_ms = MAX(segment->latest_ms, time_ms);
}

/* The bounds for a reader of the segment's records. */
static inline struct position segment_start(const struct segment_summary *segment)
{
    return (struct position){segment->first_sequence - 1, segment->number, SEGMENT_HEADER_BYTES};
}

static inline struct position segment_end(const struct segment_summary *segment)
{
    return (struct position){segment->last_sequence, segment->number, SEGMENT_BYTES};
}
