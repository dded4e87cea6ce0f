/* issuer.h: those whose JWTs stand for keys, and the keys that they sign with. */
#pragma once

#include "policy/owner.h"

/* A key has one algorithm, which no token can choose otherwise. */
struct signing_key {
    struct slice id; /* May be empty. */
    struct slice algorithm;
    struct slice jwk; /* As JSON. */
};

struct signing_keys {
    const struct signing_key *items;
    size_t count;
};

/* The public keys of a JWK set that can check a signature, up to 64. Others are passed over. */
struct signing_keys signing_keys_of_set(struct arena *arena, const json_t *set);

/* False unless the text is an RSA or P-256 public key, or a certificate with one. */
bool signing_key_of_pem(struct arena *arena, struct slice pem, struct signing_key *out);
struct signing_key signing_key_of_secret(struct arena *arena, struct slice secret);

struct issuer {
    struct id id;      /* Of all its settings and keys: what was checked under one stays checked. */
    struct slice name; /* As in "iss". */
    struct texts audiences;
    struct signing_keys keys; /* Those that the file gives. */
    struct slice jwks_url;
    struct slice ca_file;
    int64_t refresh_ms;
    int64_t leeway_ms;
    struct claim_names {
        struct slice tenant;
        struct slice plan;
        struct slice user;
    } claims;
    struct slice tenant_prefix;
    struct reference project; /* If set, its tokens speak only for tenants of that project. */
    bool creates_tenants;
};

struct issuers {
    const struct issuer *items;
    size_t count;
};

/* NULL if there is none. */
const struct issuer *issuers_find(struct issuers issuers, struct id id);
