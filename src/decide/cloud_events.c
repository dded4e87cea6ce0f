#include "decide/cloud_events.h"

enum attribute { SPECVERSION, ID, SOURCE, TYPE, SUBJECT, TIME, ATTRIBUTE_COUNT };

/* Those before the subject are required. */
static const char *const headers_of[ATTRIBUTE_COUNT] = {"ce-specversion", "ce-id",      "ce-source",
                                                        "ce-type",        "ce-subject", "ce-time"};

static const char *name_of(enum attribute attribute)
{
    return headers_of[attribute] + strlen("ce-");
}

bool cloud_event_is_binary(const struct headers *headers)
{
    const struct slice *type = headers_find(headers, SLICE("Content-Type"));
    return headers_find(headers, slice_of(headers_of[SPECVERSION])) &&
           !(type && slice_starts_folded(*type, SLICE("application/cloudevents")));
}

static enum status read_event(struct question *question, struct slice *source,
                              const struct asker *asker, const struct slice *attributes,
                              const struct json_node *data, struct problem *problem)
{
    for (enum attribute attribute = 0; attribute < SUBJECT; attribute++) {
        if (attributes[attribute].length == 0)
            return problem_at(problem, ERROR_INVALID, name_of(attribute), "a CloudEvent needs %s",
                              name_of(attribute));
    }
    if (!slice_equal(attributes[SPECVERSION], SLICE("1.0")))
        return problem_at(problem, ERROR_INVALID, "specversion", "only CloudEvents 1.0 are read");
    if (node_is_set(data) && question_read(question, asker, data, problem) != OK)
        return problem_at(
            problem, problem->status,
            arena_format(asker->arena, "data%s%s", problem->field[0] ? "." : "", problem->field)
                .data,
            "%s", problem->message);
    *source = attributes[SOURCE];
    if (question->tenant.length == 0 && question->key.length == 0)
        question->tenant = attributes[SUBJECT];
    if (question_set(question, asker, SLICE("id"), attributes[ID], problem) != OK)
        return problem->status;
    return question_set(question, asker, SLICE("time"), attributes[TIME], problem);
}

enum status cloud_event_read_binary(struct question *question, struct slice *source,
                                    const struct asker *asker, const struct headers *headers,
                                    const struct json_node *data, struct problem *problem)
{
    struct slice attributes[ATTRIBUTE_COUNT] = {0};
    for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
        const struct slice *value = headers_find(headers, slice_of(headers_of[attribute]));
        if (!value || value->length == 0)
            continue;
        /* Not every sender escapes, so a percent sign that starts no escape stands for itself. */
        g_autofree char *plain =
            g_uri_unescape_segment(value->data, value->data + value->length, NULL);
        attributes[attribute] = plain ? arena_copy(asker->arena, slice_of(plain)) : *value;
    }
    return read_event(question, source, asker, attributes, data, problem);
}

enum status cloud_event_read(struct question *question, struct slice *source,
                             const struct asker *asker, const struct json_node *event,
                             struct problem *problem)
{
    if (node_is_set(MEMBER(event, "data_base64")))
        return problem_at(problem, ERROR_INVALID, "data_base64", "send the usage as JSON, in data");
    struct slice attributes[ATTRIBUTE_COUNT];
    for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++)
        attributes[attribute] =
            question_scalar(asker->arena, node_member(event, slice_of(name_of(attribute))));
    return read_event(question, source, asker, attributes, MEMBER(event, "data"), problem);
}
