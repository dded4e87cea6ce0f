#include "net/http1_client.h"
#include "net/http2_client.h"

bool fetch_may_repeat(const struct fetch_request *request)
{
    return request->may_resend && method_is_idempotent(request->head->method);
}

struct fetch *fetch_start(struct worker *worker, const struct fetch_request *request)
{
    return request->origin->settings.http2 ? http2_fetch_start(worker, request)
                                           : http1_fetch_start(worker, request);
}

bool fetch_write(struct fetch *fetch, struct piece piece)
{
    return fetch->operations->write(fetch, piece);
}

void fetch_pause(struct fetch *fetch)
{
    fetch->operations->set_paused(fetch, true);
}

void fetch_resume(struct fetch *fetch)
{
    fetch->operations->set_paused(fetch, false);
}

bool fetch_was_sent(const struct fetch *fetch)
{
    return fetch->operations->was_sent(fetch);
}

void fetch_release(struct fetch *fetch)
{
    fetch->operations->release(fetch);
}
