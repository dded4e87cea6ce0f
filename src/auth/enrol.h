/* enrol.h: the tenants that JWTs name: made when first seen, and kept on the plan that the newest
 * token names. Threads: any. */
#pragma once

#include "auth/jwt.h"
#include "registry/registry.h"

struct enrolments;

struct enrolments *enrolments_create(struct registry *registry);
void enrolments_free(struct enrolments *enrolments);

/* For a token that has just been checked. */
void enrolments_note(struct enrolments *enrolments, const struct policy *policy,
                     const struct issuer *issuer, const struct jwt_claims *claims);

/* Finds the token's tenant, or refuses. With `is_due` set, enrol must run first. */
MUST_USE enum status enrolment_check(struct enrolments *enrolments, const struct policy *policy,
                                     const struct issuer *issuer, const struct jwt_claims *claims,
                                     const struct tenant **tenant, bool *is_due,
                                     struct problem *problem);

/* Blocks. Does nothing if it is no longer due, or no issuer has that id any more. */
MUST_USE enum status enrol(struct enrolments *enrolments, struct id issuer,
                           const struct jwt_claims *claims, struct problem *problem);
