#include "policy/routing.h"

#include "policy/path.h"
#include "policy/route_index.h"

/* Ignores case. The first star stands for one or more characters. */
static bool wildcard_matches(struct slice pattern, struct slice text)
{
    struct slice after = pattern;
    struct slice before = slice_cut(&after, '*');
    if (before.length == pattern.length)
        return slice_equal_folded(pattern, text);
    return text.length >= pattern.length &&
           slice_equal_folded(before, slice_take(text, before.length)) &&
           slice_equal_folded(after, slice_skip(text, text.length - after.length));
}

static bool any_matches(struct texts patterns, struct slice text)
{
    for (size_t index = 0; index < patterns.count; index++) {
        if (wildcard_matches(patterns.items[index], text))
            return true;
    }
    return false;
}

bool origin_allowed(struct texts allowed, struct slice origin)
{
    return any_matches(allowed, origin);
}

static struct slice bare_host(struct slice host)
{
    struct slice rest = host;
    if (slice_starts_with(host, SLICE("[")))
        return slice_take(host, slice_cut(&rest, ']').length + 1);
    host = slice_cut(&rest, ':');
    host.length -= host.length && host.data[host.length - 1] == '.';
    return host;
}

static bool method_matches(struct texts methods, struct slice method)
{
    /* Servers answer HEAD by running what they run for GET, and some take "post" for POST. */
    bool is_head = slice_equal_folded(method, SLICE("HEAD"));
    for (size_t index = 0; index < methods.count; index++) {
        if (slice_equal_folded(methods.items[index], method) ||
            (is_head && slice_equal(methods.items[index], SLICE("GET"))))
            return true;
    }
    return methods.count == 0;
}

static bool path_matches(const struct pattern *pattern, enum reading reading, struct slice path)
{
    struct slice rest = slice_skip(path, 1);
    for (size_t index = 0; index < pattern->segment_count; index++) {
        const struct path_segment *segment = &pattern->segments[index];
        struct slice before = segment->before[reading];
        struct slice after = segment->after[reading];
        if (!slice_starts_with(rest, before))
            return false;
        rest = slice_skip(rest, before.length);
        struct slice tail = slice_cut(&rest, '/');
        if (segment->is_parameter
                ? tail.length <= after.length ||
                      !slice_equal(slice_skip(tail, tail.length - after.length), after)
                : tail.length > 0)
            return false;
    }
    return pattern->open_ended || rest.length == 0;
}

struct matching {
    const struct route *from;
    const struct target *target;
    enum reading reading;
    struct slice path;
};

static bool route_matches(const struct route *route, const void *context)
{
    const struct matching *matching = context;
    const struct target *target = matching->target;
    return route >= matching->from &&
           path_matches(&route->pattern, matching->reading, matching->path) &&
           method_matches(route->pattern.methods, target->method) &&
           (route->hosts.count == 0 || any_matches(route->hosts, bare_host(target->host)));
}

static const struct route *first_match(const struct site *site, size_t from,
                                       const struct target *target, enum reading reading,
                                       struct slice path)
{
    if (from >= site->route_count)
        return NULL;
    return route_index_first(site->routes_by_path[reading], path, route_matches,
                             &(struct matching){site->routes + from, target, reading, path});
}

static bool asks_as_much(const struct route *route, const struct route *other)
{
    return route->needs_key >= other->needs_key && route->enforce >= other->enforce &&
           route->cost >= other->cost && route->price >= other->price;
}

static bool differs_only_in_case(struct slice strict, struct slice lenient)
{
    strict.length -= strict.length > lenient.length && strict.data[strict.length - 1] == '/';
    return slice_equal_folded(strict, lenient);
}

/* We cannot know which reading the upstream takes. The route that is listed first, and so is the
 * more particular, stands for both if that makes the call no cheaper. */
static const struct route *reconcile(const struct route *strict, const struct route *lenient,
                                     bool only_case)
{
    const struct route *first = MIN(strict, lenient);
    const struct route *second = MAX(strict, lenient);
    if (asks_as_much(first, second) && (only_case || second->pattern.open_ended) &&
        (first == strict || first->upstream == second->upstream))
        return first;
    return second == strict && !first->needs_key && asks_as_much(second, first) ? second : NULL;
}

/* Either route may be NULL. */
static enum status choose(const struct route *strict, const struct route *lenient, bool only_case,
                          const struct route **route, struct problem *problem)
{
    if (strict && lenient && strict != lenient) {
        *route = reconcile(strict, lenient, only_case);
        return *route ? OK
                      : problem_set(problem, ERROR_INVALID,
                                    "this spelling of the path could mean either of two routes");
    }
    /* A route without keys is open only under its own spelling. */
    *route = strict ? strict : lenient && lenient->needs_key ? lenient : NULL;
    return *route ? OK : problem_set(problem, ERROR_NOT_FOUND, "no route matches this request");
}

static enum status match_from(const struct site *site, size_t from, struct arena *arena,
                              struct target *target, const struct route **route,
                              struct problem *problem)
{
    struct slice lenient_path = {0};
    if (!slice_starts_with(target->path, SLICE("/")))
        return problem_set(problem, ERROR_NOT_FOUND, "no route matches this request");
    if (path_normalise(arena, target->path, &target->path, problem) != OK ||
        path_lenient(arena, target->path, &lenient_path, problem) != OK)
        return problem->status;
    const struct route *strict = first_match(site, from, target, READING_STRICT, target->path);
    const struct route *lenient = strict;
    if (site->has_lenient_routes || lenient_path.data != target->path.data)
        lenient = first_match(site, from, target, READING_LENIENT, lenient_path);
    bool only_case = strict != lenient && differs_only_in_case(target->path, lenient_path);
    return choose(strict, lenient, only_case, route, problem);
}

/* Many frameworks match the path as it was sent, where "/admin/../status" is under "/admin". */
static enum status match_reading(const struct site *site, struct arena *arena,
                                 struct target *target, const struct route **route,
                                 struct problem *problem)
{
    struct slice sent = target->path;
    enum status status = match_from(site, 0, arena, target, route, problem);
    if (status != OK || !target->goes_as_sent || sent.data == target->path.data)
        return status;
    if (path_has_dot_segment(arena, sent))
        return problem_set(problem, ERROR_INVALID,
                           "the path has a dot segment, which servers read differently");
    return choose(first_match(site, 0, target, READING_STRICT, sent), *route, false, route,
                  problem);
}

static bool is_one_word(struct slice method)
{
    for (size_t index = 0; index < method.length; index++) {
        if (!g_ascii_isalpha(method.data[index]) && method.data[index] != '-')
            return false;
    }
    return true;
}

/* Neither method's route can stand for the other's, since a key may be kept to one of them. */
static enum status check_override(const struct site *site, struct arena *arena, struct target sent,
                                  const struct route *route, struct problem *problem)
{
    const struct route *other = NULL;
    sent.method = sent.override;
    if (is_one_word(sent.method) && match_reading(site, arena, &sent, &other, problem) == OK &&
        other == route)
        return OK;
    return problem_set(problem, ERROR_INVALID,
                       "a header overrides the method with one that this route does not take; "
                       "send the request with that method itself");
}

enum status site_match(const struct site *site, struct arena *arena, struct target *target,
                       const struct route **route, struct problem *problem)
{
    struct target sent = *target;
    enum status status = match_reading(site, arena, target, route, problem);
    if (status == OK && sent.override.length)
        status = check_override(site, arena, sent, *route, problem);
    if (status != OK)
        *route = NULL;
    return status;
}

enum status site_match_next(const struct site *site, struct arena *arena, struct target *target,
                            const struct route **route, struct problem *problem)
{
    enum status status = OK;
    do
        status =
            match_from(site, (size_t)(*route - site->routes) + 1, arena, target, route, problem);
    while (status == OK && !(*route)->upstream);
    return status;
}
