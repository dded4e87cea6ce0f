/* Takes a request in, has its handler run where it may block, and sends the answer. */
#include "auth/caller.h"
#include "control/api.h"

enum { BODY_MAX_BYTES = 1024 * 1024 };

/* Lives in its exchange's arena. While the job runs, only the job touches either. */
struct visit {
    struct api_call call;
    struct exchange *exchange;
    const struct api_row *row;
    struct buffer body;
    struct job job;
    bool handling;
    enum status status;
    struct problem problem;
};

static void release(struct visit *visit)
{
    json_decref(visit->call.json);
    buffer_free(&visit->call.text);
    buffer_free(&visit->body);
    exchange_release(visit->exchange);
}

static void answer(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    struct api_call *call = &visit->call;
    headers_add(&call->headers, call->arena, SLICE("Cache-Control"), SLICE("no-store"));
    if (visit->status == ERROR_INVALID_TOKEN)
        headers_add(&call->headers, call->arena, SLICE("WWW-Authenticate"), SLICE("Bearer"));
    if (visit->status == OK)
        exchange_reply(visit->exchange, call->status, &call->headers, call->type,
                       buffer_slice(&call->text));
    else
        exchange_reply_problem(visit->exchange, &call->headers, &visit->problem);
    release(visit);
}

static void handle(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    struct api_call *call = &visit->call;
    call->body = buffer_slice(&visit->body);
    call->policy = source_hold(meter_source(call->control->meter));
    visit->status = visit->row->handle(call, &visit->problem);
    source_drop(call->policy);
    if (visit->status == OK && call->json) {
        json_append(&call->text, call->json);
        buffer_append_byte(&call->text, '\n');
        call->type = SLICE("application/json");
    }
    g_clear_pointer(&call->json, json_decref);
}

static void start_job(struct visit *visit)
{
    visit->handling = true;
    worker_offload(visit->exchange->worker, &visit->job);
}

static void on_body(void *context, struct piece piece)
{
    struct visit *visit = context;
    if (visit->body.length + piece.data.length > BODY_MAX_BYTES) {
        visit->status = problem_set(&visit->problem, ERROR_TOO_LARGE,
                                    "the body can have at most %d bytes", BODY_MAX_BYTES);
        answer(&visit->job);
        return;
    }
    buffer_append(&visit->body, piece.data);
    if (piece.last)
        start_job(visit);
}

static void on_drain(G_GNUC_UNUSED void *context)
{
}

static void on_gone(void *context)
{
    struct visit *visit = context;
    if (!visit->handling)
        release(visit);
}

static enum status check_token(struct visit *visit)
{
    const struct control *control = visit->call.control;
    const struct headers *headers = &visit->exchange->request.headers;
    const struct slice *own = headers_find(headers, SLICE("Stint-Token"));
    const struct slice *general = headers_find(headers, SLICE("Authorization"));
    struct slice token = own ? *own : general ? bearer_of(*general) : (struct slice){0};

    const struct policy *policy = source_hold(meter_source(control->meter));
    struct slice named = policy->site->settings.admin_token;
    struct digest expected = named.length ? digest_of(named) : control->stored_token;
    source_drop(policy);
    struct digest given = digest_of(token);
    if (digest_equal(&expected, &given))
        return OK;
    return problem_set(&visit->problem, ERROR_INVALID_TOKEN,
                       token.length ? "this token is not known"
                                    : "send a token as \"Authorization: Bearer TOKEN\"");
}

static enum status take_in(struct visit *visit)
{
    struct api_call *call = &visit->call;
    /* Before the path is looked up, so that a stranger learns nothing of what there is. */
    if (slice_starts_with(call->request->path, SLICE("/v1/")) && check_token(visit) != OK)
        return visit->problem.status;
    if (api_find(call, &visit->row, &visit->problem) != OK)
        return visit->problem.status;
    return visit->row->open ? OK
                            : query_read(call->arena, call->request->query, visit->row->parameters,
                                         &call->query, &visit->problem);
}

static void on_request(void *context, struct exchange *exchange)
{
    static const struct exchange_events events = {on_body, on_drain, on_gone};
    struct visit *visit = ARENA_NEW(&exchange->arena, struct visit, 1);
    visit->call = (struct api_call){.control = context,
                                    .arena = &exchange->arena,
                                    .request = &exchange->request,
                                    .status = 200};
    visit->exchange = exchange;
    visit->job = (struct job){.run = handle, .finish = answer};
    exchange->events = &events;
    exchange->context = visit;

    int64_t length = exchange->request.body_length;
    visit->status = take_in(visit);
    if (visit->status == OK && visit->row->open)
        handle(&visit->job);
    if (visit->status != OK || visit->row->open)
        answer(&visit->job);
    else if (length > 0 || length == LENGTH_UNKNOWN)
        exchange_resume(exchange);
    else
        start_job(visit);
}

struct service control_service(struct control *control)
{
    return (struct service){.on_request = on_request, .context = control};
}
