#include "proxy/cors.h"

#include "meter/verdict.h"
#include "proxy/answer.h"
#include "proxy/relay.h"

#define ALLOW_ORIGIN SLICE("Access-Control-Allow-Origin")

const struct slice *cors_asked_method(const struct request_head *request, struct slice origin)
{
    /* A preflight goes free, so nothing that carries a body or a tunnel may pass for one. */
    bool is_bare = (request->body_length == 0 || request->body_length == LENGTH_ABSENT) &&
                   request->upgrade.length == 0;
    return origin.length && is_bare && slice_equal(request->method, SLICE("OPTIONS"))
               ? headers_find(&request->headers, SLICE("Access-Control-Request-Method"))
               : NULL;
}

void cors_add_headers(const struct passage *passage, struct headers *headers)
{
    const struct call *call = &passage->call;
    const struct cors *cors = &call->policy->site->settings.cors;
    if (cors->origins.count == 0)
        return;
    headers_add(headers, call->arena, SLICE("Vary"), SLICE("Origin"));
    if (call->facts.origin.length == 0 || !origin_allowed(cors->origins, call->facts.origin))
        return;
    if (!headers_find(headers, ALLOW_ORIGIN)) {
        headers_add(headers, call->arena, ALLOW_ORIGIN,
                    texts_include(cors->origins, SLICE("*")) ? SLICE("*") : call->facts.origin);
        if (cors->credentials)
            headers_add(headers, call->arena, SLICE("Access-Control-Allow-Credentials"),
                        SLICE("true"));
    }
    headers_add(headers, call->arena, SLICE("Access-Control-Expose-Headers"), verdict_header_names);
}

static void drop_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    if (piece.last)
        relay_piece(passage, filter->next, (struct piece){.last = true});
}

/* Many handlers answer any method alike, and would serve a caller that has no key. */
static void withhold_body(struct filter *filter, struct passage *passage,
                          struct response_head *head)
{
    /* Reading a small body away keeps the connection. One of unknown length may never end. */
    enum { DRAINED_MAX_BYTES = 16 * 1024 };
    bool is_small = head->body_length > 0 && head->body_length <= DRAINED_MAX_BYTES;
    bool has_body = relay_has_body(passage, head);
    if (has_body) {
        head->body_length = 0;
        headers_remove(&head->headers, SLICE("Content-Encoding"));
    }
    relay_head(passage, filter->next, head);
    if (has_body && !is_small)
        relay_piece(passage, filter->next, (struct piece){.last = true});
}

enum flow step_preflight(struct passage *passage)
{
    const struct call *call = &passage->call;
    const struct cors *cors = &call->policy->site->settings.cors;
    const struct route *route = call->facts.route;
    if (!passage->is_preflight)
        return FLOW_NEXT;
    bool may_go_on = route && !route->price && !route->upstream->price &&
                     !upstream_has_credentials(route->upstream);
    if (cors->origins.count == 0 && may_go_on) {
        struct filter *filter = ARENA_NEW(call->arena, struct filter, 1);
        filter->on_head = withhold_body;
        filter->on_piece = drop_piece;
        relay_add(passage, filter);
        return FLOW_NEXT;
    }

    /* An answer with no Access-Control headers is how a browser is told no. */
    struct headers headers = {0};
    if (origin_allowed(cors->origins, call->facts.origin)) {
        const struct slice *asked = headers_find(&passage->exchange->request.headers,
                                                 SLICE("Access-Control-Request-Headers"));
        headers_add(&headers, call->arena, SLICE("Access-Control-Allow-Methods"),
                    passage->target.method);
        if (asked)
            headers_add(&headers, call->arena, SLICE("Access-Control-Allow-Headers"), *asked);
        headers_add(&headers, call->arena, SLICE("Access-Control-Max-Age"),
                    arena_integer(call->arena, cors->max_age_ms / SECOND_MS));
    }
    return answer_whole(passage, 204, &headers, SLICE(""), SLICE(""));
}
