/* segment.h: the files of the journal. Every write and sync of them is made here.
 * Segments are numbered from 1, and have their whole size from the moment they have their name. */
#pragma once

#include "store/books.h"

enum {
    SEGMENT_BYTES = 8 * 1024 * 1024,
    SEGMENT_HEADER_BYTES = 40,
    WARM_BYTES = 64 * 1024,
};

/* A node's journal directory, and the segments that were in it when it was listed. */
struct archive {
    char *path;
    uint64_t node;
    uint64_t lowest;
    uint64_t highest;
};

/* For writing, it is made with its first segment and the node's id if it is new. */
MUST_USE enum status archive_open(const char *data_dir, enum store_access access,
                                  struct archive *out, struct problem *problem);
void archive_close(struct archive *archive);

/* Keeps archive_delete, in any process, from deleting until the descriptor is closed. */
MUST_USE enum status archive_pin(struct archive *archive, int *descriptor, struct problem *problem);

/* False if the archive is pinned, or the file could not be deleted. */
bool archive_delete(const struct archive *archive, uint64_t number);

/* Lets the kernel have back the memory that caches a synced segment. */
void archive_uncache(const struct archive *archive, uint64_t number);

/* Syncs the segments from `first` to `last`. */
MUST_USE enum status archive_sync(const struct archive *archive, uint64_t first, uint64_t last,
                                  struct problem *problem);

/* For g_free. */
char *segment_path(const struct archive *archive, uint64_t number);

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
