#include "proxy/failures.h"

#include <curl/curl.h>

#include "base/amount.h"
#include "base/json_node.h"

/* Where callers bring their own keys, the account that is empty is one caller's. */
static bool may_be_empty_account(const struct upstream *upstream, int status)
{
    bool is_provider = upstream_has_credentials(upstream) || upstream_is_priced(upstream);
    return is_provider && !upstream->forward_key &&
           (status == 400 || status == 402 || status == 403);
}

bool failure_may_hide_in(const struct upstream *upstream, const struct response_head *head)
{
    if (may_be_empty_account(upstream, head->status))
        return true;
    const struct slice *type = headers_find(&head->headers, SLICE("Content-Type"));
    /* Holding back a stream to look at its end would stall it. */
    bool streams = type && (slice_starts_folded(*type, SLICE("text/event-stream")) ||
                            slice_starts_folded(*type, SLICE("application/grpc")) ||
                            slice_contains(*type, SLICE("ndjson")));
    return upstream->safeguards.error_if.count && head->status >= 200 && !streams;
}

/* Only fields and openings that the provider words itself: a caller can get text of its own quoted
 * in the middle of a message, and must not be able to open the breaker with it. */
static bool says_account_is_empty(const struct json_node *root)
{
    static const char *const codes[] = {"insufficient_quota", "billing_error",
                                        "billing_hard_limit_reached", "billing_not_active"};
    const struct json_node *error = MEMBER(root, "error");
    for (size_t index = 0; index < COUNT_OF(codes); index++) {
        if (node_equals(MEMBER(error, "code"), slice_of(codes[index])) ||
            node_equals(MEMBER(error, "type"), slice_of(codes[index])))
            return true;
    }
    return slice_starts_folded(node_string(MEMBER(error, "message")),
                               SLICE("Your credit balance is too low"));
}

/* A star would also match the error that answers one caller's mistake, so it is only for a 2xx. */
static bool shows(const struct json_node *root, int status, const struct error_sign *sign)
{
    const struct json_node *node = root;
    for (struct slice rest = sign->path; rest.length;)
        node = node_member(node, slice_cut(&rest, '.'));
    for (size_t index = 0; node && index < sign->values.count; index++) {
        struct slice value = sign->values.items[index];
        if (slice_equal(value, SLICE("*"))
                ? status < 300 && node_is_set(node) && !slice_equal(node_text(node), SLICE("false"))
                : node_equals(node, value) || slice_equal(node_text(node), value))
            return true;
    }
    return false;
}

bool failure_hides_in(const struct upstream *upstream, int status, const struct buffer *body)
{
    const char *fault = NULL;
    const struct json_node *root = body->length ? json_scan_buffer(body, &fault) : NULL;
    if (may_be_empty_account(upstream, status) && (status == 402 || says_account_is_empty(root)))
        return true;
    const struct error_signs *signs = &upstream->safeguards.error_if;
    for (size_t index = 0; root && index < signs->count; index++) {
        if (shows(root, status, &signs->items[index]))
            return true;
    }
    return false;
}

int64_t failure_pause_ms(const struct response_head *head)
{
    const struct slice *header = headers_find(&head->headers, SLICE("Retry-After"));
    if (!header || (head->status != 429 && head->status != 503))
        return 0;
    int64_t pause_ms = 0;
    if (decimal_parse(*header, 3, &pause_ms))
        return MAX(pause_ms, 0);
    g_autofree char *date = slice_duplicate(*header);
    time_t until = curl_getdate(date, NULL);
    return until < 0 ? 0 : MAX(until * SECOND_MS - clock_wall_ms(), 0);
}
