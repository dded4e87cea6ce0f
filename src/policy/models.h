/* models.h: what a policy says about language models: their prices, who may call which, and how
 * large one request may be. Everything here borrows from the policy. */
#pragma once

#include "llm/model.h"
#include "policy/resolve.h"

#define INPUT_CAP_AUTO INT64_C(-1)

/* Zero is no cap. */
struct input_cap {
    int64_t characters;
    int64_t tokens; /* Or INPUT_CAP_AUTO, for what the model's context window leaves. */
    bool truncates;
};

/* One owner's. A call must keep to those of all its owners. An empty list restricts nothing. */
struct model_terms {
    struct texts allowed;
    struct texts denied;
    struct input_cap max_input;
    bool allows_unpriced;
};

enum { CALL_TERMS_MAX = 2 * (ANCESTORS_MAX + 2) + 4 };

struct call_terms {
    const struct model_terms *items[CALL_TERMS_MAX];
    size_t count;
};

void call_terms_find(const struct policy *policy, const struct facts *facts,
                     struct call_terms *out);
bool call_terms_allow(const struct call_terms *terms, struct slice model);

/* Patterns ignore case and may have stars. One that names a model covers its dated snapshots. */
bool models_include(struct texts patterns, struct slice model);

/* For what restricts: also covers the model under any vendor's prefix, as in "openai/gpt-4o". */
bool models_cover(struct texts patterns, struct slice model);

/* The target of the closest pattern: an exact name, else the first that matches. May be empty. */
struct slice model_map_find(struct model_map map, struct slice model);

/* `upstream` may be NULL. */
struct model policy_model(const struct policy *policy, const struct upstream *upstream,
                          struct slice name);

bool binding_needs_price(const struct policy *policy, const struct binding *binding,
                         const struct facts *facts);

/* The first dollar limit that would have to price this call; NULL if there is none. */
const struct limit *budget_needing_price(const struct policy *policy, const struct facts *facts);

/* Says so, and names the fix. Returns ERROR_UNPRICED. */
enum status problem_unpriced(struct problem *problem, struct slice model,
                             const struct limit *budget);

/* Refuses an owner whose dollar limit covers a model that is listed by name and has no price. */
MUST_USE enum status models_check_prices(const struct policy *policy, const struct owner *owner,
                                         struct problem *problem);
