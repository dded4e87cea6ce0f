/* segment.h: the files of the journal. Every write of them is made here.
 * Segments are numbered from 1, and have their whole size from the moment they have their name. */
#pragma once

#include "ledger/archive.h"

enum {
    SEGMENT_BYTES = 8 * 1024 * 1024,
    SEGMENT_HEADER_BYTES = 40,
    WARM_BYTES = 64 * 1024,
};

/* Opens a segment and checks its header. ERROR_NOT_FOUND if it is missing. */
MUST_USE enum status segment_open(const struct archive *archive, uint64_t number, int flags,
                                  int *descriptor, struct problem *problem);

/* A segment that is mapped for appending. */
struct segment {
    uint64_t number;
    int descriptor;
    char *bytes;
    size_t warm_offset; /* segment_warm has been called up to here. */
    struct segment *next;
};

MUST_USE enum status segment_create(const struct archive *archive, uint64_t number,
                                    struct segment **out, struct problem *problem);

/* Maps an existing segment, after restoring its size and zeroing all from `clear_offset` on. */
MUST_USE enum status segment_resume(const struct archive *archive, uint64_t number,
                                    size_t clear_offset, struct segment **out,
                                    struct problem *problem);
void segment_close(struct segment *segment);

/* Makes WARM_BYTES that are still unused cheap to append to. Nothing may write them meanwhile. */
void segment_warm(struct segment *segment, size_t offset);

/* Syncs a range and gives its memory back. `rewrite` is for a range whose sync may have failed
 * before: the kernel takes such pages for clean, and would report success without writing them.
 * False with errno set. */
MUST_USE bool segment_sync(struct segment *segment, size_t from, size_t to, bool rewrite);

bool bytes_are_zero(const char *bytes, size_t count);
