/* idempotency.h: what the rest of the pipeline needs of Idempotency-Key. */
#pragma once

#include "proxy/passage.h"

/* To a provider all tenants are one account, and it would give one the answer of another. So it
 * gets a hash of the key and the tenant, which may be NULL. */
void idempotency_disguise_keys(struct arena *arena, const struct tenant *tenant,
                               struct headers *headers);
