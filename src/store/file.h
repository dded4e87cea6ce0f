/* file.h: the SQLite files of a data directory as wholes, whatever their format. Neither call
 * changes the file, and another process may be writing it. Both block. */
#pragma once

#include "store/store.h"

#define ANSWERS_FILE "answers.db"

/* ERROR_CONFLICT if the store or the stored answers are from a newer Stint. A file that is missing
 * or damaged passes: that is for whoever opens it to tell. */
MUST_USE enum status store_files_check(const char *data_dir, struct problem *problem);

/* Fills the empty file `to` with the database as it was at one moment. Syncs nothing.
 * No part of `from` may be a symbolic link. */
MUST_USE enum status store_file_copy(const char *from, const char *to, struct problem *problem);
