#include "llm/errors.h"

#include "base/json.h"

static const struct error_names {
    int http;
    const char *names[API_COUNT];
} error_names[] = {
#define ROW(http, openai, anthropic, gemini)                                                \
    {                                                                                       \
        http,                                                                               \
        {                                                                                   \
            [API_OPENAI] = (openai), [API_ANTHROPIC] = (anthropic), [API_GEMINI] = (gemini) \
        }                                                                                   \
    }
    ROW(401, "authentication_error", "authentication_error", "UNAUTHENTICATED"),
    ROW(403, "permission_error", "permission_error", "PERMISSION_DENIED"),
    ROW(404, "invalid_request_error", "not_found_error", "NOT_FOUND"),
    ROW(413, "invalid_request_error", "request_too_large", "INVALID_ARGUMENT"),
    ROW(429, "rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    ROW(502, "server_error", "api_error", "UNAVAILABLE"),
    ROW(503, "server_error", "api_error", "UNAVAILABLE"),
    ROW(504, "server_error", "timeout_error", "DEADLINE_EXCEEDED"),
    ROW(500, "server_error", "api_error", "INTERNAL"),
    ROW(400, "invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
#undef ROW
};

/* The last two rows stand for the rest of their classes. */
static struct slice name_of(enum llm_api api, int http)
{
    const struct error_names *row = error_names;
    while (row->http != http && row->http != http / 100 * 100)
        row++;
    return slice_of(row->names[api]);
}

static void append_error_object(struct buffer *out, enum llm_api api, const struct llm_error *error)
{
    const struct status_info *info = &status_info[error->status];
    struct slice code = slice_of(info->code);
    struct slice name = name_of(api, info->http);
    buffer_append(out, SLICE("{\"message\":"));
    json_append_string(out, error->message.length ? error->message : slice_of(info->title));
    if (api == API_GEMINI) {
        buffer_append(out, SLICE(",\"code\":"));
        buffer_append_integer(out, info->http);
        json_append_member(out, "status", name);
    }
    json_append_member(out, "type",
                       error->status == ERROR_QUOTA_EXCEEDED || api == API_GEMINI ? code : name);
    json_append_member(out, api == API_GEMINI ? "reason" : "code", code);
    if (error->param.length)
        json_append_member(out, "param", error->param);
    else if (api == API_OPENAI)
        buffer_append(out, SLICE(",\"param\":null"));
    buffer_append(out, error->members);
    buffer_append_byte(out, '}');
}

void llm_error_append(struct buffer *out, enum llm_api api, const struct llm_error *error)
{
    buffer_append(out, api == API_ANTHROPIC ? SLICE("{\"type\":\"error\",\"error\":")
                                            : SLICE("{\"error\":"));
    append_error_object(out, api, error);
    buffer_append_byte(out, '}');
}

void llm_error_append_event(struct buffer *out, struct llm_endpoint endpoint,
                            const struct llm_error *error)
{
    /* Its SDKs take an error in a data line for an empty chunk, and throw for a bare one. */
    if (endpoint.api == API_GEMINI) {
        llm_error_append(out, endpoint.api, error);
        return;
    }
    bool responses = endpoint.operation == OPERATION_RESPONSES;
    if (responses || endpoint.api == API_ANTHROPIC)
        buffer_append(out, SLICE("event: error\n"));
    buffer_append(out, SLICE("data: "));
    llm_error_append(out, endpoint.api, error);
    /* Responses documents these at the top, while its SDKs throw only for an `error` member. */
    if (responses) {
        out->length--;
        json_append_member(out, "type", SLICE("error"));
        json_append_member(out, "code", slice_of(status_info[error->status].code));
        json_append_member(out, "message", error->message);
        buffer_append(out, SLICE(",\"param\":null}"));
    }
    buffer_append(out, SLICE("\n\n"));
}
