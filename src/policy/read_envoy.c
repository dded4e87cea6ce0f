#include "policy/schema.h"

const char *const entry_names[ENTRY_COUNT] = {"key", "tenant", "route", "ip", "user", "report"};

#define ENTRY(name, index) FIELD(name, read_texts, struct envoy_settings, entries[index])

static const struct field entry_fields[] = {
    ENTRY("key", ENTRY_KEY), ENTRY("tenant", ENTRY_TENANT), ENTRY("route", ENTRY_ROUTE),
    ENTRY("ip", ENTRY_IP),   ENTRY("user", ENTRY_USER),     ENTRY("report", ENTRY_REPORT),
    END_OF_FIELDS,
};

static const char *const auth_names[] = {"token", "none", NULL};

static const struct field envoy_fields[] = {
    ELSEWHERE("address"),
    ELSEWHERE("tls"),
    FIELD("auth", read_choice, struct envoy_settings, auth, .detail = auth_names),
    {.name = "entries", .read = read_nested, .detail = entry_fields},
    END_OF_FIELDS,
};

static const struct slice usual_keys[ENTRY_COUNT][2] = {
    [ENTRY_KEY] = {SLICE_INIT("key"), SLICE_INIT("api_key")},
    [ENTRY_TENANT] = {SLICE_INIT("tenant")},
    [ENTRY_ROUTE] = {SLICE_INIT("route")},
    [ENTRY_IP] = {SLICE_INIT("remote_address"), SLICE_INIT("ip")},
    [ENTRY_USER] = {SLICE_INIT("user")},
    [ENTRY_REPORT] = {SLICE_INIT("report")},
};

bool read_envoy(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct envoy_settings *envoy = target;
    for (size_t entry = 0; entry < ENTRY_COUNT; entry++)
        envoy->entries[entry] =
            (struct texts){usual_keys[entry], usual_keys[entry][1].length ? 2 : 1};
    if (!json_is_object(value))
        return read_listening(reader, value, field, &envoy->port);
    g_autoptr(json_t) port = json_copy(value);
    json_object_del(port, "auth");
    json_object_del(port, "entries");
    return read_object(reader, value, envoy_fields, envoy) &&
           read_listening(reader, port, field, &envoy->port);
}
