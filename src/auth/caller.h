/* caller.h: who a request is from, by the key that it carries. */
#pragma once

#include "auth/identity.h"
#include "net/message.h"
#include "policy/resolve.h"

/* What follows "Bearer " in a header's value; empty if it is of another scheme. */
struct slice bearer_of(struct slice value);

/* The secret in this header, if it is one where a key may come; otherwise empty. */
struct slice caller_secret_in(const struct header *header);

/* Sets the tenant, key and user of `facts`, and `secret` to what identified them. A key that is
 * already there is kept. Whether it may be used for this call is for facts_check. */
MUST_USE enum status caller_identify(const struct policy *policy, const struct headers *headers,
                                     int64_t now_ms, struct facts *facts, struct slice *secret,
                                     struct problem *problem);

/* For a request in which caller_identify found no key: tries its first JWT, as identify_secret
 * does, and so may wait. With no JWT it leaves the problem as it is, and returns its status. */
MUST_USE enum status caller_identify_token(struct identifying *identifying,
                                           const struct policy *policy,
                                           const struct headers *headers, int64_t now_ms,
                                           struct facts *facts, struct slice *secret,
                                           struct problem *problem);

/* A user's name goes into the ledger and into headers. */
MUST_USE enum status caller_check_user(struct slice user, const char *field,
                                       struct problem *problem);
