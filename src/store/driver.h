/* driver.h: what a database supplies besides the statements of sql.h. */
#pragma once

#include <glib.h>

#include "store/sql.h"

/* The part of a driver's connection that store.c uses. */
struct transaction {
    struct store *store;
    enum store_access access;
    struct problem problem; /* The first failure. */
};

/* A connection with no transaction begun. It is returned even if it failed, with its problem. */
struct transaction *driver_connect(const char *path, enum store_access access);
void driver_disconnect(struct transaction *transaction);

void driver_begin(struct transaction *transaction);

/* Commits, or rolls back if it has failed. */
void driver_end(struct transaction *transaction);

bool driver_has_table(struct transaction *transaction, const char *name);
