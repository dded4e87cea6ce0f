#include "base/status.h"

#include <glib.h>
#include <stdarg.h>

#include "base/json.h"

#define AS_ROW(id, http, code, title) [id] = {http, code, title},
const struct status_info status_info[STATUS_COUNT] = {STATUSES(AS_ROW)};

__attribute__((format(printf, 4, 0))) static void describe(struct problem *problem,
                                                           enum status status, const char *field,
                                                           const char *format, va_list arguments)
{
    /* Built apart, since the arguments may point into the problem that they replace. */
    struct problem next = {.status = status};
    g_strlcpy(next.field, field, sizeof next.field);
    g_vsnprintf(next.message, sizeof next.message, format, arguments);
    *problem = next;
}

enum status problem_set(struct problem *problem, enum status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(problem, status, "", format, arguments);
    va_end(arguments);
    return status;
}

enum status problem_at(struct problem *problem, enum status status, const char *field,
                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(problem, status, field, format, arguments);
    va_end(arguments);
    return status;
}

void status_open_json(struct buffer *out, enum status status, const char *detail)
{
    buffer_append(out, SLICE("{\"status\":"));
    buffer_append_integer(out, status_info[status].http);
    json_append_member(out, "title", slice_of(status_info[status].title));
    json_append_member(out, "code", slice_of(status_info[status].code));
    if (detail && *detail)
        json_append_member(out, "detail", slice_of(detail));
}

void problem_to_json(struct buffer *out, const struct problem *problem)
{
    status_open_json(out, problem->status, problem->message);
    if (problem->field[0])
        json_append_member(out, "field", slice_of(problem->field));
    buffer_append_byte(out, '}');
}
