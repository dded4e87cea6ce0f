/* status.h: every way in which something can fail, with its HTTP status and its public code. */
#pragma once

#include "base/buffer.h"

#define STATUSES(X)                                                                     \
    X(OK, 200, "ok", "OK")                                                              \
    X(ERROR_INVALID, 400, "invalid_request", "Invalid request")                         \
    X(ERROR_INVALID_KEY, 401, "invalid_key", "Missing or invalid key")                  \
    X(ERROR_INVALID_TOKEN, 401, "invalid_token", "Missing or invalid token")            \
    X(ERROR_FORBIDDEN, 403, "forbidden", "Forbidden")                                   \
    X(ERROR_UNPRICED, 403, "unpriced_model", "Model has no price")                      \
    X(ERROR_NOT_FOUND, 404, "not_found", "Not found")                                   \
    X(ERROR_METHOD, 405, "method_not_allowed", "Method not allowed")                    \
    X(ERROR_REQUEST_TIMEOUT, 408, "request_timeout", "Request timeout")                 \
    X(ERROR_CONFLICT, 409, "conflict", "Conflict")                                      \
    X(ERROR_IN_FLIGHT, 409, "in_flight", "The first call is still running")             \
    X(ERROR_ANSWER_NOT_KEPT, 409, "answer_not_kept", "Charged, but the answer is gone") \
    X(ERROR_OUTCOME_UNKNOWN, 409, "outcome_unknown", "The first call was cut off")      \
    X(ERROR_PRECONDITION, 412, "precondition_failed", "Precondition failed")            \
    X(ERROR_TOO_LARGE, 413, "too_large", "Content too large")                           \
    X(ERROR_EXPECTATION, 417, "expectation_failed", "Expectation failed")               \
    X(ERROR_UNPROCESSABLE, 422, "unprocessable", "Unprocessable content")               \
    X(ERROR_RATE_LIMITED, 429, "rate_limited", "Rate limit exceeded")                   \
    X(ERROR_QUOTA_EXCEEDED, 429, "quota_exceeded", "Quota exceeded")                    \
    X(ERROR_QUOTA_HELD, 429, "quota_held", "Quota held by calls in flight")             \
    X(ERROR_TOO_MANY_CONCURRENT, 429, "too_many_concurrent", "Too many calls at once")  \
    X(ERROR_QUEUE_FULL, 429, "queue_full", "Queue is full")                             \
    X(ERROR_HEAD_TOO_LARGE, 431, "head_too_large", "Request head too large")            \
    X(ERROR_INTERNAL, 500, "internal", "Internal error")                                \
    X(ERROR_NOT_IMPLEMENTED, 501, "not_implemented", "Not implemented")                 \
    X(ERROR_UPSTREAM, 502, "upstream_failed", "Upstream failed")                        \
    X(ERROR_UNAVAILABLE, 503, "unavailable", "Service unavailable")                     \
    X(ERROR_UPSTREAM_TIMEOUT, 504, "upstream_timeout", "Upstream timed out")

#define AS_ENUM(id, ...) id,
enum status { STATUSES(AS_ENUM) STATUS_COUNT };

struct status_info {
    int http;
    const char *code;
    const char *title;
};
extern const struct status_info status_info[STATUS_COUNT];

/* A failure in words, for whoever must mend it. Never holds a secret. */
struct problem {
    enum status status;
    char field[160]; /* The input at fault, such as "limits.daily.quota"; may be empty. */
    char message[512];
};

/* Clears the field, and returns `status`. */
SELDOM_CALLED PRINTF_LIKE(3) enum status
    problem_set(struct problem *problem, enum status status, const char *format, ...);

SELDOM_CALLED PRINTF_LIKE(4) enum status problem_at(struct problem *problem, enum status status,
                                                    const char *field, const char *format, ...);

/* Starts an application/problem+json object and leaves it open for more members and its "}".
 * `detail` may be NULL. */
void status_open_json(struct buffer *out, enum status status, const char *detail);
void problem_to_json(struct buffer *out, const struct problem *problem);
