/* Takes a request in, has its handler run where it may block, and sends the answer. */
#include "control/api.h"

/* A job outlives a caller that hangs up, so connections alone do not bound them. */
enum { JOBS_MAX = 1024, STRANGERS_MAX = 256 };

/* For the whole body, so that a trickle cannot keep one of the strangers' places. */
enum { STRANGER_PATIENCE_MS = 3000 };

/* Lives in its exchange's arena. While the job runs, only the job touches either. */
struct visit {
    struct api_call call;
    struct exchange *exchange;
    const struct api_row *row;
    struct buffer body;
    struct timer deadline;
    struct job job;
    void (*after_job)(struct job *job);
    bool handling;
    bool is_gone;
    bool is_stranger;
    enum status status;
    struct problem problem;
};

static void release(struct visit *visit)
{
    timer_stop(&visit->deadline);
    if (visit->is_stranger)
        visit->call.control->strangers--;
    json_decref(visit->call.json);
    buffer_free(&visit->call.text);
    buffer_free(&visit->body);
    exchange_release(visit->exchange);
}

static void answer(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    struct api_call *call = &visit->call;
    if (!headers_find(&call->headers, SLICE("Cache-Control")))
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

static enum status identify(struct api_call *call, struct problem *problem)
{
    return call->session.proof.length
               ? token_identify_digest(call->policy, &call->session.token, &call->principal,
                                       problem)
               : token_identify(call->policy, token_in(&call->request->headers), &call->principal,
                                problem);
}

/* The principal borrows from the call's policy. With no row, any token will do. */
static enum status check_token(struct visit *visit)
{
    struct api_call *call = &visit->call;
    if (visit->row && visit->row->self_signed)
        return OK;
    if (identify(call, &visit->problem) != OK)
        return visit->problem.status;
    return visit->row ? principal_check(&call->principal, visit->row->permission, &visit->problem)
                      : OK;
}

static void handle(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    struct api_call *call = &visit->call;
    call->row = visit->row;
    call->body = buffer_slice(&visit->body);
    call->policy = source_hold(meter_source(call->control->meter));
    /* Again, since the token may have been deleted while the body arrived. */
    visit->status = visit->row->open ? OK : check_token(visit);
    if (visit->status == OK)
        visit->status = visit->row->handle(call, &visit->problem);
    source_drop(call->policy);
    if (visit->status == OK && call->json) {
        json_append(&call->text, call->json);
        buffer_append_byte(&call->text, '\n');
        call->type = SLICE("application/json");
    }
    g_clear_pointer(&call->json, json_decref);
}

static enum status refuse_for_room(struct visit *visit, const char *cause)
{
    headers_add(&visit->call.headers, visit->call.arena, SLICE("Retry-After"), SLICE("1"));
    return problem_set(&visit->problem, ERROR_UNAVAILABLE, "%s", cause);
}

static void finish_job(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    visit->call.control->jobs--;
    visit->after_job(job);
}

static void start_job(struct visit *visit, void (*run)(struct job *job),
                      void (*after)(struct job *job))
{
    if (++visit->call.control->jobs > JOBS_MAX) {
        visit->call.control->jobs--;
        visit->status = refuse_for_room(visit, "too many calls to the API are under way");
        answer(&visit->job);
        return;
    }
    visit->handling = true;
    visit->job = (struct job){.run = run, .finish = finish_job};
    visit->after_job = after;
    worker_offload(visit->exchange->worker, &visit->job);
}

static void on_body(void *context, struct piece piece)
{
    struct visit *visit = context;
    size_t most = visit->row->body_max_bytes ?: BODY_MAX_BYTES;
    if (visit->body.length + piece.data.length > most) {
        visit->status = problem_set(&visit->problem, ERROR_TOO_LARGE,
                                    "the body can have at most %zu bytes", most);
        answer(&visit->job);
        return;
    }
    buffer_append(&visit->body, piece.data);
    if (piece.last) {
        timer_stop(&visit->deadline);
        start_job(visit, handle, answer);
    }
}

static void on_deadline(struct timer *timer)
{
    struct visit *visit = CONTAINER_OF(timer, struct visit, deadline);
    visit->status = problem_set(&visit->problem, ERROR_REQUEST_TIMEOUT,
                                "the body must arrive within %d ms", STRANGER_PATIENCE_MS);
    answer(&visit->job);
}

static void read_body(struct visit *visit)
{
    visit->deadline.fire = on_deadline;
    if (visit->is_stranger)
        timer_start(visit->exchange->worker, &visit->deadline, STRANGER_PATIENCE_MS);
    exchange_resume(visit->exchange);
}

static void on_drain(G_GNUC_UNUSED void *context)
{
}

static void on_gone(void *context)
{
    struct visit *visit = context;
    visit->is_gone = true;
    if (!visit->handling)
        release(visit);
}

static enum status take_in(struct visit *visit)
{
    struct api_call *call = &visit->call;
    enum status status = api_find(call, &visit->row, &visit->problem);
    if (visit->row ? visit->row->open : !slice_starts_with(call->request->path, SLICE("/v1/")))
        return status;
    call->policy = source_hold(meter_source(call->control->meter));
    enum status refusal = check_token(visit);
    source_drop(call->policy);
    if (refusal != OK) {
        /* A stranger learns nothing of what there is. */
        headers_remove(&call->headers, SLICE("Allow"));
        return refusal;
    }
    return status != OK ? status
                        : query_read(call->arena, call->request->query, visit->row->parameters,
                                     &call->query, &visit->problem);
}

static void proceed(struct visit *visit)
{
    struct exchange *exchange = visit->exchange;
    int64_t length = exchange->request.body_length;
    visit->status = take_in(visit);
    visit->is_stranger = visit->status == OK && visit->row->self_signed;
    if (visit->is_stranger && ++visit->call.control->strangers > STRANGERS_MAX)
        visit->status = refuse_for_room(visit, "too many signed events are being received");
    if (visit->status == OK && visit->row->open)
        handle(&visit->job);
    if (visit->status != OK || visit->row->open)
        answer(&visit->job);
    else if (length_has_body(length))
        read_body(visit);
    else
        start_job(visit, handle, answer);
}

static void resume_session(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    visit->status = session_resume(visit->call.control->store, &visit->call.session,
                                   clock_wall_ms(), &visit->problem);
}

/* No body is read before the session is known to be good. */
static void on_session(struct job *job)
{
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    visit->handling = false;
    if (visit->is_gone)
        release(visit);
    else if (visit->status != OK)
        answer(job);
    else
        proceed(visit);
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
    exchange->events = &events;
    exchange->context = visit;

    visit->call.session = session_in(&exchange->request.headers);
    if (visit->call.session.proof.length)
        start_job(visit, resume_session, on_session);
    else
        proceed(visit);
}

struct service control_service(struct control *control)
{
    return (struct service){.on_request = on_request, .context = control};
}

enum status api_read_json(const struct api_call *call, json_t **out, struct problem *problem)
{
    struct slice text = call->body.length ? call->body : SLICE("{}");
    json_error_t error;
    g_autoptr(json_t) value =
        json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!value) {
        /* Jansson goes on to quote the text, which may be a secret. */
        const char *quote = strstr(error.text, " near ");
        return problem_set(problem, ERROR_INVALID,
                           "the body is not JSON: %.*s at line %d, column %d",
                           (int)(quote ? (size_t)(quote - error.text) : strlen(error.text)),
                           error.text, error.line, error.column);
    }
    if (!json_is_object(value))
        return problem_set(problem, ERROR_INVALID, "the body must be a JSON object");
    *out = g_steal_pointer(&value);
    return OK;
}
