#include "control/own_queue.h"

#include <inttypes.h>

#include "proxy/queue_result.h"

enum { PAGE_CALLS = 100 };

/* A JWT's user, and a key that is kept to some routes or pages, see only their own calls. */
static struct queued_filter sight_of(const struct facts *facts)
{
    const struct key *key = facts->key;
    bool is_narrow = caller_is_public(facts) || (key && key->terms->routes.count);
    return (struct queued_filter){.tenant = facts->tenant->owner.name,
                                  .key = is_narrow ? key->owner.name : SLICE(""),
                                  .user = key ? SLICE("") : facts->user};
}

struct showing {
    struct own_call *call;
    int64_t count;
    int64_t last_place;
    enum queued_state state;
};

static void show_one(void *context, const struct queued *queued)
{
    struct showing *showing = context;
    struct queued_filter sight = sight_of(showing->call->facts);
    if (!slice_equal(sight.tenant, queued->tenant) ||
        (sight.key.length && !slice_equal(sight.key, queued->key)) ||
        (sight.user.length && !slice_equal(sight.user, queued->user)))
        return;
    showing->count++;
    showing->state = queued->state;
    queued_append(&showing->call->body, showing->call->arena, queued);
}

/* Another's call is not found, in the same words as one that does not exist. */
static enum status find(struct showing *showing, struct id *id, struct problem *problem)
{
    struct own_call *call = showing->call;
    call->type = SLICE("application/json");
    enum status status = id_parse(slice_skip(call->request->path, sizeof QUEUE_PATH), id)
                             ? queued_get(queue_store(call->queue), *id, show_one, showing, problem)
                             : ERROR_NOT_FOUND;
    if (status == ERROR_NOT_FOUND || (status == OK && showing->count == 0))
        return problem_set(problem, ERROR_NOT_FOUND,
                           "there is no such queued call, or its result is no longer kept");
    return status;
}

enum status own_queue_get(struct own_call *call, G_GNUC_UNUSED const struct query *query,
                          struct problem *problem)
{
    struct id id;
    return find(&(struct showing){.call = call}, &id, problem);
}

enum status own_queue_cancel(struct own_call *call, const struct query *query,
                             struct problem *problem)
{
    struct showing showing = {.call = call};
    struct id id;
    enum status status = find(&showing, &id, problem);
    if (status != OK || showing.state == QUEUED_CANCELLED)
        return status;
    call->body.length = 0;
    status = showing.state == QUEUED_WAITING ? queue_cancel(call->queue, id) : ERROR_CONFLICT;
    if (status == OK)
        return own_queue_get(call, query, problem);
    return problem_set(problem, status,
                       status == ERROR_CONFLICT ? "the call is no longer waiting"
                                                : "the queue cannot be written at the moment");
}

static void show_next(void *context, const struct queued *queued)
{
    struct showing *showing = context;
    if (showing->count++ == PAGE_CALLS)
        return;
    if (showing->count > 1)
        buffer_append_byte(&showing->call->body, ',');
    queued_append(&showing->call->body, showing->call->arena, queued);
    showing->last_place = queued->place;
}

enum status own_queue_list(struct own_call *call, const struct query *query,
                           struct problem *problem)
{
    struct queued_filter filter = sight_of(call->facts);
    struct showing showing = {.call = call};
    struct slice after = query_get(query, "after");
    unsigned state = QUEUED_STATE_COUNT;
    /* Its calls are many visitors', and only an id that cannot be guessed keeps them apart. */
    if (caller_is_public(call->facts))
        return problem_set(problem, ERROR_FORBIDDEN,
                           "a key for browsers can ask for a call only by its id");
    if (query_choice(query, "state", queued_state_names, &state, problem) != OK)
        return problem->status;
    if (after.length && !slice_to_integer(after, &filter.after_place))
        return problem_at(problem, ERROR_INVALID, "after", "after must be the last page's next");
    filter.state = state;
    filter.limit = PAGE_CALLS + 1;
    call->type = SLICE("application/json");
    buffer_append(&call->body, SLICE("{\"calls\":["));
    if (queued_list(queue_store(call->queue), &filter, show_next, &showing, problem) != OK)
        return problem->status;
    if (showing.count > PAGE_CALLS)
        buffer_format(&call->body, "],\"next\":\"%" PRId64 "\"}", showing.last_place);
    else
        buffer_append(&call->body, SLICE("],\"next\":null}"));
    return OK;
}
