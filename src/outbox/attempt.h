/* attempt.h: one try at sending a message, as its kind sees it.
 * Threads: the outbox's. A kind's functions may read the store, but never wait on the network. */
#pragma once

#include <curl/curl.h>

#include "base/clock.h"
#include "store/deliveries.h"

enum attempt_outcome {
    ATTEMPT_SEND, /* From `prepare` only: the transfer is ready. */
    ATTEMPT_DELIVERED,
    ATTEMPT_STEP, /* One step is done: save the delivery's progress, and go on. */
    ATTEMPT_RETRY,
    ATTEMPT_FAILED, /* For good, unless somebody retries it by hand. */
};

enum { ANSWER_MAX_BYTES = 1 << 20 };

struct attempt {
    struct delivery *delivery; /* A kind may set `progress` and `doubt_ms`. */
    void *context;             /* Given with the kind. */
    struct arena *arena;       /* Lasts as long as the attempt. */
    int64_t now_ms;            /* When it began. */

    /* For `prepare`. The handle has time limits, follows no redirect and keeps the answer. */
    CURL *curl;
    struct curl_slist *list; /* HTTP headers or SMTP recipients; freed with the attempt. */
    bool public_only;        /* Refuse to connect to an internal address. */

    /* For `judge`. */
    CURLcode result;
    long status;          /* HTTP's or SMTP's. */
    struct buffer answer; /* Cut at ANSWER_MAX_BYTES. */
    bool refused_address;

    /* These go with ATTEMPT_RETRY. */
    int64_t wait_ms; /* At least this long. */
    bool congested;  /* The destination's other messages wait too. */
};

struct message_kind {
    const char *name;
    enum attempt_outcome (*prepare)(struct attempt *attempt);
    enum attempt_outcome (*judge)(struct attempt *attempt);
    int64_t width;          /* Transfers in flight to one destination. */
    int64_t longest_gap_ms; /* Gaps between attempts double from a second up to this. */
    int64_t patience_ms;    /* A message that is still undelivered after this has failed. */
    bool keeps_body;        /* In the history, after it was delivered. */
};

/* Notes the reason, which people will read and which must hold no secret, and returns `outcome`. */
PRINTF_LIKE(3)
enum attempt_outcome attempt_end(struct attempt *attempt, enum attempt_outcome outcome,
                                 const char *format, ...);

/* Adds a whole line, such as "Accept: text/plain". */
PRINTF_LIKE(2) void attempt_header(struct attempt *attempt, const char *format, ...);

/* A GET, or a POST of a body that outlasts the transfer. Both return ATTEMPT_SEND. */
enum attempt_outcome attempt_get(struct attempt *attempt, const char *url);
enum attempt_outcome attempt_post(struct attempt *attempt, const char *url, const char *type,
                                  struct slice body);

/* A header of the answer; empty if it has none. */
struct slice attempt_answer_header(const struct attempt *attempt, const char *name);

/* For a transfer whose `result` is not CURLE_OK. */
enum attempt_outcome attempt_judge_broken(struct attempt *attempt);

/* 2xx is delivered, 410 has failed, and all else is retried, with Retry-After. */
enum attempt_outcome attempt_judge_http(struct attempt *attempt);

/* For the outbox: these come before and after `prepare`, and last of all. */
void attempt_begin(struct attempt *attempt);
void attempt_guard(struct attempt *attempt);
void attempt_release(struct attempt *attempt);
