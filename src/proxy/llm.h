/* llm.h: what the pipeline's steps for LLM calls share. They read the request (llm_route.c), size
 * its hold (llm_size.c, llm_hold.c) and read its usage from the answer (llm_relay.c).
 * Ownership: all of it lives in the passage's arena, and its filters free what is on the heap. */
#pragma once

#include "llm/count.h"
#include "llm/estimate.h"
#include "llm/price.h"
#include "proxy/relay.h"

/* Work on a larger body leaves the worker: reading it, and counting its tokens. */
enum { LLM_READ_INLINE = 2 << 20, LLM_COUNT_INLINE = 16 << 10 };

/* One request, over all its attempts. */
struct llm_call {
    struct filter filter;
    struct llm_endpoint endpoint;
    bool awaits_caller; /* It showed no known key, so its route is chosen once it is identified. */
    bool is_read;       /* As a request to that endpoint. */
    struct llm_request request;
    struct problem *fault; /* Why it could not be. */
    struct buffer plain;   /* A compressed body's contents. */
    size_t plain_reserved;
};

/* What is held for one attempt. */
struct llm_hold {
    struct sizer sizer;
    const struct llm_request *request;
    struct model model;
    const struct family *family;
    int64_t priced_ms;
    struct spending base; /* The call without its tokens. */
    int64_t input;        /* What is in the body: a count if `is_counted`, or else a bound. */
    bool is_counted;
    int64_t cap;      /* For each copy: the request's, the model's, or one of Stint's. */
    bool cap_is_ours; /* Then it holds only if it is written into the request. */
    int shrinks;
    /* With input that is not in the body, each quota holds the widest case or all that it has. The
     * call expects only what the tightest holds. */
    struct spending widest;
    struct buffer unspent; /* An int64_t for each claim, once they have been judged. */
};

struct llm_attempt {
    struct filter filter;
    struct llm_hold hold;
    int64_t most_characters; /* Zero is no cap, as for tokens. */
    int64_t most_tokens;
    bool truncates;
    int64_t characters;
    struct input_count count;

    struct buffer edited;
    struct answer_reader answer;
    int64_t first_text_ns;
    int64_t last_text_ns;
};

/* What the request's path means to that route's upstream, or to another in its place. */
struct llm_endpoint llm_endpoint_at(const struct passage *passage, const struct route *route,
                                    const struct upstream *upstream);

/* The model or deployment that a failover's own path names there; empty if it names none. */
struct slice llm_model_in_path(const struct passage *passage, const struct upstream *upstream,
                               struct slice path);

/* Whether a reroute can send this call there, for that model, by `path` unless that is empty. True
 * for any other call that stays away from LLM providers. */
bool llm_can_reroute(const struct passage *passage, const struct upstream *upstream,
                     struct slice path, struct slice model);

/* Whether `model` can answer in place of `asked`, as far as their names tell. */
bool llm_can_stand_in(const struct passage *passage, struct slice asked, struct slice model);

/* How a message's body is compressed; empty if it is not. */
struct slice llm_encoding_in(const struct headers *headers);

bool llm_allows(const struct policy *policy, const struct facts *facts, struct slice model);

/* Sets what the call expects to spend, from the hold's members down to `is_counted`. */
void llm_hold_start(struct llm_hold *hold, struct call *call);

/* Whether an exact count could change the decision. The call's claims have just been judged. */
bool llm_hold_is_near_limit(const struct call *call);

/* The cap to write into an admitted call's request; zero if none is needed. */
int64_t llm_hold_written_cap(const struct llm_hold *hold, const struct call *call);

void llm_relay_attempt(struct passage *passage, struct llm_attempt *attempt);

/* Keeps the provider's key and account from the caller, for metered and other calls alike. */
void llm_guard_account(struct passage *passage);

/* The API whose SDK sent a request, going by its headers; API_NONE if they don't say. */
enum llm_api llm_api_of_client(const struct headers *headers);

struct slice llm_shape_error(struct passage *passage, enum status status, const char *detail,
                             struct headers *headers, struct slice *body);
