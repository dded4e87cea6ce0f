#include "policy/issuer.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/log.h"

enum { SET_KEYS_MAX = 64, RSA_MIN_BITS = 2048, P256_BYTES = 32 };

static bool member_is(const json_t *jwk, const char *name, const char *wanted)
{
    return slice_equal(json_slice(json_object_get(jwk, name)), slice_of(wanted));
}

/* NULL for a key that is not to check signatures. */
static const char *algorithm_of(const json_t *jwk)
{
    static const char *const of_rsa[] = {"RS256", "RS384", "RS512", "PS256",
                                         "PS384", "PS512", NULL};
    const char *stated = json_string_value(json_object_get(jwk, "alg"));
    if (json_object_get(jwk, "use") && !member_is(jwk, "use", "sig"))
        return NULL;
    if (member_is(jwk, "kty", "EC") && member_is(jwk, "crv", "P-256"))
        return !stated || member_is(jwk, "alg", "ES256") ? "ES256" : NULL;
    /* A character of base64 holds six bits. */
    if (!member_is(jwk, "kty", "RSA") ||
        json_string_length(json_object_get(jwk, "n")) * 6 < RSA_MIN_BITS)
        return NULL;
    return !stated ? of_rsa[0] : g_strv_contains(of_rsa, stated) ? stated : NULL;
}

static struct signing_key key_of(struct arena *arena, const json_t *jwk, const char *algorithm)
{
    struct buffer text = {.arena = arena};
    json_append(&text, jwk);
    return (struct signing_key){arena_copy(arena, json_slice(json_object_get(jwk, "kid"))),
                                arena_copy(arena, slice_of(algorithm)), buffer_slice(&text)};
}

struct signing_keys signing_keys_of_set(struct arena *arena, const json_t *set)
{
    const json_t *list = json_object_get(set, "keys");
    struct signing_key *keys = ARENA_NEW(arena, struct signing_key, SET_KEYS_MAX);
    size_t count = 0;
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *algorithm = algorithm_of(json_array_get(list, index));
        if (algorithm && count == SET_KEYS_MAX) {
            log_message(LOG_WARNING, "jwks_truncated",
                        "a key set has more than %d signing keys, and the rest are not used",
                        SET_KEYS_MAX);
            break;
        }
        if (algorithm)
            keys[count++] = key_of(arena, json_array_get(list, index), algorithm);
    }
    return (struct signing_keys){keys, count};
}

static json_t *base64url(const void *bytes, size_t size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
    return json_stringn(text, strcspn(text, "="));
}

struct signing_key signing_key_of_secret(struct arena *arena, struct slice secret)
{
    g_autoptr(json_t) jwk =
        json_pack("{s:s,s:o}", "kty", "oct", "k", base64url(secret.data, secret.length));
    return key_of(arena, jwk, "HS256");
}

static json_t *number_of(const EVP_PKEY *key, const char *name, int least_bytes)
{
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(key, name, &number))
        return NULL;
    int size = MAX(BN_num_bytes(number), least_bytes);
    g_autofree uint8_t *bytes = g_malloc((size_t)size);
    BN_bn2binpad(number, bytes, size);
    BN_free(number);
    return base64url(bytes, (size_t)size);
}

static json_t *jwk_of(const EVP_PKEY *key)
{
    char curve[sizeof SN_X9_62_prime256v1] = "";
    if (EVP_PKEY_is_a(key, "RSA"))
        return json_pack("{s:s,s:o,s:o}", "kty", "RSA", "n",
                         number_of(key, OSSL_PKEY_PARAM_RSA_N, 1), "e",
                         number_of(key, OSSL_PKEY_PARAM_RSA_E, 1));
    if (!EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) ||
        strcmp(curve, SN_X9_62_prime256v1) != 0)
        return NULL;
    return json_pack("{s:s,s:s,s:o,s:o}", "kty", "EC", "crv", "P-256", "x",
                     number_of(key, OSSL_PKEY_PARAM_EC_PUB_X, P256_BYTES), "y",
                     number_of(key, OSSL_PKEY_PARAM_EC_PUB_Y, P256_BYTES));
}

bool signing_key_of_pem(struct arena *arena, struct slice pem, struct signing_key *out)
{
    BIO *source = BIO_new_mem_buf(pem.data, (int)MIN(pem.length, INT_MAX));
    bool is_certificate = slice_contains(pem, SLICE("BEGIN CERTIFICATE"));
    X509 *certificate = is_certificate ? PEM_read_bio_X509(source, NULL, NULL, "") : NULL;
    EVP_PKEY *key =
        is_certificate ? X509_get_pubkey(certificate) : PEM_read_bio_PUBKEY(source, NULL, NULL, "");
    g_autoptr(json_t) jwk = key ? jwk_of(key) : NULL;
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(source);
    ERR_clear_error();
    const char *algorithm = algorithm_of(jwk);
    if (algorithm)
        *out = key_of(arena, jwk, algorithm);
    return algorithm != NULL;
}

const struct issuer *issuers_find(struct issuers issuers, struct id id)
{
    for (size_t index = 0; index < issuers.count; index++) {
        if (id_equal(issuers.items[index].id, id))
            return &issuers.items[index];
    }
    return NULL;
}
