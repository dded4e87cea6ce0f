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
    id_append(out, hold);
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
    while (visit->is_batch && visit->finished < visit->prepared) {
        if (!decision_finish(&visit->decisions[visit->finished++]))
            return;
    }
    answer(visit);
}

static enum status prepare_batch(struct visit *visit, const struct json_node *batch,
                                 struct problem *problem)
{
    size_t count = 0;
    if (question_count(batch, &count, problem) != OK)
        return problem->status;
    visit->is_batch = true;
    visit->decisions = arena_allocate(visit->asker.arena, count * sizeof *visit->decisions);
    FOR_EACH_CHILD (item, batch) {
        struct question question = {.purpose = visit->question.purpose};
        struct decision *decision = &visit->decisions[visit->prepared];
        if (question_read(&question, &visit->asker, item, problem) != OK ||
            decision_prepare(decision, &visit->asker, &question, problem) != OK)
            break;
        visit->prepared++;
    }
    if (visit->prepared == count) {
        decisions_join_batch(visit->decisions, count);
        return OK;
    }
    /* Of a batch with a mistake in it, not even the refusals count. */
    for (size_t index = 0; index < visit->prepared; index++)
        visit->decisions[index].call.dry_run = true;
    return problem_in_item(problem, visit->prepared);
}

static void decide_one(struct visit *visit)
{
    struct problem problem;
    visit->decisions = arena_allocate(visit->asker.arena, sizeof *visit->decisions);
    visit->prepared =
        decision_prepare(visit->decisions, &visit->asker, &visit->question, &problem) == OK;
    if (visit->prepared)
        take_rest(visit);
    else
        visit_fail(visit, &problem);
}

static void decide(struct visit *visit, enum purpose purpose)
{
    const struct json_node *root = NULL;
    struct problem problem;
    visit->question.purpose = purpose;
    enum status status = question_scan(&visit->body, &root, &problem);
    if (status == OK)
        status = root->kind == NODE_ARRAY
                     ? prepare_batch(visit, root, &problem)
                     : question_read(&visit->question, &visit->asker, root, &problem);
    if (status != OK)
        visit_fail(visit, &problem);
    else if (visit->is_batch)
        take_rest(visit);
    else
        visit_look_ahead(visit, visit->question.key, decide_one);
}

void visit_check(struct visit *visit)
{
    decide(visit, PURPOSE_CHECK);
}

void visit_hold(struct visit *visit)
{
    decide(visit, PURPOSE_HOLD);
}

static void answer_closure(void *context)
{
    struct visit *visit = context;
    struct closing closing = visit->closure->closing;
    if (visit->closure->problem.status != OK) {
        visit_fail(visit, &visit->closure->problem);
        return;
    }
    struct buffer body = {.arena = visit->asker.arena};
    append_name(&body, SLICE("{\"hold\":"), closing.hold);
    buffer_append(&body,
                  closing.repeated ? SLICE(",\"repeated\":true") : SLICE(",\"repeated\":false"));
    buffer_append(&body, closing.late ? SLICE(",\"late\":true}") : SLICE(",\"late\":false}"));
    visit_reply(visit, 200, JSON_TYPE, buffer_slice(&body));
}

static void close_hold(struct visit *visit, const struct question *question)
{
    visit->closure = arena_allocate(visit->asker.arena, sizeof *visit->closure);
    *visit->closure = (struct closure){
        .closing.hold = visit->rest, .on_closed = answer_closure, .context = visit};
    visit->away = !closure_start(visit->closure, &visit->asker, question);
    if (!visit->away)
        answer_closure(visit);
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
