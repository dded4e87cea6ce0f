#include "proxy/cache_rules.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "net/spelling.h"

/* What is not a number of seconds counts as none, and so makes an answer stale. */
static int64_t seconds_as_ms(struct slice text)
{
    if (slice_starts_with(text, SLICE("\"")))
        text = slice_take(slice_skip(text, 1), text.length - 2);
    int64_t seconds = 0;
    for (size_t index = 0; index < text.length; index++) {
        if (!g_ascii_isdigit(text.data[index]))
            return 0;
        seconds = MIN(seconds * 10 + (text.data[index] - '0'), INT32_MAX);
    }
    return seconds * SECOND_MS;
}

/* Of two that disagree, the shorter holds. */
static void read_time_directive(int64_t *time_ms, struct slice value)
{
    int64_t given_ms = seconds_as_ms(value);
    *time_ms = *time_ms < 0 ? given_ms : MIN(*time_ms, given_ms);
}

static void read_directive(struct directives *directives, struct slice text)
{
    struct slice name = slice_trim(slice_cut(&text, '='));
    if (slice_equal_folded(name, SLICE("max-age")))
        read_time_directive(&directives->max_age_ms, text);
    else if (slice_equal_folded(name, SLICE("s-maxage")))
        read_time_directive(&directives->shared_max_age_ms, text);
    else if (slice_equal_folded(name, SLICE("stale-if-error")))
        read_time_directive(&directives->stale_if_error_ms, text);
    directives->no_store |= slice_equal_folded(name, SLICE("no-store"));
    directives->no_cache |= slice_equal_folded(name, SLICE("no-cache"));
    directives->is_private |= slice_equal_folded(name, SLICE("private"));
    directives->is_public |= slice_equal_folded(name, SLICE("public"));
    directives->must_revalidate |= slice_equal_folded(name, SLICE("must-revalidate"));
    directives->proxy_revalidate |= slice_equal_folded(name, SLICE("proxy-revalidate"));
}

/* The next member of a list, in which a quoted comma parts nothing. */
static struct slice next_member(struct slice *rest)
{
    size_t length = 0;
    for (bool is_quoted = false; length < rest->length && (is_quoted || rest->data[length] != ',');
         length++)
        is_quoted ^= rest->data[length] == '"';
    struct slice member = slice_trim(slice_take(*rest, length));
    *rest = slice_skip(*rest, length + 1);
    return member;
}

struct directives directives_of(const struct headers *headers)
{
    struct directives directives = {
        .max_age_ms = -1, .shared_max_age_ms = -1, .stale_if_error_ms = -1};
    for (size_t index = 0; index < headers->count; index++) {
        if (!slice_equal_folded(headers->items[index].name, SLICE("Cache-Control")))
            continue;
        for (struct slice rest = headers->items[index].value; rest.length;)
            read_directive(&directives, next_member(&rest));
    }
    return directives;
}

bool cache_is_bypassed(const struct request_head *request)
{
    const struct headers *headers = &request->headers;
    return request->upgrade.length || headers_method_override(headers).length ||
           headers_find(headers, SLICE("Range")) || headers_find(headers, SLICE("If-Match")) ||
           headers_find(headers, SLICE("If-Unmodified-Since"));
}

/* Negative if the header is missing or is no date. */
static int64_t date_in(const struct headers *headers, struct slice name)
{
    const struct slice *value = headers_find(headers, name);
    g_autofree char *text = value ? slice_duplicate(*value) : NULL;
    return text ? (int64_t)curl_getdate(text, NULL) * SECOND_MS : -1;
}

/* Negative if the answer states none. */
static int64_t stated_freshness_ms(const struct headers *headers, struct directives directives,
                                   int64_t now_ms)
{
    if (directives.shared_max_age_ms >= 0)
        return directives.shared_max_age_ms;
    if (directives.max_age_ms >= 0 || !headers_find(headers, SLICE("Expires")))
        return directives.max_age_ms;
    int64_t date_ms = date_in(headers, SLICE("Date"));
    return MAX(date_in(headers, SLICE("Expires")) - (date_ms < 0 ? now_ms : date_ms), 0);
}

static bool is_lasting(int status)
{
    return status == 200 || status == 203 || status == 204 || status == 301 || status == 308;
}

static bool is_storable(int status)
{
    return is_lasting(status) || status == 300 || status == 302 || status == 307 || status == 404 ||
           status == 405 || status == 410 || status == 414;
}

static bool lifetime_by_headers(const struct cache_rules *rules, const struct response_head *head,
                                struct directives directives, int64_t now_ms, struct lifetime *out)
{
    int64_t fresh_ms = stated_freshness_ms(&head->headers, directives, now_ms);
    if (directives.no_store || directives.no_cache || directives.is_private ||
        !(fresh_ms < 0 ? is_lasting(head->status) : is_storable(head->status)))
        return false;
    const struct slice *age = headers_find(&head->headers, SLICE("Age"));
    struct slice ages = age ? *age : (struct slice){0};
    bool may_go_stale = !directives.must_revalidate && !directives.proxy_revalidate &&
                        directives.shared_max_age_ms < 0;
    out->born_ms = now_ms - seconds_as_ms(next_member(&ages));
    out->fresh_until_ms = out->born_ms + MAX(fresh_ms, 0);
    out->until_ms = out->fresh_until_ms +
                    (may_go_stale ? MAX(rules->stale_ms, directives.stale_if_error_ms) : 0);
    return out->until_ms > now_ms;
}

bool cache_lifetime(const struct cache_rules *rules, const struct response_head *head,
                    bool is_personal, int64_t now_ms, struct lifetime *out)
{
    struct directives directives = directives_of(&head->headers);
    const struct slice *type = headers_find(&head->headers, SLICE("Content-Type"));
    bool is_for_all =
        directives.is_public || directives.must_revalidate || directives.shared_max_age_ms >= 0;
    is_for_all =
        is_for_all && !directives.is_private && !directives.no_store && !directives.no_cache;
    if ((is_personal && !is_for_all && !(rules->shared && rules->ttl_ms)) ||
        (type && slice_starts_folded(*type, SLICE("text/event-stream"))))
        return false;
    if (!rules->ttl_ms || !is_lasting(head->status))
        return lifetime_by_headers(rules, head, directives, now_ms, out);
    *out =
        (struct lifetime){now_ms, now_ms + rules->ttl_ms, now_ms + rules->ttl_ms + rules->stale_ms};
    return true;
}

struct slice cache_vary(struct arena *arena, const struct headers *headers)
{
    struct buffer names = {.arena = arena};
    /* An upstream that compresses has read Accept-Encoding, whether or not it says so. */
    bool by_encoding = headers_find(headers, SLICE("Content-Encoding")) != NULL;
    for (size_t index = 0; index < headers->count; index++) {
        if (!slice_equal_folded(headers->items[index].name, SLICE("Vary")))
            continue;
        for (struct slice rest = headers->items[index].value; rest.length;) {
            struct slice name = next_member(&rest);
            if (slice_equal_folded(name, SLICE("Accept-Encoding")))
                by_encoding = true;
            else if (name.length)
                buffer_format(&names, "%.*s,", SLICE_PRINT(name));
        }
    }
    if (by_encoding)
        buffer_append(&names, SLICE("Accept-Encoding"));
    return buffer_slice(&names);
}

static struct slice without_weakness(struct slice tag)
{
    return slice_starts_with(tag, SLICE("W/")) ? slice_skip(tag, 2) : tag;
}

static bool is_known_to_caller(const struct headers *asked, const struct headers *stored)
{
    const struct slice *tags = headers_find(asked, SLICE("If-None-Match"));
    if (!tags) {
        int64_t since_ms = date_in(asked, SLICE("If-Modified-Since"));
        int64_t modified_ms = since_ms < 0 ? -1 : date_in(stored, SLICE("Last-Modified"));
        return modified_ms >= 0 && modified_ms <= since_ms;
    }
    const struct slice *own = headers_find(stored, SLICE("ETag"));
    for (struct slice rest = *tags; rest.length;) {
        struct slice tag = without_weakness(next_member(&rest));
        if (slice_equal(tag, SLICE("*")) || (own && slice_equal(tag, without_weakness(*own))))
            return true;
    }
    return false;
}

void cache_apply_conditions(const struct request_head *request, struct response_head *head)
{
    if (head->status != 200 || !is_known_to_caller(&request->headers, &head->headers) ||
        !method_is_safe(request->method))
        return;
    head->status = 304;
    headers_remove(&head->headers, SLICE("Content-Type"));
    headers_remove(&head->headers, SLICE("Content-Encoding"));
}
