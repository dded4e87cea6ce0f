#include "policy/schema.h"

enum { SHORTEST_UNNAMED_SECRET = 16 };

static bool read_sign_value(struct reader *reader, json_t *value,
                            G_GNUC_UNUSED const struct field *field, void *target)
{
    if (!json_is_boolean(value))
        return scalar_text(reader, value, target);
    *(struct slice *)target = json_is_true(value) ? SLICE("true") : SLICE("false");
    return true;
}

static bool read_sign(struct reader *reader, struct slice name, json_t *value, void *context)
{
    static const struct field item = {.read = read_sign_value};
    struct error_signs *signs = context;
    struct error_sign *sign = (struct error_sign *)&signs->items[signs->count++];
    sign->path = arena_copy(reader->arena, name);
    return read_texts(reader, value, &(struct field){.least = 1, .detail = &item}, &sign->values);
}

bool read_error_if(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                   void *target)
{
    if (!json_is_object(value))
        return reader_fail(reader, "must map a JSON field to the values that mean failure, such as "
                                   "{ status: [OVER_QUERY_LIMIT] }");
    *(struct error_signs *)target = (struct error_signs){
        ARENA_NEW(reader->arena, struct error_sign, json_object_size(value)), 0};
    return read_named(reader, value, read_sign, target);
}

static bool read_percent(struct reader *reader, json_t *value,
                         G_GNUC_UNUSED const struct field *field, void *target)
{
    struct slice text = json_slice(value);
    int64_t *percent = target;
    return (text.length && text.data[text.length - 1] == '%' &&
            slice_to_integer(slice_take(text, text.length - 1), percent) && *percent >= 1 &&
            *percent <= 100) ||
           reader_fail(reader, "must be a share from 1%% to 100%%, such as 50%%");
}

static bool read_breaker(struct reader *reader, json_t *value, const struct field *field,
                         void *target)
{
    static const struct field fields[] = {
        FIELD("min_calls", read_amount, struct breaker_settings, min_calls, .least = 1,
              .most = BREAKER_MEMORY),
        FIELD("failure_rate", read_percent, struct breaker_settings, failure_percent),
        FIELD("slow_rate", read_percent, struct breaker_settings, slow_percent),
        FIELD("slow", read_duration, struct breaker_settings, slow_ms, .least = 1),
        FIELD("open", read_duration, struct breaker_settings, open_ms, .least = 1),
        FIELD("probes", read_amount, struct breaker_settings, probes, .least = 1, .most = 100),
        END_OF_FIELDS,
    };
    struct breaker_settings *breaker = target;
    breaker->enabled = true;
    return json_is_object(value) ? read_object(reader, value, fields, breaker)
                                 : read_flag(reader, value, field, &breaker->enabled);
}

static bool mentions(struct slice name, const char *words)
{
    g_autofree char *lower_case = g_ascii_strdown(name.data, (gssize)name.length);
    for (struct slice rest = slice_of(words); rest.length;) {
        if (slice_contains(slice_of(lower_case), slice_cut(&rest, ' ')))
            return true;
    }
    return false;
}

/* Settings travel beside the credentials, and blanking a version or a format would damage answers.
 * A secret is told by its name, or by looking random. */
static bool is_secret(struct slice name, struct slice value)
{
    if (mentions(name, "key token secret auth pass sig cred cookie appid app_id code"))
        return value.length >= SHORTEST_SECRET;
    return value.length >= SHORTEST_UNNAMED_SECRET && strpbrk(value.data, "0123456789") &&
           !mentions(name, "version beta agent accept content refer origin title format model");
}

static void add_spellings(GArray *secrets, struct arena *arena, struct pairs pairs)
{
    for (const struct pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        /* Of "Bearer sk-1", the secret is the last word. */
        const char *space = strrchr(pair->value.data, ' ');
        struct slice secret = space ? slice_of(space + 1) : pair->value;
        if (!is_secret(pair->name, secret))
            continue;
        g_autofree char *in_url = g_uri_escape_string(secret.data, NULL, FALSE);
        g_autofree char *in_nested_url = g_uri_escape_string(in_url, NULL, FALSE);
        g_autoptr(GString) in_json = g_string_new(secret.data);
        g_string_replace(in_json, "/", "\\/", 0);
        g_array_append_val(secrets, secret);
        const char *const others[] = {in_url, in_nested_url, in_json->str};
        for (size_t index = 0; index < COUNT_OF(others); index++) {
            struct slice other = arena_copy(arena, slice_of(others[index]));
            if (!slice_equal(other, secret))
                g_array_append_val(secrets, other);
        }
    }
}

static struct texts list_secrets(struct arena *arena, const struct upstream *upstream)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct slice));
    add_spellings(found, arena, upstream->headers);
    add_spellings(found, arena, upstream->query);
    struct slice *items = ARENA_NEW(arena, struct slice, found->len);
    for (guint index = 0; index < found->len; index++)
        items[index] = g_array_index(found, struct slice, index);
    return (struct texts){items, found->len};
}

bool finish_safeguards(struct reader *reader, json_t *object, struct upstream *upstream)
{
    struct safeguards *safeguards = &upstream->safeguards;
    safeguards->secrets = list_secrets(reader->arena, upstream);
    safeguards->breaker = (struct breaker_settings){
        .enabled = upstream_is_priced(upstream),
        .min_calls = 20,
        .failure_percent = 50,
        .slow_percent = 80,
        /* A model may rightly think for minutes before the head of a plain answer. */
        .slow_ms = upstream->api == API_NONE ? 10 * SECOND_MS : 5 * MINUTE_MS,
        .open_ms = 30 * SECOND_MS,
        .probes = 3,
    };
    safeguards->has_breaker_setting = has_member(object, "breaker");
    return read_member(reader, object, &(struct field){.name = "breaker", .read = read_breaker},
                       &safeguards->breaker);
}
