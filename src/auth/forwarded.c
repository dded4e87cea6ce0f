#include "auth/forwarded.h"

#define FORWARDED_FOR SLICE("X-Forwarded-For")

/* A balancer that nobody listed would put all callers behind one address counter. */
static void warn_of_untrusted(struct address peer)
{
    static _Atomic int64_t warned_ns;
    if (!address_is_private(peer) || !log_due(&warned_ns, HOUR_MS))
        return;
    struct buffer text = {0};
    address_append(&text, peer);
    log_message(LOG_WARNING, "untrusted_forwarded",
                "%s sends X-Forwarded-For, which is ignored; if that is your load balancer, add it "
                "to trusted_proxies",
                buffer_text(&text));
    buffer_free(&text);
}

static struct slice take_last(struct slice *list)
{
    const char *comma = memrchr(list->data, ',', list->length);
    size_t start = comma ? (size_t)(comma - list->data) + 1 : 0;
    struct slice last = slice_trim(slice_skip(*list, start));
    list->length = start ? start - 1 : 0;
    return last;
}

bool forwarded_by(const struct settings *settings, const struct headers *headers,
                  struct address *nearest)
{
    bool found = false;
    for (size_t index = headers->count; index > 0; index--) {
        if (!slice_equal_folded(headers->items[index - 1].name, FORWARDED_FOR))
            continue;
        for (struct slice list = headers->items[index - 1].value; list.length;) {
            struct slice entry = take_last(&list);
            struct address next;
            if (entry.length == 0)
                continue;
            if (!address_parse(entry, &next))
                return found;
            *nearest = next;
            found = true;
            if (!peer_is_trusted(settings, next))
                return true;
        }
    }
    return found;
}

struct address forwarded_address(const struct settings *settings, struct address peer,
                                 const struct headers *headers)
{
    struct address nearest = peer;
    if (peer_is_trusted(settings, peer))
        forwarded_by(settings, headers, &nearest);
    else if (headers_find(headers, FORWARDED_FOR))
        warn_of_untrusted(peer);
    return nearest;
}
