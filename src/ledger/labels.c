#include "ledger/labels.h"

struct facts facts_of_labels(const struct policy *policy, const struct slice *labels)
{
    struct facts facts = {
        .tenant = policy_tenant_named(policy, labels[LABEL_TENANT]),
        .route = site_route(policy->site, labels[LABEL_ROUTE]),
        .upstream = site_upstream(policy->site, labels[LABEL_UPSTREAM]),
        .user = labels[LABEL_USER],
        .model = labels[LABEL_MODEL],
    };
    if (facts.tenant && labels[LABEL_KEY].length)
        facts.key = (const struct key *)policy_owner(
            policy, SCOPE_KEY, key_id(facts.tenant->owner.id, labels[LABEL_KEY]));
    return facts;
}
