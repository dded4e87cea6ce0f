/* webhook.h: messages that are sent as Standard Webhooks. */
#pragma once

#include "outbox/attempt.h"

/* `find` is the kind's `prepare`: it looks the destination up, and ends with webhook_post. */
#define WEBHOOK_KIND(word, find)                                                    \
    {                                                                               \
        .name = (word), .prepare = (find), .judge = attempt_judge_http, .width = 4, \
        .longest_gap_ms = HOUR_MS, .patience_ms = 3 * DAY_MS                        \
    }

/* Appends `{"type", "timestamp", "data"}`, and takes the reference to `data`. */
void webhook_body(struct buffer *out, const char *type, int64_t time_ms, json_t *data);

/* Appends "v1," and the signature. A secret is "whsec_" and base64, or else its own bytes. */
void webhook_sign(struct buffer *out, struct slice secret, struct slice id, int64_t seconds,
                  struct slice body);

/* Posts the message's body, signed with each secret. `webhook-id` is the message's id, or its
 * digest if it has other characters than letters, digits, "_" and "-". */
enum attempt_outcome webhook_post(struct attempt *attempt, const char *url,
                                  const struct slice *secrets, size_t secret_count);
