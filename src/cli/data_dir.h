/* data_dir.h: the lock that gives a data directory to one process, and the admin token in it. */
#pragma once

#include "base/status.h"

/* Makes the directory if need be. The lock lasts until `*lock` is closed or the process dies. */
MUST_USE enum status data_dir_lock(const char *data_dir, int *lock, struct problem *problem);

/* Tells commands where the lock's holder can be reached, and with TLS, by which public keys. */
void data_dir_announce(int lock, const char *control_address, struct slice pins);

/* That address, or NULL if nobody is serving; and the keys, or NULL. Both are for g_free. */
char *data_dir_control_address(const char *data_dir, char **pins);

/* The token in admin.token, for g_free. With `make`, a missing one is made. */
MUST_USE enum status data_dir_token(const char *data_dir, bool make, char **token,
                                    struct problem *problem);
