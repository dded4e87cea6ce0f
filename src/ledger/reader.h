/* reader.h: reads the journal in order, checking each record's checksum and sequence.
 * Threads: one at a time for a reader; any number of readers, in any process. */
#pragma once

#include "ledger/record.h"
#include "ledger/segment.h"

#define JOURNAL_START ((struct position){.segment = 1, .offset = SEGMENT_HEADER_BYTES})

/* For a reader that goes on for as long as it finds records. */
#define JOURNAL_UNBOUNDED ((struct position){.sequence = UINT64_MAX, .segment = UINT64_MAX})

struct reader {
    struct position at; /* After the record that was read last. The owner may move it. */
    struct frame frame; /* That record, valid until the next call. */
    /* Its status is not OK once reading has failed, and then nothing more is read until the owner
     * clears it. Damage is ERROR_UNPROCESSABLE, and a missing segment ERROR_NOT_FOUND. */
    struct problem problem;

    const struct archive *archive;
    uint64_t open_segment;
    int descriptor;
    char *window;
    size_t window_offset;
    size_t window_length;
    struct decoded decoded;
};

/* The archive must outlive it. */
struct reader *reader_new(const struct archive *archive, struct position at);
void reader_free(struct reader *reader);

/* Frees the reader, and returns its status. */
MUST_USE enum status reader_finish(struct reader *reader, struct problem *problem);

/* False at `end`, or on a failure. Records up to `end` must exist, unless it is JOURNAL_UNBOUNDED.
 */
bool reader_next(struct reader *reader, struct position end);

/* The event in the record that was read last; NULL, and a failure, if it cannot be understood. */
const struct decoded *reader_decode(struct reader *reader);

/* The same, into memory that outlives the next read. */
MUST_USE bool reader_decode_copy(struct reader *reader, struct buffer *body, struct decoded *out);

/* After damage: clears the failure, and moves to the segment's next intact record or to `end`. */
void reader_skip_damage(struct reader *reader, struct position end);

struct tail {
    bool torn;       /* Something other than zeros follows the last record. */
    uint64_t strays; /* Whole records among it, which were never known to be on disk. */
};

/* Looks at all that follows an unbounded reader's last record. It fails the reader if a later
 * record says that the missing one had been synced: that is damage, and no crash could cause it. */
struct tail reader_inspect_tail(struct reader *reader);
