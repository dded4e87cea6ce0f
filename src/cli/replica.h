/* replica.h: a directory of copies, which gets its name only once all of it is on the disk.
 * Each copy has its original's mode and, when root makes it, its owner. No symbolic link within the
 * model is followed, since its owner could point one at a file that only root may read. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

#include "base/status.h"

struct replica {
    char *destination;
    char *draft;     /* Where it is being made. */
    GPtrArray *made; /* The paths in the draft, and the draft itself, oldest first. */
    char *source;    /* The model's path, with no link in it. */
    struct stat model;
    int64_t bytes;
};

/* `destination` must not exist. `model` is the directory whose owner alone may enter it. Whether or
 * not this succeeds, replica_clear follows. */
MUST_USE enum status replica_begin(struct replica *replica, const char *destination,
                                   const char *model, struct problem *problem);

/* In each of these, `name` is the path within the model and the replica. A copy that would leave
 * its disk nearly full is refused. */
MUST_USE enum status replica_add_directory(struct replica *replica, const char *name,
                                           struct problem *problem);

/* Past the first `length` bytes, the copy is a hole. */
MUST_USE enum status replica_add_file(struct replica *replica, const char *name, int64_t length,
                                      struct problem *problem);
MUST_USE enum status replica_add_database(struct replica *replica, const char *name,
                                          struct problem *problem);

/* A file that the user has named, which may lie anywhere and be a link. */
MUST_USE enum status replica_add_named(struct replica *replica, const char *from, const char *name,
                                       struct problem *problem);

MUST_USE enum status replica_finish(struct replica *replica, struct problem *problem);

/* Deletes what was made, unless it was finished. */
void replica_clear(struct replica *replica);
