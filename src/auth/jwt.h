/* jwt.h: reads and checks one JSON Web Token. No I/O; time is an argument. Threads: any. */
#pragma once

#include "base/json.h"
#include "policy/issuer.h"

/* A token that has been read, and of which nothing is to be believed yet. */
struct jwt {
    struct slice text;
    json_t *header;
    json_t *payload;
    const struct issuer *issuer;
};

/* What a checked token says. It owns its text, and is an atomic GLib box. */
struct jwt_claims {
    int64_t issued_ms; /* 0 if it does not say. */
    int64_t valid_from_ms;
    int64_t valid_until_ms;
    struct id tenant_id;
    struct slice tenant;
    struct slice plan;
    struct slice user;
    char text[];
};

/* Three parts, of which the first is a JSON object. */
bool jwt_is_shaped(struct slice text);

/* jwt_clear follows, whatever the result. */
MUST_USE enum status jwt_read(struct slice text, struct issuers issuers, struct jwt *out,
                              struct problem *problem);
void jwt_clear(struct jwt *jwt);

/* ERROR_NOT_FOUND if the token may be signed with a key that is not among these. */
MUST_USE enum status jwt_check_signature(const struct jwt *jwt, struct signing_keys keys,
                                         struct problem *problem);

/* Checks the audience, and that the claims are there and make sense. NULL if not. */
struct jwt_claims *jwt_claims_of(const struct jwt *jwt, struct problem *problem);

void jwt_claims_release(struct jwt_claims *claims);

MUST_USE enum status jwt_check_time(const struct jwt_claims *claims, int64_t now_ms,
                                    struct problem *problem);
