#include "cli/replay.h"

#include "auth/forwarded.h"
#include "cli/access_log.h"
#include "meter/rehearsal.h"
#include "policy/routing.h"
#include "policy/schema.h"
#include "proxy/answer.h"

enum { CALLERS_MAX = 2000000 };

struct caller {
    struct slice name;
    const struct tenant *tenant; /* Made when it first calls a route that needs a key. */
    int64_t calls;
    struct effect *effects;
};

/* What one limit did to one caller. */
struct effect {
    struct effect *next;
    const struct caller *caller;
    const char *result;
    struct binding binding;
    int64_t calls;
    int64_t first_ms;
    int64_t last_ms;
    int64_t longest_wait_ms;
};

struct hour {
    int64_t start_ms;
    int64_t calls;
    int64_t refused;
};

struct replay {
    struct policy *policy;
    const struct replay_options *options;
    struct problem *problem;
    struct rehearsal *rehearsal;
    struct arena arena;
    GHashTable *callers;
    GPtrArray *effects;
    GArray *hours;
    int64_t calls, refused, delayed, passed, unrouted, not_requests, late;
    int64_t first_ms, last_ms;
};

static void count_hour(struct replay *replay, int64_t time_ms, bool refused)
{
    struct hour fresh = {.start_ms = time_ms - time_ms % HOUR_MS};
    /* A call that waited may be ruled on in the hour after its own. */
    guint at = replay->hours->len;
    while (at > 0 && g_array_index(replay->hours, struct hour, at - 1).start_ms > fresh.start_ms)
        at--;
    if (at == 0 || g_array_index(replay->hours, struct hour, at - 1).start_ms != fresh.start_ms)
        g_array_insert_val(replay->hours, at++, fresh);
    struct hour *hour = &g_array_index(replay->hours, struct hour, at - 1);
    hour->calls++;
    hour->refused += refused;
}

static struct effect *effect_of(struct replay *replay, struct caller *caller, const char *result,
                                struct binding binding)
{
    for (struct effect *effect = caller->effects; effect; effect = effect->next) {
        if (effect->binding.limit == binding.limit && effect->binding.owner == binding.owner &&
            strcmp(effect->result, result) == 0)
            return effect;
    }
    struct effect *effect = ARENA_NEW(&replay->arena, struct effect, 1);
    *effect = (struct effect){caller->effects, caller, result, binding, .first_ms = NEVER_MS};
    g_ptr_array_add(replay->effects, effect);
    return caller->effects = effect;
}

static void on_ruling(void *context, const struct past_call *call, struct ruling ruling)
{
    struct replay *replay = context;
    count_hour(replay, call->time_ms, ruling.refusal != OK);
    if (ruling.refusal == OK && !ruling.binding)
        return;
    const char *result = status_info[ruling.refusal].code;
    if (ruling.refusal != OK) {
        replay->refused++;
    } else if (ruling.waited_ms) {
        replay->delayed++;
        result = "delayed";
    } else {
        replay->passed++;
        const struct limit *limit = ruling.binding->limit;
        result = limit->grace_ms                 ? "grace"
                 : limit->excess == EXCESS_BLOCK ? "unenforced"
                                                 : excess_names[limit->excess];
    }
    struct effect *effect = effect_of(replay, call->tag, result,
                                      ruling.binding ? *ruling.binding : (struct binding){0});
    effect->calls++;
    effect->first_ms = MIN(effect->first_ms, call->time_ms);
    effect->last_ms = MAX(effect->last_ms, call->time_ms);
    effect->longest_wait_ms = MAX(effect->longest_wait_ms, ruling.waited_ms);
}

static struct caller *caller_named(struct replay *replay, struct slice name)
{
    struct caller *caller = g_hash_table_lookup(replay->callers, &name);
    if (!caller && g_hash_table_size(replay->callers) < CALLERS_MAX) {
        caller = ARENA_NEW(&replay->arena, struct caller, 1);
        caller->name = arena_copy(&replay->arena, name);
        g_hash_table_add(replay->callers, caller);
    }
    return caller;
}

static const struct tenant *tenant_of(struct replay *replay, struct caller *caller)
{
    struct slice plan = replay->options->plan;
    if (!caller->tenant && plan.length == 0)
        caller->tenant = policy_tenant_named(replay->policy, caller->name);
    if (caller->tenant)
        return caller->tenant;
    struct owner *owner = owner_create(SCOPE_TENANT, caller->name);
    if (plan.length)
        owner->plan = (struct reference){owner_id(SCOPE_PLAN, plan), plan};
    REQUIRE(policy_put(replay->policy, owner, replay->problem) == OK);
    return caller->tenant = (const struct tenant *)owner;
}

/* Behind a trusted proxy the client is whom that names, as it is for a live call. */
static struct slice find_client(const struct settings *settings, const struct access *access,
                                struct arena *arena, struct address *address)
{
    *address = access->address;
    struct header header = {SLICE("X-Forwarded-For"), {0}};
    if (settings->trusted_proxies.count)
        header.value = access_forwarded_for(access);
    if (header.value.length == 0)
        return access->client;
    *address = forwarded_address(settings, *address, &(struct headers){&header, 1, 1});
    struct buffer text = {.arena = arena};
    address_append(&text, *address);
    return buffer_slice(&text);
}

static bool add_call(struct replay *replay, const struct access *access, const struct route *route,
                     struct arena *arena)
{
    const struct replay_options *options = replay->options;
    struct past_call call = {.time_ms = access->time_ms,
                             .route = route,
                             .outcome = outcome_of_status(access->status),
                             .bytes_out = access->bytes};
    struct slice client =
        find_client(&replay->policy->site->settings, access, arena, &call.address);
    struct slice name = options->tenant.length                    ? options->tenant
                        : options->tenant_by == TENANT_BY_ADDRESS ? client
                                                                  : access->user;
    bool has_tenant = route->needs_key && (name.length || options->tenant_by == TENANT_BY_EITHER);
    struct caller *caller = caller_named(replay, has_tenant && name.length ? name : client);
    if (!caller) {
        problem_set(replay->problem, ERROR_TOO_LARGE,
                    "the logs have over %d callers; replay a shorter time", CALLERS_MAX);
        return false;
    }
    caller->calls++;
    call.tag = caller;
    call.tenant = has_tenant ? tenant_of(replay, caller) : NULL;
    replay->calls++;
    replay->late += !rehearsal_add(replay->rehearsal, &call);
    return true;
}

static bool on_line(void *context, const struct access *access)
{
    struct replay *replay = context;
    replay->first_ms = MIN(replay->first_ms, access->time_ms);
    replay->last_ms = MAX(replay->last_ms, access->time_ms);
    if (access->method.length == 0) {
        replay->not_requests++;
        return true;
    }
    alignas(max_align_t) char space[2048];
    struct arena arena;
    arena_start(&arena, space, sizeof space);
    struct target target = {access->method,
                            access->host.length ? access->host : replay->options->host,
                            .path = access->path};
    const struct route *route = NULL;
    struct problem no_route;
    bool is_routed = site_match(replay->policy->site, &arena, &target, &route, &no_route) == OK;
    replay->unrouted += !is_routed;
    bool good = !is_routed || add_call(replay, access, route, &arena);
    arena_free(&arena);
    return good;
}

static int compare_effects(const void *left, const void *right)
{
    const struct effect *first = *(struct effect *const *)left;
    const struct effect *second = *(struct effect *const *)right;
    return (first->calls < second->calls) - (first->calls > second->calls);
}

static json_t *render_effects(GPtrArray *effects)
{
    json_t *rows = json_array();
    g_ptr_array_sort(effects, compare_effects);
    for (guint index = 0; index < effects->len; index++) {
        const struct effect *effect = effects->pdata[index];
        const struct limit *limit = effect->binding.limit;
        json_array_append_new(
            rows,
            json_pack("{s:o,s:s,s:o?,s:s?,s:I,s:I,s:o,s:o,s:o*}", "caller",
                      json_from_slice(effect->caller->name), "result", effect->result, "limit",
                      limit ? json_from_slice(limit->name) : NULL, "scope",
                      limit ? scope_names[effect->binding.owner->scope] : NULL, "calls",
                      (json_int_t)effect->calls, "of", (json_int_t)effect->caller->calls, "first",
                      time_to_json(effect->first_ms), "last", time_to_json(effect->last_ms),
                      "longest_wait_ms",
                      effect->longest_wait_ms ? json_integer(effect->longest_wait_ms) : NULL));
    }
    return rows;
}

static json_t *render(const struct replay *replay, const struct access_totals *totals)
{
    const struct {
        const char *name;
        int64_t count;
    } counts[] = {
        {"lines", totals->lines},
        {"unreadable", totals->unreadable},
        {"not_requests", replay->not_requests},
        {"unrouted", replay->unrouted},
        {"late", replay->late},
        {"calls", replay->calls},
        {"refused", replay->refused},
        {"delayed", replay->delayed},
        {"past_limit", replay->passed},
        {"callers", g_hash_table_size(replay->callers)},
    };
    json_t *report = json_pack("{s:o,s:o}", "from", time_to_json(replay->first_ms), "to",
                               time_to_json(MAX(replay->last_ms, replay->first_ms)));
    for (size_t index = 0; index < COUNT_OF(counts); index++)
        json_object_set_new(report, counts[index].name, json_integer(counts[index].count));
    json_t *hours = json_array();
    for (guint index = 0; index < replay->hours->len; index++) {
        struct hour hour = g_array_index(replay->hours, struct hour, index);
        if (hour.refused)
            json_array_append_new(
                hours, json_pack("{s:o,s:I,s:I}", "hour", time_to_json(hour.start_ms), "calls",
                                 (json_int_t)hour.calls, "refused", (json_int_t)hour.refused));
    }
    json_object_set_new(report, "affected", render_effects(replay->effects));
    json_object_set_new(report, "hours", hours);
    json_object_set(report, "unreadable_lines", totals->examples);
    return report;
}

enum status replay_logs(struct policy *draft, char *const *paths,
                        const struct replay_options *options, json_t **out, struct problem *problem)
{
    struct replay replay = {.policy = draft,
                            .options = options,
                            .problem = problem,
                            .callers = g_hash_table_new(slice_hash, slice_match),
                            .effects = g_ptr_array_new(),
                            .hours = g_array_new(FALSE, FALSE, sizeof(struct hour)),
                            .first_ms = NEVER_MS};
    replay.rehearsal = rehearsal_create(draft, options->disorder_ms, on_ruling, &replay);
    struct access_totals totals;
    enum status status = access_logs_read(paths, on_line, &replay, &totals, problem);
    rehearsal_finish(replay.rehearsal);
    if (status == OK)
        *out = render(&replay, &totals);
    json_decref(totals.examples);
    g_hash_table_unref(replay.callers);
    g_ptr_array_unref(replay.effects);
    g_array_unref(replay.hours);
    arena_free(&replay.arena);
    return status;
}
