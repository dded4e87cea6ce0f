#include "auth/caller.h"

#include "auth/jwt.h"
#include "policy/reader.h"

/* Each costs a digest, and real clients send one or two. */
enum { SECRETS_TRIED = 4 };

struct slice bearer_of(struct slice value)
{
    const struct slice scheme = SLICE("Bearer ");
    return slice_starts_folded(value, scheme) ? slice_trim(slice_skip(value, scheme.length))
                                              : (struct slice){0};
}

struct slice caller_secret_in(const struct header *header)
{
    if (slice_equal_folded(header->name, SLICE("Authorization")))
        return bearer_of(header->value);
    /* The last two are where Azure's and Google's SDKs put it. */
    return slice_equal_folded(header->name, SLICE("X-API-Key")) ||
                   slice_equal_folded(header->name, SLICE("API-Key")) ||
                   slice_equal_folded(header->name, SLICE("X-Goog-API-Key"))
               ? header->value
               : (struct slice){0};
}

enum status caller_check_user(struct slice user, const char *field, struct problem *problem)
{
    struct reader reader = {.problem = problem};
    reader_enter(&reader, field);
    return check_name(&reader, user)
               ? OK
               : problem_at(problem, ERROR_INVALID, field, "%s: %s", field, problem->message);
}

enum status caller_identify(const struct policy *policy, const struct headers *headers,
                            int64_t now_ms, struct facts *facts, struct slice *secret,
                            struct problem *problem)
{
    /* One of the two headers may be meant for the upstream, so each gets its turn. */
    size_t tried = 0;
    for (size_t index = 0; index < headers->count && !facts->key && tried < SECRETS_TRIED;
         index++) {
        struct slice candidate = caller_secret_in(&headers->items[index]);
        if (candidate.length == 0)
            continue;
        tried++;
        facts->key = policy_key_of(policy, candidate, now_ms);
        if (facts->key)
            *secret = candidate;
    }
    if (!facts->key)
        return problem_set(
            problem, ERROR_INVALID_KEY,
            tried ? "this key is not known"
                  : "send a key as \"Authorization: Bearer KEY\" or \"X-API-Key: KEY\"");
    facts->tenant = policy_tenant(policy, facts->key->tenant);

    const struct slice *user = headers_find(headers, SLICE("Stint-User"));
    if (!user || user->length == 0)
        return OK;
    if (caller_check_user(*user, "Stint-User", problem) != OK)
        return problem->status;
    facts->user = *user;
    return OK;
}

enum status caller_identify_token(struct identifying *identifying, const struct policy *policy,
                                  const struct headers *headers, int64_t now_ms,
                                  struct facts *facts, struct slice *secret,
                                  struct problem *problem)
{
    for (size_t index = 0; policy->site->issuers.count && index < headers->count; index++) {
        struct slice candidate = caller_secret_in(&headers->items[index]);
        if (!jwt_is_shaped(candidate))
            continue;
        *secret = candidate;
        return identify_secret(identifying, policy, candidate, now_ms, facts, problem);
    }
    return problem->status;
}
