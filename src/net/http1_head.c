#include "net/http1_head.h"

#include "base/clock.h"

enum { FIELD_LIMIT = 200, CONNECTION_OPTION_LIMIT = 32, LONGEST_IDLE_SECONDS = 86400 };

const struct http1_fault http1_head_too_large = {ERROR_HEAD_TOO_LARGE,
                                                 "The head is larger than 64 KiB"};
const struct http1_fault http1_trailers_too_large = {ERROR_HEAD_TOO_LARGE,
                                                     "The trailers are larger than 16 KiB"};

/* The fields that net takes out of a head. */
struct own_fields {
    struct slice host;
    int host_count;
    int64_t length;
    int64_t idle_ms;
    int coding_count;
    bool has_codings;
    bool ends_chunked;
    bool closes;
    bool keeps_alive;
    bool upgrades;
    bool names_websocket;
    bool names_other_protocol;
    bool expects_continue;
    bool expects_other;
    size_t option_count;
    struct slice *options; /* Room for CONNECTION_OPTION_LIMIT. */
};

static bool invalid(struct http1_fault *fault, const char *cause)
{
    return http1_refuse(fault, ERROR_INVALID, cause);
}

/* Takes the next item off a comma-separated list. */
static bool take_item(struct slice *list, struct slice *item)
{
    while (list->length) {
        *item = slice_trim(slice_cut(list, ','));
        if (item->length)
            return true;
    }
    return false;
}

/* Each of these notes one field's value, and returns what is wrong with it, or NULL. */

static const char *note_host(struct own_fields *own, struct slice value)
{
    own->host = value;
    return ++own->host_count > 1 ? "There is more than one Host header" : NULL;
}

static const char *note_length(struct own_fields *own, struct slice value)
{
    if (own->length != LENGTH_ABSENT)
        return "There is more than one Content-Length header";
    bool valid = !slice_starts_with(value, SLICE("-")) && slice_to_integer(value, &own->length);
    return valid ? NULL : "Content-Length is not a number in range";
}

static const char *note_codings(struct own_fields *own, struct slice value)
{
    int before = own->coding_count;
    own->has_codings = true;
    for (struct slice item; take_item(&value, &item); own->coding_count++) {
        if (own->ends_chunked)
            return "Transfer-Encoding goes on after chunked";
        own->ends_chunked = slice_equal_folded(item, SLICE("chunked"));
    }
    return own->coding_count == before ? "Transfer-Encoding is empty" : NULL;
}

static const char *note_connection(struct own_fields *own, struct slice value)
{
    for (struct slice item; take_item(&value, &item);) {
        if (slice_equal_folded(item, SLICE("keep-alive")))
            own->keeps_alive = true;
        else if (slice_equal_folded(item, SLICE("close")))
            own->closes = true;
        else if (slice_equal_folded(item, SLICE("upgrade")))
            own->upgrades = true;
        else if (own->option_count < CONNECTION_OPTION_LIMIT)
            own->options[own->option_count++] = item;
        else
            return "Connection names more than 32 headers";
    }
    return NULL;
}

static const char *note_keep_alive(struct own_fields *own, struct slice value)
{
    for (struct slice item; take_item(&value, &item);) {
        int64_t seconds = 0;
        if (slice_equal_folded(slice_cut(&item, '='), SLICE("timeout")) &&
            slice_to_integer(item, &seconds))
            own->idle_ms = CLAMP(seconds, 0, LONGEST_IDLE_SECONDS) * SECOND_MS;
    }
    return NULL;
}

static const char *note_upgrade(struct own_fields *own, struct slice value)
{
    for (struct slice item; take_item(&value, &item);) {
        bool websocket = slice_equal_folded(item, SLICE("websocket"));
        own->names_websocket |= websocket;
        own->names_other_protocol |= !websocket;
    }
    return NULL;
}

static const char *note_expect(struct own_fields *own, struct slice value)
{
    for (struct slice item; take_item(&value, &item);) {
        bool known = slice_equal_folded(item, SLICE("100-continue"));
        own->expects_continue |= known;
        own->expects_other |= !known;
    }
    return NULL;
}

static const struct own_field {
    struct slice name;
    const char *(*note)(struct own_fields *own, struct slice value);
} own_field_table[] = {
    {SLICE_INIT("Host"), note_host},
    {SLICE_INIT("Content-Length"), note_length},
    {SLICE_INIT("Connection"), note_connection},
    {SLICE_INIT("Transfer-Encoding"), note_codings},
    {SLICE_INIT("Keep-Alive"), note_keep_alive},
    {SLICE_INIT("Upgrade"), note_upgrade},
    {SLICE_INIT("Expect"), note_expect},
    {SLICE_INIT("TE"), NULL},
    {SLICE_INIT("Proxy-Connection"), NULL},
};

static const struct own_field *find_own_field(struct slice name)
{
#pragma GCC unroll 16
    for (size_t index = 0; index < COUNT_OF(own_field_table); index++) {
        const struct own_field *field = &own_field_table[index];
        if (slice_equal_folded(field->name, name))
            return field;
    }
    return NULL;
}

bool http1_take_line(struct slice *text, struct slice *line, struct http1_fault *fault)
{
    const char *end = text->length ? memchr(text->data, '\n', text->length) : NULL;
    size_t length = end ? (size_t)(end - text->data) : 0;
    if (length == 0 || memchr(text->data, '\r', length) != end - 1)
        return invalid(fault, "A line does not end in CRLF");
    *line = (struct slice){text->data, length - 1};
    *text = slice_skip(*text, length + 1);
    return true;
}

static bool parse_field(struct slice line, struct arena *arena, struct headers *headers,
                        struct own_fields *own, struct http1_fault *fault)
{
    if (line.data[0] == ' ' || line.data[0] == '\t')
        return invalid(fault, "A header is folded over several lines");
    const char *colon = memchr(line.data, ':', line.length);
    if (!colon || colon == line.data || colon[-1] == ' ' || colon[-1] == '\t')
        return invalid(fault, "A header's name is not followed by a colon");
    struct slice name = {line.data, (size_t)(colon - line.data)};
    struct slice value = slice_trim((struct slice){colon + 1, line.length - name.length - 1});

    const struct own_field *field = find_own_field(name);
    if (!field)
        headers_add(headers, arena, name, value);
    const char *cause = field && field->note ? field->note(own, value) : NULL;
    return !cause || invalid(fault, cause);
}

static bool parse_fields(struct slice text, struct arena *arena, struct headers *headers,
                         struct own_fields *own, struct http1_fault *fault)
{
    struct slice options[CONNECTION_OPTION_LIMIT];
    struct own_fields found = {.length = LENGTH_ABSENT, .options = options};
    *headers = (struct headers){0};
    for (int count = 0;; count++) {
        struct slice line;
        if (!http1_take_line(&text, &line, fault))
            return false;
        if (line.length == 0)
            break;
        if (count == FIELD_LIMIT)
            return http1_refuse(fault, ERROR_HEAD_TOO_LARGE, "There are more than 200 headers");
        if (!parse_field(line, arena, headers, &found, fault))
            return false;
    }
    for (size_t index = 0; index < found.option_count; index++)
        headers_remove(headers, options[index]);
    found.options = NULL;
    *own = found;
    return text.length == 0 || invalid(fault, "The head goes on after an empty line");
}

bool http1_parse_trailers(struct slice text, struct arena *arena, struct headers *trailers,
                          struct http1_fault *fault)
{
    struct own_fields ignored;
    return parse_fields(text, arena, trailers, &ignored, fault);
}

/* Leaves the framing at HTTP1_NO_BODY if the head states none. */
static bool settle_terms(struct slice version, const struct own_fields *own,
                         struct http1_terms *terms, struct http1_fault *fault)
{
    bool old_version = slice_equal(version, SLICE("HTTP/1.0"));
    if (!old_version && !slice_equal(version, SLICE("HTTP/1.1")))
        return invalid(fault, "The protocol is neither HTTP/1.1 nor HTTP/1.0");
    *terms = (struct http1_terms){
        .framing = own->length > 0 ? HTTP1_COUNTED : HTTP1_NO_BODY,
        .old_version = old_version,
        .keep_alive = !own->closes && (!old_version || own->keeps_alive),
        .idle_ms = own->idle_ms,
    };
    if (!own->has_codings)
        return true;
    if (old_version)
        return invalid(fault, "HTTP/1.0 has no Transfer-Encoding");
    if (own->length != LENGTH_ABSENT)
        return invalid(fault, "There is both a Content-Length and a Transfer-Encoding");
    if (!own->ends_chunked)
        return invalid(fault, "Transfer-Encoding does not end with chunked");
    if (own->coding_count > 1)
        return http1_refuse(fault, ERROR_NOT_IMPLEMENTED, "The only transfer coding is chunked");
    terms->framing = HTTP1_CHUNKED;
    return true;
}

static bool is_valid_host(struct slice host)
{
    bool bracketed = slice_starts_with(host, SLICE("["));
    size_t index = bracketed;
    for (; index < host.length; index++) {
        char letter = host.data[index];
        bool allowed = bracketed ? g_ascii_isxdigit(letter) || letter == ':' || letter == '.'
                                 : g_ascii_isalnum(letter) || letter == '.' || letter == '-' ||
                                       letter == '_' || letter == '~';
        if (!allowed)
            break;
    }
    if (index == (size_t)bracketed)
        return false;
    if (bracketed && (index == host.length || host.data[index++] != ']'))
        return false;
    if (index < host.length && host.data[index++] != ':')
        return false;
    while (index < host.length && g_ascii_isdigit(host.data[index]))
        index++;
    return index == host.length;
}

/* Moves the host of "http://host/path" into the head, and leaves the rest. */
static bool take_authority(struct slice *target, struct request_head *head,
                           struct http1_fault *fault)
{
    struct slice scheme = slice_cut(target, ':');
    if (!(slice_equal_folded(scheme, SLICE("http")) ||
          slice_equal_folded(scheme, SLICE("https"))) ||
        !slice_starts_with(*target, SLICE("//")))
        return invalid(fault, "The target is neither a path nor an http URL");
    *target = slice_skip(*target, 2);
    size_t length = 0;
    while (length < target->length && target->data[length] != '/' && target->data[length] != '?')
        length++;
    head->host = slice_take(*target, length);
    *target = slice_skip(*target, length);
    return is_valid_host(head->host) || invalid(fault, "The target's host is not valid");
}

static bool parse_target(struct slice target, struct request_head *head, struct http1_fault *fault)
{
    if (slice_equal(head->method, SLICE("CONNECT")))
        return invalid(fault, "CONNECT is not supported");
    if (target.length && memchr(target.data, '#', target.length))
        return invalid(fault, "The target has a fragment");
    bool whole_server =
        slice_equal(target, SLICE("*")) && slice_equal(head->method, SLICE("OPTIONS"));
    if (!whole_server && !slice_starts_with(target, SLICE("/")) &&
        !take_authority(&target, head, fault))
        return false;
    struct slice rest = target;
    struct slice path = slice_cut(&rest, '?');
    head->path = path.length ? path : SLICE("/");
    head->query = slice_skip(target, path.length);
    return true;
}

bool http1_parse_request(struct slice text, struct arena *arena, struct request_head *head,
                         struct http1_terms *terms, struct http1_fault *fault)
{
    struct slice line;
    struct own_fields own;
    if (!http1_take_line(&text, &line, fault) ||
        !parse_fields(text, arena, &head->headers, &own, fault))
        return false;
    head->method = slice_cut(&line, ' ');
    head->host = own.host;
    struct slice target = slice_cut(&line, ' ');
    if (!settle_terms(line, &own, terms, fault) || !parse_target(target, head, fault))
        return false;
    if (own.host_count == 0 && !terms->old_version)
        return invalid(fault, "The Host header is missing");
    if (own.host_count && !is_valid_host(own.host))
        return invalid(fault, "The Host header is not valid");
    if (own.expects_other && !terms->old_version)
        return http1_refuse(fault, ERROR_EXPECTATION, "The only expectation is 100-continue");

    bool has_body = terms->framing != HTTP1_NO_BODY;
    bool offers_websocket = own.upgrades && own.names_websocket && !has_body &&
                            !terms->old_version && slice_equal(head->method, SLICE("GET"));
    head->version = slice_skip(line, strlen("HTTP/"));
    head->upgrade = offers_websocket ? SLICE("websocket") : (struct slice){0};
    head->body_length = terms->framing == HTTP1_CHUNKED ? LENGTH_UNKNOWN : own.length;
    head->expects_continue = own.expects_continue && has_body && !terms->old_version;
    return true;
}

static void frame_response(const struct request_head *request, const struct own_fields *own,
                           struct response_head *head, struct http1_terms *terms)
{
    bool answers_head = slice_equal(request->method, SLICE("HEAD"));
    head->body_length = own->length;
    if (head->status != 101 && http1_is_bodiless(head->status, answers_head)) {
        if (head->status == 204) {
            /* A server that announces a body here may go on to send it. */
            terms->keep_alive &= terms->framing == HTTP1_NO_BODY;
            head->body_length = 0;
        }
        terms->framing = HTTP1_NO_BODY;
    } else if (head->status != 101 && terms->framing == HTTP1_CHUNKED) {
        head->body_length = LENGTH_UNKNOWN;
    } else if (head->status == 101 || own->length == LENGTH_ABSENT) {
        head->body_length = LENGTH_UNKNOWN;
        terms->framing = HTTP1_UNTIL_CLOSE;
        terms->keep_alive = false;
    }
}

bool http1_parse_response(struct slice text, const struct request_head *request,
                          struct arena *arena, struct response_head *head,
                          struct http1_terms *terms, struct http1_fault *fault)
{
    struct slice line;
    struct own_fields own;
    *head = (struct response_head){0};
    if (!http1_take_line(&text, &line, fault) ||
        !parse_fields(text, arena, &head->headers, &own, fault) ||
        !settle_terms(slice_cut(&line, ' '), &own, terms, fault))
        return false;
    struct slice digits = slice_cut(&line, ' ');
    int64_t status = 0;
    if (digits.length != 3 || !slice_to_integer(digits, &status) || status < 100)
        return invalid(fault, "The status is not valid");
    head->status = (int)status;
    if (status == 101) {
        if (!request->upgrade.length || !own.names_websocket || own.names_other_protocol)
            return invalid(fault, "The switch is to a protocol that was not offered");
        head->upgrade = request->upgrade;
    }
    frame_response(request, &own, head, terms);
    return true;
}

struct slice http1_fault_answer(struct http1_fault fault, struct arena *arena,
                                struct response_head *head)
{
    struct buffer body = {.arena = arena};
    status_open_json(&body, fault.status, fault.cause);
    buffer_append_byte(&body, '}');
    *head = (struct response_head){.status = status_info[fault.status].http,
                                   .body_length = (int64_t)body.length};
    headers_add(&head->headers, arena, SLICE("Content-Type"), SLICE("application/problem+json"));
    return buffer_slice(&body);
}
