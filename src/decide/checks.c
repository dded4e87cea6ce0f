/* The decision API's checks and holds. */
#include "decide/question_json.h"
#include "decide/visit.h"
#include "meter/verdict.h"

enum { VERDICT_BYTES = 768 };

static void append_name(struct buffer *out, struct slice lead, struct slice name)
{
    if (name.length == 0)
        return;
    buffer_append(out, lead);
    json_append_string(out, name);
}

static void append_hold(struct buffer *out, struct id hold)
{
    buffer_append(out, SLICE(",\"hold\":\""));
    hold_id_append(out, hold);
    buffer_append(out, SLICE("\",\"expires\":\""));
    time_append(out, hold_deadline_s(hold) * SECOND_MS);
    buffer_append_byte(out, '"');
}

/* A refusal has the members of the proxy's, so that an application can pass it on as it is. */
static void append_verdict(struct buffer *out, const struct decision *decision)
{
    const struct call *call = &decision->call;
    if (call->refusal == OK) {
        buffer_append(out, SLICE("{\"allowed\":true,\"code\":\"ok\""));
    } else {
        struct slice problem = verdict_problem(call);
        buffer_append(out, slice_take(problem, problem.length - 1));
        buffer_append(out, SLICE(",\"allowed\":false"));
    }
    if (!call->blocker) {
        buffer_append(out, SLICE(",\"retry_after\":"));
        buffer_append_integer(out, call->retry_after_ms ? verdict_retry_after(call) : 0);
    }
    if (call->facts.tenant)
        append_name(out, SLICE(",\"tenant\":"), call->facts.tenant->owner.name);
    if (call->record)
        append_name(out, SLICE(",\"call\":"), meter_call_id(decision->meter, call));
    if (id_is_set(decision->hold))
        append_hold(out, decision->hold);
    if (decision->repeated)
        buffer_append(out, SLICE(",\"repeated\":true"));
    buffer_append(out, SLICE(",\"limits\":"));
    verdict_append_limits(out, call);
    buffer_append_byte(out, '}');
}

static void answer(struct visit *visit)
{
    struct buffer body = {.arena = visit->asker.arena};
    buffer_reserve(&body, VERDICT_BYTES);
    if (visit->is_batch) {
        buffer_append_byte(&body, '[');
        for (size_t index = 0; index < visit->prepared; index++) {
            buffer_append(&body, index ? SLICE(",") : SLICE(""));
            append_verdict(&body, &visit->decisions[index]);
        }
        buffer_append_byte(&body, ']');
        visit_reply(visit, 200, JSON_TYPE, buffer_slice(&body));
        return;
    }
    const struct call *call = &visit->decisions->call;
    if (call->refusal == ERROR_UNPROCESSABLE) {
        struct problem problem;
        problem_at(&problem, call->refusal, "id", "%s", call->detail);
        visit_fail(visit, &problem);
        return;
    }
    append_verdict(&body, visit->decisions);
    verdict_add_headers(call, &visit->headers);
    visit_reply(visit, 200, JSON_TYPE, buffer_slice(&body));
}

static void take_rest(struct visit *visit);

static void on_decided(struct decision *decision)
{
    take_rest(decision->context);
}

static void take_rest(struct visit *visit)
{
    while (visit->taken < visit->prepared) {
        struct decision *decision = &visit->decisions[visit->taken++];
        decision->on_decided = on_decided;
        decision->context = visit;
        if (!decision_take(decision))
            return;
    }
    answer(visit);
}

static enum status prepare(struct visit *visit, enum purpose purpose, struct problem *problem)
{
    const struct json_node *root = NULL;
    size_t count = 0;
    if (question_scan(&visit->body, &root, problem) != OK ||
        question_count(root, &count, problem) != OK)
        return problem->status;
    visit->is_batch = root->kind == NODE_ARRAY;
    visit->decisions = arena_allocate(visit->asker.arena, count * sizeof *visit->decisions);
    const struct json_node *item = root + visit->is_batch;
    for (; visit->prepared < count; visit->prepared++, item += item->size) {
        struct question question = {.purpose = purpose};
        if (question_read(&question, &visit->asker, item, problem) != OK ||
            decision_prepare(&visit->decisions[visit->prepared], &visit->asker, &question,
                             problem) != OK)
            return visit->is_batch ? problem_in_item(problem, visit->prepared) : problem->status;
    }
    return OK;
}

static void decide(struct visit *visit, enum purpose purpose)
{
    struct problem problem;
    if (prepare(visit, purpose, &problem) == OK) {
        take_rest(visit);
        return;
    }
    /* Of a batch with a mistake in it, not even the refusals count. */
    for (size_t index = 0; index < visit->prepared; index++)
        visit->decisions[index].call.dry_run = true;
    visit_fail(visit, &problem);
}

void visit_check(struct visit *visit)
{
    decide(visit, PURPOSE_CHECK);
}

void visit_hold(struct visit *visit)
{
    decide(visit, PURPOSE_HOLD);
}

static void close_hold(struct visit *visit, const struct question *question)
{
    struct closing closing = {.hold = visit->rest};
    struct problem problem;
    if (decision_close(&visit->asker, question, &closing, &problem) != OK) {
        visit_fail(visit, &problem);
        return;
    }
    struct buffer body = {.arena = visit->asker.arena};
    append_name(&body, SLICE("{\"hold\":"), closing.hold);
    buffer_append(&body,
                  closing.repeated ? SLICE(",\"repeated\":true") : SLICE(",\"repeated\":false"));
    buffer_append(&body, closing.late ? SLICE(",\"late\":true}") : SLICE(",\"late\":false}"));
    visit_reply(visit, 200, JSON_TYPE, buffer_slice(&body));
}

void visit_settle(struct visit *visit)
{
    struct question question = {.purpose = PURPOSE_SETTLE};
    const struct json_node *root = NULL;
    struct problem problem;
    if (visit->body.length && (question_scan(&visit->body, &root, &problem) != OK ||
                               question_read(&question, &visit->asker, root, &problem) != OK))
        visit_fail(visit, &problem);
    else
        close_hold(visit, &question);
}

void visit_release(struct visit *visit)
{
    close_hold(visit, NULL);
}
