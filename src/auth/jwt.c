#include "auth/jwt.h"

#include <cjose/cjose.h>
#include <openssl/err.h>

#include "policy/reader.h"

enum { TOKEN_MAX_BYTES = 16384, HS256_CHARACTERS = 43, ES256_CHARACTERS = 86 };

#define REFUSE(problem, ...) problem_set(problem, ERROR_INVALID_KEY, __VA_ARGS__)

bool jwt_is_shaped(struct slice text)
{
    /* An opening brace and a quote or white space, in base64. */
    if (!slice_starts_with(text, SLICE("ey")) && !slice_starts_with(text, SLICE("ew")))
        return false;
    slice_cut(&text, '.');
    return text.length && memchr(text.data, '.', text.length);
}

static json_t *decode_object(struct slice part)
{
    uint8_t *bytes = NULL;
    size_t size = 0;
    if (part.length == 0 || !cjose_base64url_decode(part.data, part.length, &bytes, &size, NULL))
        return NULL;
    g_autoptr(json_t) value = json_loadb((char *)bytes, size, JSON_REJECT_DUPLICATES, NULL);
    cjose_get_dealloc()(bytes);
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}

enum status jwt_read(struct slice text, struct issuers issuers, struct jwt *out,
                     struct problem *problem)
{
    *out = (struct jwt){.text = text};
    if (text.length > TOKEN_MAX_BYTES)
        return REFUSE(problem, "a token can have at most %d bytes", TOKEN_MAX_BYTES);
    out->header = decode_object(slice_cut(&text, '.'));
    out->payload = decode_object(slice_cut(&text, '.'));
    if (!out->header || !out->payload || slice_contains(text, SLICE(".")))
        return REFUSE(problem, "this token is not a well-formed JWT");
    if (json_object_get(out->header, "crit"))
        return REFUSE(problem, "this token needs extensions (crit) that are not supported");
    for (size_t index = 0; index < issuers.count; index++) {
        if (slice_equal(issuers.items[index].name,
                        json_slice(json_object_get(out->payload, "iss"))))
            out->issuer = &issuers.items[index];
    }
    return out->issuer ? OK : REFUSE(problem, "this token's issuer (iss) is not accepted");
}

void jwt_clear(struct jwt *jwt)
{
    json_decref(jwt->header);
    json_decref(jwt->payload);
}

static bool is_signed_with(struct slice text, const struct signing_key *key)
{
    /* These two have one length, which cjose takes on trust. */
    size_t length =
        (size_t)(text.data + text.length - (char *)memrchr(text.data, '.', text.length)) - 1;
    if (length == 0 || (key->algorithm.data[0] == 'H' && length != HS256_CHARACTERS) ||
        (key->algorithm.data[0] == 'E' && length != ES256_CHARACTERS) ||
        text.data[text.length - 1] == '=')
        return false;
    cjose_jwk_t *jwk = cjose_jwk_import(key->jwk.data, key->jwk.length, NULL);
    cjose_jws_t *jws = jwk ? cjose_jws_import(text.data, text.length, NULL) : NULL;
    bool is_good = jws && cjose_jws_verify(jws, jwk, NULL);
    g_clear_pointer(&jws, cjose_jws_release);
    g_clear_pointer(&jwk, cjose_jwk_release);
    /* What is left there would be taken for a fault of this thread's next TLS call. */
    ERR_clear_error();
    return is_good;
}

enum status jwt_check_signature(const struct jwt *jwt, struct signing_keys keys,
                                struct problem *problem)
{
    struct slice algorithm = json_slice(json_object_get(jwt->header, "alg"));
    struct slice id = json_slice(json_object_get(jwt->header, "kid"));
    bool is_known = false;
    bool was_tried = false;
    for (const struct signing_key *key = keys.items; key < keys.items + keys.count; key++) {
        if (id.length && key->id.length && !slice_equal(id, key->id))
            continue;
        is_known = is_known || (id.length && key->id.length);
        if (!slice_equal(algorithm, key->algorithm))
            continue;
        was_tried = true;
        if (is_signed_with(jwt->text, key))
            return OK;
    }
    return problem_set(problem, is_known ? ERROR_INVALID_KEY : ERROR_NOT_FOUND,
                       was_tried ? "this token's signature is wrong"
                                 : "the issuer has no key with this token's kid and alg");
}

static bool has_audience(const struct jwt *jwt)
{
    const json_t *audience = json_object_get(jwt->payload, "aud");
    bool found = texts_include(jwt->issuer->audiences, json_slice(audience));
    for (size_t index = 0; !found && index < json_array_size(audience); index++)
        found = texts_include(jwt->issuer->audiences, json_slice(json_array_get(audience, index)));
    return found && audience;
}

/* A name with dots is first tried whole, since claims are often named by URLs. */
static const json_t *claim_named(const json_t *object, struct slice name)
{
    const json_t *whole = name.length ? json_object_getn(object, name.data, name.length) : NULL;
    for (size_t dot = 0; !whole && dot < name.length; dot++) {
        const json_t *inner =
            name.data[dot] == '.' ? json_object_getn(object, name.data, dot) : NULL;
        if (inner)
            return claim_named(inner, slice_skip(name, dot + 1));
    }
    return whole;
}

/* Leaves `out` empty for a claim that is absent. */
static bool read_name(const struct jwt *jwt, struct slice claim, struct slice prefix,
                      struct reader *reader, struct slice *out)
{
    const json_t *value = claim_named(jwt->payload, claim);
    struct slice text = json_is_integer(value)
                            ? arena_integer(reader->arena, json_integer_value(value))
                            : json_slice(value);
    if (text.length == 0 && (!value || json_is_null(value) || json_is_string(value)))
        return true;
    *out = arena_format(reader->arena, "%.*s%.*s", SLICE_PRINT(prefix), SLICE_PRINT(text));
    if (text.length ? check_name(reader, *out)
                    : reader_fail(reader, "must be text or a whole number"))
        return true;
    REFUSE(reader->problem, "this token's claim \"%s\": %s", claim.data, reader->problem->message);
    return false;
}

static int64_t time_claim(const struct jwt *jwt, const char *name)
{
    const double latest_s = 1e12;
    double seconds = json_number_value(json_object_get(jwt->payload, name));
    return (int64_t)(CLAMP(seconds, 0, latest_s) * SECOND_MS);
}

static struct jwt_claims *pack(const struct jwt *jwt, struct slice tenant, struct slice plan,
                               struct slice user)
{
    struct jwt_claims *claims =
        g_atomic_rc_box_alloc0(sizeof *claims + tenant.length + plan.length + user.length + 3);
    claims->issued_ms = time_claim(jwt, "iat");
    claims->valid_from_ms = MAX(time_claim(jwt, "nbf"), claims->issued_ms) - jwt->issuer->leeway_ms;
    claims->valid_until_ms = time_claim(jwt, "exp") + jwt->issuer->leeway_ms;
    claims->tenant_id = owner_id(SCOPE_TENANT, tenant);
    const struct slice texts[] = {tenant, plan, user};
    struct slice *kept[] = {&claims->tenant, &claims->plan, &claims->user};
    char *next = claims->text;
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        *kept[index] = (struct slice){next, texts[index].length};
        next = g_stpcpy(next, texts[index].data ?: "") + 1;
    }
    return claims;
}

static enum status check_registered(const struct jwt *jwt, struct problem *problem)
{
    const json_t *start = json_object_get(jwt->payload, "nbf");
    if (!has_audience(jwt))
        return REFUSE(problem, "this token is for another audience (aud)");
    if (!json_is_number(json_object_get(jwt->payload, "exp")))
        return REFUSE(problem, "this token has no expiry (exp)");
    return start && !json_is_number(start) ? REFUSE(problem, "this token's nbf is no number") : OK;
}

struct jwt_claims *jwt_claims_of(const struct jwt *jwt, struct problem *problem)
{
    const struct issuer *issuer = jwt->issuer;
    struct arena arena = {0};
    struct reader reader = {.arena = &arena, .problem = problem};
    struct slice tenant = {0};
    struct slice plan = {0};
    struct slice user = {0};
    bool good = check_registered(jwt, problem) == OK &&
                read_name(jwt, issuer->claims.tenant, issuer->tenant_prefix, &reader, &tenant) &&
                read_name(jwt, issuer->claims.plan, SLICE(""), &reader, &plan) &&
                read_name(jwt, issuer->claims.user, SLICE(""), &reader, &user);
    if (good && tenant.length == 0)
        REFUSE(problem, "this token has no claim \"%s\" to name its tenant",
               issuer->claims.tenant.data);
    struct jwt_claims *claims = good && tenant.length ? pack(jwt, tenant, plan, user) : NULL;
    arena_free(&arena);
    return claims;
}

void jwt_claims_release(struct jwt_claims *claims)
{
    g_atomic_rc_box_release(claims);
}

enum status jwt_check_time(const struct jwt_claims *claims, int64_t now_ms, struct problem *problem)
{
    if (now_ms >= claims->valid_until_ms)
        return REFUSE(problem, "this token has expired");
    return now_ms < claims->valid_from_ms ? REFUSE(problem, "this token is not valid yet") : OK;
}
