/* alerts.h: where alerts go, and when spending counts as running away. */
#pragma once

#include "policy/limit.h"

enum medium { MEDIUM_WEBHOOK, MEDIUM_SLACK, MEDIUM_EMAIL, MEDIUM_COUNT };

struct channel {
    struct slice name;
    enum medium medium;
    struct slice url;       /* Slack's is a secret. */
    struct texts secrets;   /* Of a webhook; two during a rotation. */
    struct texts addresses; /* Of mail. */
    struct texts types;     /* The alerts that it takes; empty means all. */
};

enum { CHANNELS_MAX = 16 };

struct channels {
    const struct channel *items;
    size_t count;
};

/* NULL if there is none. */
const struct channel *channels_find(struct channels channels, struct slice name);

struct tenant_alerts {
    struct channels channels;
    struct slice hidden; /* JSON: by channel, the members that the tenant's document withholds. */
};

#define ALERT_TYPES(X)                    \
    X(ALERT_THRESHOLD, "quota.threshold") \
    X(ALERT_FORECAST, "quota.forecast")   \
    X(ALERT_RUNAWAY, "spending.runaway")  \
    X(ALERT_BREAKER, "breaker.opened")    \
    X(ALERT_EXPORT_STUCK, "export.stuck") \
    X(ALERT_TEST, "alert.test")           \
    X(ALERT_PERIOD_WAITING, "period.waiting")
enum alert_type { ALERT_TYPES(AS_ENUM) ALERT_TYPE_COUNT };
extern const char *const alert_type_names[ALERT_TYPE_COUNT + 1];

struct alert_settings {
    bool present; /* The file has an `alerts` block. */
    struct channels channels;
    bool allow_internal;
    int64_t stuck_after_ms;
    struct smtp_settings {
        struct slice url; /* Empty if there is no mail. */
        struct slice from;
        struct slice username;
        struct slice password;
        struct slice ca_file;
        bool tls;
    } smtp;
    struct runaway_settings {
        int64_t factor;  /* 0 turns it off. */
        int64_t credits; /* The least in a minute that is worth an alert, like `usd`. */
        int64_t usd;
    } runaway;
};

/* The host of a URL, for g_free; NULL if it has none. */
char *url_host(struct slice url);

#define HIDDEN_SECRET "(hidden)"

/* Replaces the secrets in a tenant's `document` and returns them. It copies the members first. */
struct slice channels_hide(struct arena *arena, json_t *document);

/* A new reference to the document, with `hidden` put back where it still has their placeholders. */
json_t *channels_reveal(json_t *document, struct slice hidden);
