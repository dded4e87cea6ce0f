/* fallback.h: what is tried in place of a refusal or a failure. */
#pragma once

#include "base/slice.h"

struct pair {
    struct slice name;
    struct slice value;
};

struct pairs {
    const struct pair *items;
    size_t count;
};

enum fallback_kind {
    FALLBACK_REPLY,
    FALLBACK_FAILOVER,
    FALLBACK_DOWNGRADE,
    FALLBACK_STALE,
    FALLBACK_QUEUE,
    FALLBACK_SOFTEN, /* warn, overage or wait, where they follow another fallback. */
    FALLBACK_KIND_COUNT,
};

struct model_mapping {
    struct slice from; /* A pattern. */
    struct slice to;
};

struct model_map {
    const struct model_mapping *items;
    size_t count;
};

struct failover {
    struct slice upstream;
    struct model_map models;
    struct slice path;       /* In place of the request's; may be empty. */
    struct pairs parameters; /* New names for the query's parameters. */
    bool uncapped;
};

struct fallback {
    enum fallback_kind kind;
    const struct reply *reply;
    struct failover failover;
    struct model_map downgrade;
    const struct limit *softened; /* The same limit, with that excess and the rest of the list. */
};

enum { FALLBACKS_MAX = 8 };

struct fallbacks {
    const struct fallback *items;
    size_t count;
};

bool fallbacks_include(struct fallbacks list, enum fallback_kind kind);
const char *fallback_name(const struct fallback *fallback);
