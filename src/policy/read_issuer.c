#include "policy/schema.h"
#include "policy/yaml_file.h"

enum { SECRET_MIN_BYTES = 32, ISSUERS_MAX = 64 };

static void set_one_key(struct reader *reader, struct issuer *issuer, struct signing_key key)
{
    struct signing_key *kept = ARENA_NEW(reader->arena, struct signing_key, 1);
    *kept = key;
    issuer->keys = (struct signing_keys){kept, 1};
}

static bool read_secret(struct reader *reader, json_t *value, const struct field *field,
                        void *target)
{
    struct slice secret = {0};
    if (!read_text(reader, value, field, &secret))
        return false;
    if (secret.length < SECRET_MIN_BYTES && !slice_starts_with(secret, SLICE(UNSET_PLACEHOLDER)))
        return reader_fail(reader, "HS256 needs a secret of at least %d bytes", SECRET_MIN_BYTES);
    set_one_key(reader, target, signing_key_of_secret(reader->arena, secret));
    return true;
}

static bool read_key_file(struct reader *reader, json_t *value, const struct field *field,
                          void *target)
{
    struct issuer *issuer = target;
    struct slice path = {0};
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!read_path(reader, value, field, &path))
        return false;
    if (!g_file_get_contents(path.data, &text, NULL, &error))
        return reader_fail(reader, "%s", error->message);
    struct signing_key key;
    g_autoptr(json_t) set = json_loads(strchr(text, '{') ?: "", 0, NULL);
    if (set)
        issuer->keys = signing_keys_of_set(reader->arena, set);
    else if (signing_key_of_pem(reader->arena, slice_of(text), &key))
        set_one_key(reader, issuer, key);
    return issuer->keys.count > 0 ||
           reader_fail(reader, "must be a PEM file or a JWK set with a public key: RSA of at least "
                               "2048 bits, or P-256");
}

static bool read_jwks_url(struct reader *reader, json_t *value, const struct field *field,
                          void *target)
{
    struct slice *url = target;
    return read_text(reader, value, field, url) &&
           (slice_starts_with(*url, SLICE("https://")) ||
            slice_starts_with(*url, SLICE("http://")) ||
            slice_starts_with(*url, SLICE(UNSET_PLACEHOLDER)) ||
            reader_fail(reader, "must be an https or http URL; a file goes under public_key"));
}

static const struct field claim_fields[] = {
    FIELD("tenant", read_text, struct claim_names, tenant, .least = 1),
    FIELD("plan", read_text, struct claim_names, plan, .least = 1),
    FIELD("user", read_text, struct claim_names, user, .least = 1),
    END_OF_FIELDS,
};

static const struct field issuer_fields[] = {
    FIELD("issuer", read_text, struct issuer, name, .least = 1),
    FIELD("audience", read_texts, struct issuer, audiences, .least = 1),
    {.name = "secret", .read = read_secret},
    {.name = "public_key", .read = read_key_file},
    FIELD("jwks", read_jwks_url, struct issuer, jwks_url),
    FIELD("ca_file", read_path, struct issuer, ca_file),
    FIELD("refresh", read_duration, struct issuer, refresh_ms, .least = SECOND_MS, .most = DAY_MS),
    FIELD("leeway", read_duration, struct issuer, leeway_ms, .most = HOUR_MS),
    FIELD("claims", read_nested, struct issuer, claims, .detail = claim_fields),
    FIELD("tenant_prefix", read_text, struct issuer, tenant_prefix, .most = NAME_MAX_BYTES / 2),
    FIELD("project", read_reference, struct issuer, project, .least = SCOPE_PROJECT),
    FIELD("create_tenants", read_flag, struct issuer, creates_tenants),
    END_OF_FIELDS,
};

static bool read_issuer(struct reader *reader, json_t *value,
                        G_GNUC_UNUSED const struct field *field, void *target)
{
    struct issuer *issuer = target;
    *issuer = (struct issuer){.refresh_ms = 5 * MINUTE_MS,
                              .leeway_ms = 30 * SECOND_MS,
                              .claims = {.tenant = SLICE("tenant"), .user = SLICE("sub")},
                              .creates_tenants = true};
    if (!read_object(reader, value, issuer_fields, issuer))
        return false;
    if (issuer->name.length == 0 || issuer->audiences.count == 0)
        return reader_fail(reader, "needs issuer and audience, which tokens carry as iss and aud");
    if (has_member(value, "secret") + has_member(value, "public_key") + has_member(value, "jwks") !=
        1)
        return reader_fail(reader, "needs exactly one of secret, public_key and jwks");
    if (!issuer->jwks_url.length && (has_member(value, "refresh") || has_member(value, "ca_file")))
        return reader_fail(reader, "refresh and ca_file are for jwks");
    struct buffer all = {0};
    json_append(&all, value);
    for (size_t index = 0; index < issuer->keys.count; index++)
        buffer_append(&all, issuer->keys.items[index].jwk);
    issuer->id = ID_OF(buffer_slice(&all));
    buffer_free(&all);
    return true;
}

bool read_issuers(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                  void *target)
{
    struct issuers *issuers = target;
    if (json_array_size(value) > ISSUERS_MAX)
        return reader_fail(reader, "there can be at most %d issuers", ISSUERS_MAX);
    if (!read_list(reader, value, &(struct field){.read = read_issuer}, sizeof(struct issuer),
                   (void **)&issuers->items, &issuers->count))
        return false;
    for (size_t index = 0; index < issuers->count; index++) {
        for (size_t other = 0; other < index; other++) {
            if (slice_equal(issuers->items[index].name, issuers->items[other].name))
                return reader_fail(reader, "the issuer \"%s\" is given twice",
                                   issuers->items[index].name.data);
        }
    }
    return true;
}
