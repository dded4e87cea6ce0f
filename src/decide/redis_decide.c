/* STINT.CHECK, STINT.HOLD, STINT.SETTLE and STINT.RELEASE. */
#include "decide/redis.h"
#include "meter/verdict.h"

static void append_problem(struct buffer *out, const struct problem *problem)
{
    resp_append_error(out, "ERR %s: %s", status_info[problem->status].code, problem->message);
}

/* Empty for a word that is absent, or is a dash in the place of one. */
static struct slice positional(const struct resp_command *command, size_t index)
{
    return index < command->count && !slice_equal(command->words[index], SLICE("-"))
               ? command->words[index]
               : (struct slice){0};
}

static struct slice lower_case(struct arena *arena, struct slice word)
{
    char *lower = arena_allocate(arena, word.length + 1);
    for (size_t index = 0; index < word.length; index++)
        lower[index] =
            (char)(word.data[index] | (g_ascii_isupper(word.data[index]) ? 'a' - 'A' : 0));
    lower[word.length] = '\0';
    return (struct slice){lower, word.length};
}

/* Reads the cost, which is at `index`, and the options after it. What they name is copied, since
 * the input is gone if the decision waits. */
static enum status read_rest(struct session *session, const struct resp_command *command,
                             size_t index, struct question *question, struct problem *problem)
{
    const struct asker *asker = &session->asker;
    struct slice cost = positional(command, index++);
    enum status status =
        cost.length ? question_set(question, asker, SLICE("cost"), cost, problem) : OK;
    while (status == OK && index < command->count) {
        struct slice name = lower_case(asker->arena, command->words[index++]);
        size_t values =
            slice_equal(name, SLICE("usage"))
                ? 2
                : !slice_equal(name, SLICE("dry_run")) && !slice_equal(name, SLICE("withcode"));
        if (index + values > command->count)
            return problem_set(problem, ERROR_INVALID, "a value is missing after %.64s", name.data);
        struct slice value =
            values ? arena_copy(asker->arena, command->words[index]) : SLICE("true");
        if (values == 2)
            status = stated_read(&question->usage, asker->arena, &asker->policy->site->settings,
                                 value, command->words[index + 1], problem);
        else if (slice_equal(name, SLICE("withcode")))
            session->wants_code = true;
        else
            status = question_set(question, asker, name, value, problem);
        index += values;
    }
    return status;
}

static void append_verdict(const struct session *session, struct buffer *out)
{
    const struct decision *decision = &session->decision;
    const struct call *call = &decision->call;
    if (call->refusal == ERROR_UNPROCESSABLE) {
        resp_append_error(out, "ERR %s: %s", status_info[call->refusal].code, call->detail);
        return;
    }
    int64_t remaining = 0;
    const struct claim *tightest = verdict_tightest(call, &remaining);
    bool is_allowed = call->refusal == OK;
    if (!is_allowed && tightest != call->blocker) {
        tightest = call->blocker;
        remaining = 0;
    }
    bool has_wait = call->blocker || call->retry_after_ms;
    resp_append_number(out, '*', 4 + (decision->ttl_ms > 0) + session->wants_code);
    resp_append_number(out, ':', is_allowed);
    resp_append_number(out, ':', tightest || !is_allowed ? remaining : -1);
    resp_append_number(out, ':', is_allowed ? 0 : has_wait ? verdict_retry_after(call) : -1);
    resp_append_number(
        out, ':',
        tightest && tightest->reset_ms != NEVER_MS ? seconds_rounded_up(tightest->reset_ms) : -1);
    if (id_is_set(decision->hold)) {
        struct buffer hold = {.arena = call->arena};
        id_append(&hold, decision->hold);
        resp_append_bulk(out, buffer_slice(&hold));
    } else if (decision->ttl_ms) {
        redis_append_null(session, out);
    }
    if (session->wants_code)
        resp_append_bulk(out, slice_of(status_info[call->refusal].code));
}

static void on_decided(struct decision *decision)
{
    struct session *session = decision->context;
    append_verdict(session, stream_output(session->stream));
    decision_end(decision);
    session_go_on(session);
}

static void decide(struct session *session, const struct resp_command *command,
                   enum purpose purpose, struct buffer *out)
{
    struct decision *decision = &session->decision;
    struct question question = {.purpose = purpose,
                                .key = positional(command, 1),
                                .route = positional(command, 2),
                                .found = session->found};
    struct problem problem;
    session->wants_code = false;
    if (read_rest(session, command, 3, &question, &problem) != OK ||
        decision_prepare(decision, &session->asker, &question, &problem) != OK) {
        append_problem(out, &problem);
        return;
    }
    decision->on_decided = on_decided;
    decision->context = session;
    session->is_waiting = !decision_take(decision);
    if (session->is_waiting)
        return;
    append_verdict(session, out);
    decision_end(decision);
}

void redis_check(struct session *session, const struct resp_command *command, struct buffer *out)
{
    decide(session, command, PURPOSE_CHECK, out);
}

void redis_hold(struct session *session, const struct resp_command *command, struct buffer *out)
{
    decide(session, command, PURPOSE_HOLD, out);
}

static void append_closure(const struct closure *closure, struct buffer *out)
{
    if (closure->problem.status != OK)
        append_problem(out, &closure->problem);
    else
        resp_append_number(out, ':', !closure->closing.repeated);
}

static void on_closed(void *context)
{
    struct session *session = context;
    append_closure(&session->closure, stream_output(session->stream));
    session_go_on(session);
}

static void close_hold(struct session *session, const struct resp_command *command,
                       struct question *question, struct buffer *out)
{
    struct closure *closure = &session->closure;
    *closure = (struct closure){
        .closing.hold = command->words[1], .on_closed = on_closed, .context = session};
    if (!question || read_rest(session, command, 2, question, &closure->problem) == OK)
        session->is_waiting = !closure_start(closure, &session->asker, question);
    if (!session->is_waiting)
        append_closure(closure, out);
}

void redis_settle(struct session *session, const struct resp_command *command, struct buffer *out)
{
    close_hold(session, command, &(struct question){.purpose = PURPOSE_SETTLE}, out);
}

void redis_release(struct session *session, const struct resp_command *command, struct buffer *out)
{
    close_hold(session, command, NULL, out);
}
