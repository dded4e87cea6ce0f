/* objects.h: the admin API over projects, plans, tenants, keys and tokens. One set of handlers
 * serves every kind, which the row's `scope` names. Private to control. */
#pragma once

#include "control/api.h"

enum { IMPORT_MAX_BYTES = 256 * 1024 * 1024 };

api_handler api_object_list, api_object_get, api_object_put, api_object_patch, api_object_delete;
api_handler api_secret_create, api_key_rotate, api_key_revoke, api_audit, api_import;

/* Where the call's path points. A key's tenant must be within the `needed` reach. */
MUST_USE enum status object_place(const struct api_call *call, const struct policy *policy,
                                  enum reach needed, struct place *place, struct problem *problem);

/* The document, with the members that only answers have. */
json_t *object_to_json(const struct principal *principal, const struct policy *policy,
                       const struct owner *owner);

/* Puts the object, or with `patches` merges into it, as far as the principal may. What a confined
 * principal makes is in its project. */
MUST_USE enum status object_write(struct edit *edit, const struct principal *principal,
                                  struct place place, json_t *value, bool patches,
                                  struct problem *problem);

/* One call that writes the object, or the limit, at its path. */
struct writing {
    struct api_call *call;
    enum status (*change)(struct edit *edit, struct writing *writing, struct problem *problem);
    bool creates; /* It need not exist yet. */
    json_t *body;
    struct place place;
    const struct owner *old; /* NULL if there is none. */
    struct slice secret;     /* One that Stint made, to be shown this once. */
};

/* Reads the body, checks reach and preconditions, runs `change` under the write lock, and answers
 * with what it left. */
MUST_USE enum status writing_run(struct writing *writing, struct problem *problem);

/* For g_ptr_array_sort. */
int compare_owner_names(const void *left, const void *right);
