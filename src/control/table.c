/* Every call that the control port answers. */
#include "control/api.h"
#include "control/billing.h"
#include "control/nodes.h"
#include "control/objects.h"
#include "control/overview.h"
#include "control/own_link.h"
#include "control/prices.h"
#include "control/upstreams.h"
#include "control/usage.h"
#include "llm/price_import.h"

#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
#define LIST_ROW(path, kind, reading, ...) \
    {"GET", path, api_object_list, reading, .scope = (kind), \
     .parameters = PARAMETERS("limit", "after", "prefix", "search", __VA_ARGS__)}
#define OBJECT_ROWS(path, kind, reading, writing) \
    {"GET", path, api_object_get, reading, .scope = (kind)}, \
    {"PUT", path, api_object_put, writing, .scope = (kind)}, \
    {"PATCH", path, api_object_patch, writing, .scope = (kind)}, \
    {"DELETE", path, api_object_delete, writing, .scope = (kind)}
#define OWNER_ROWS(path, kind, writing) \
    OBJECT_ROWS(path, kind, PERMIT_READ, writing), \
    OBJECT_ROWS(path "/limits/{}", kind, PERMIT_READ, writing)
/* clang-format on */

const struct api_row api_rows[] = {
    {"GET", "/healthz", api_health, .open = true},
    {"GET", "/readyz", api_ready, .open = true},
    {"GET", "/metrics", api_metrics, .open = true},
    {"GET", "/openapi.json", api_openapi, .open = true},
    {"GET", "/", api_console, .open = true},
    {"GET", "/assets/{}", api_console, .open = true},
    {"GET", "/v1/session", api_session, .permission = PERMIT_ANY},
    {"POST", "/v1/session", api_sign_in, .permission = PERMIT_READ},
    {"DELETE", "/v1/session", api_sign_out, .permission = PERMIT_ANY},
    {"DELETE", "/v1/cache", api_purge_cache, PERMIT_WRITE,
     .parameters = PARAMETERS("tenant", "route", "path")},
    {"GET", "/v1/upstreams", api_upstreams, .permission = PERMIT_READ},
    {"GET", "/v1/nodes", api_nodes, PERMIT_READ, .parameters = node_parameters},
    {"POST", "/v1/nodes/{}/retire", api_node_retire, .permission = PERMIT_SYSTEM},
    {"GET", "/v1/usage", api_usage, PERMIT_READ, .parameters = usage_parameters},
    LIST_ROW("/v1/projects", SCOPE_PROJECT, PERMIT_READ, NULL),
    OWNER_ROWS("/v1/projects/{}", SCOPE_PROJECT, PERMIT_SYSTEM),
    LIST_ROW("/v1/plans", SCOPE_PLAN, PERMIT_READ, "project"),
    OWNER_ROWS("/v1/plans/{}", SCOPE_PLAN, PERMIT_WRITE),
    LIST_ROW("/v1/tenants", SCOPE_TENANT, PERMIT_READ, "project", "plan", "parent", "suspended"),
    OWNER_ROWS("/v1/tenants/{}", SCOPE_TENANT, PERMIT_WRITE),
    LIST_ROW("/v1/tenants/{}/keys", SCOPE_KEY, PERMIT_READ, "plan", "revoked"),
    OWNER_ROWS("/v1/tenants/{}/keys/{}", SCOPE_KEY, PERMIT_WRITE),
    {"POST", "/v1/tenants/{}/keys", api_secret_create, PERMIT_WRITE, .scope = SCOPE_KEY},
    {"POST", "/v1/tenants/{}/keys/{}/rotate", api_key_rotate, PERMIT_WRITE, .scope = SCOPE_KEY},
    {"POST", "/v1/tenants/{}/keys/{}/revoke", api_key_revoke, PERMIT_WRITE, .scope = SCOPE_KEY},
    LIST_ROW("/v1/tokens", SCOPE_TOKEN, PERMIT_WRITE, "project"),
    OBJECT_ROWS("/v1/tokens/{}", SCOPE_TOKEN, PERMIT_WRITE, PERMIT_WRITE),
    {"POST", "/v1/tokens", api_secret_create, PERMIT_WRITE, .scope = SCOPE_TOKEN},
    LIST_ROW("/v1/models", SCOPE_MODEL, PERMIT_READ, NULL),
    OBJECT_ROWS("/v1/models/{}", SCOPE_MODEL, PERMIT_READ, PERMIT_SYSTEM),
    {"GET", "/v1/prices", api_prices, PERMIT_READ, .parameters = price_parameters},
    {"POST", "/v1/prices/import", api_prices_import, PERMIT_SYSTEM,
     .body_max_bytes = PRICE_FILE_MAX},
    {"GET", "/v1/audit", api_audit, PERMIT_READ,
     .parameters =
         PARAMETERS("limit", "after", "project", "tenant", "kind", "name", "author", "from", "to")},
    {"POST", "/v1/import", api_import, PERMIT_WRITE, .body_max_bytes = IMPORT_MAX_BYTES,
     .parameters = PARAMETERS("dry_run", "ignore", "encoding")},
    {"GET", "/v1/events", api_events, PERMIT_READ, .parameters = event_parameters},
    {"POST", "/v1/adjustments", api_adjust, .permission = PERMIT_WRITE},
    {"POST", "/v1/explain", api_explain, .permission = PERMIT_READ},
    {"GET", "/v1/tenants/{}/limits", api_tenant_limits, PERMIT_READ,
     .parameters = PARAMETERS("key", "user", "ip", "route", "model", "site")},
    {"GET", "/v1/limits", api_owner_limits, PERMIT_READ,
     .parameters = PARAMETERS("owner", "tenant", "key", "user", "ip", "route", "model")},
    {"GET", "/v1/limits/near", api_limits_near, PERMIT_READ,
     .parameters = PARAMETERS("percent", "project", "limit")},
    {"GET", "/v1/limits/concentrated", api_limits_concentrated, PERMIT_READ,
     .parameters = PARAMETERS("share", "project", "limit")},
    {"GET", "/v1/refusals", api_refusals, PERMIT_READ,
     .parameters = PARAMETERS("tenant", "project", "limit")},
    {"GET", "/v1/live", api_live, PERMIT_READ,
     .parameters = PARAMETERS("window", "step", "project")},
    {"POST", "/v1/tenants/{}/links", api_link_create, .permission = PERMIT_WRITE},
    {"DELETE", "/v1/links", api_links_revoke, .permission = PERMIT_SYSTEM},
    {"GET", "/v1/site", api_site, .permission = PERMIT_READ},
    {"GET", "/v1/invoices", api_invoices, PERMIT_READ,
     .parameters = PARAMETERS("tenant", "from", "to", "after", "limit", "format")},
    {"GET", "/v1/tenants/{}/invoices/{}", api_invoice, PERMIT_READ,
     .parameters = PARAMETERS("format")},
    {"GET", "/v1/alerts", api_alerts, PERMIT_READ,
     .parameters = PARAMETERS("tenant", "type", "after", "limit")},
    {"POST", "/v1/alerts/test", api_alert_test, .permission = PERMIT_WRITE},
    {"GET", "/v1/deliveries", api_deliveries, PERMIT_READ,
     .parameters = PARAMETERS("state", "kind", "tenant", "after", "limit")},
    {"POST", "/v1/deliveries/retry", api_deliveries_retry, PERMIT_WRITE,
     .parameters = PARAMETERS("kind", "tenant")},
    {"GET", "/v1/deliveries/{}", api_delivery, .permission = PERMIT_READ},
    {"POST", "/v1/deliveries/{}/retry", api_delivery_retry, .permission = PERMIT_WRITE},
    {"POST", "/v1/deliveries/{}/dismiss", api_delivery_dismiss, .permission = PERMIT_SYSTEM},
    {"GET", "/v1/stripe/comparison", api_stripe_comparison, PERMIT_SYSTEM,
     .parameters = PARAMETERS("tenant", "from", "to", "after")},
    {"POST", "/stripe/events", api_stripe_event, .self_signed = true},
};
const size_t api_row_count = COUNT_OF(api_rows);

static bool path_matches(struct slice pattern, struct slice path, struct slice *names)
{
    size_t count = 0;
    memset(names, 0, PATH_NAMES_MAX * sizeof *names);
    while (pattern.length) {
        struct slice wanted = slice_cut(&pattern, '/');
        struct slice segment = slice_cut(&path, '/');
        if (slice_equal(wanted, SLICE("{}")) && segment.length)
            names[count++] = segment;
        else if (!slice_equal(wanted, segment))
            return false;
    }
    return path.length == 0;
}

static enum status decode_names(struct api_call *call, struct problem *problem)
{
    for (struct slice *name = call->names; name < call->names + PATH_NAMES_MAX && name->length;
         name++) {
        g_autofree char *decoded =
            g_uri_unescape_segment(name->data, name->data + name->length, NULL);
        if (!decoded)
            return problem_set(problem, ERROR_INVALID, "the path has a malformed escape");
        *name = arena_copy(call->arena, slice_of(decoded));
    }
    return OK;
}

enum status api_find(struct api_call *call, const struct api_row **row, struct problem *problem)
{
    struct slice method = call->request->method;
    method = slice_equal(method, SLICE("HEAD")) ? SLICE("GET") : method;
    struct buffer allowed = {.arena = call->arena};
    for (*row = api_rows; *row < api_rows + api_row_count; (*row)++) {
        if (!path_matches(slice_of((*row)->path), call->request->path, call->names))
            continue;
        if (slice_equal(method, slice_of((*row)->method)))
            return decode_names(call, problem);
        buffer_format(&allowed, "%s%s", allowed.length ? ", " : "", (*row)->method);
    }
    *row = NULL;
    if (allowed.length == 0)
        return problem_set(problem, ERROR_NOT_FOUND, "the control port has no such path");
    headers_add(&call->headers, call->arena, SLICE("Allow"), buffer_slice(&allowed));
    return problem_set(problem, ERROR_METHOD, "this path takes %s", buffer_text(&allowed));
}
