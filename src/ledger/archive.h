/* archive.h: the journal's directory: which segments it has, whose they are, and their deletion. */
#pragma once

#include "store/books.h"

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

/* Says what errno says of a file of the journal. ERROR_NOT_FOUND if it is missing. */
enum status archive_fail(struct problem *problem, const char *action, const char *path);
