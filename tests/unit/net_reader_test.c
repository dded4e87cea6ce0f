#include <glib.h>

#include "net/http1_reader.h"
#include "support/unit.h"

struct reading {
    struct http1_reader reader;
    struct arena arena;
    struct buffer summary;
};

static void summarize_fields(struct buffer *out, const struct headers *headers)
{
    for (size_t index = 0; headers && index < headers->count; index++)
        buffer_format(out, "[%.*s=%.*s]", SLICE_PRINT(headers->items[index].name),
                      SLICE_PRINT(headers->items[index].value));
}

static enum http1_result read_head(struct reading *reading, struct slice *input)
{
    struct slice text;
    struct request_head head;
    struct http1_terms terms;
    enum http1_result result = http1_read_head(&reading->reader, input, &text);
    if (result != HTTP1_FOUND)
        return result;
    if (!http1_parse_request(text, &reading->arena, &head, &terms, &reading->reader.fault))
        return HTTP1_FAULTY;
    buffer_format(&reading->summary, "%.*s %.*s %.*s %.*s %.*s", SLICE_PRINT(head.method),
                  SLICE_PRINT(head.host), SLICE_PRINT(head.path), SLICE_PRINT(head.query),
                  SLICE_PRINT(head.upgrade));
    summarize_fields(&reading->summary, &head.headers);
    http1_reader_expect(&reading->reader, terms.framing, head.body_length);
    return result;
}

static enum http1_result read_piece(struct reading *reading, struct slice *input)
{
    struct piece piece;
    enum http1_result result =
        http1_read_piece(&reading->reader, input, false, &reading->arena, &piece);
    buffer_append(&reading->summary, piece.data);
    summarize_fields(&reading->summary, piece.trailers);
    return result;
}

/* Offers `first` bytes and then `step` more at a time, each time at a new address. */
static void check_split(const char *request, const char *expected, size_t first, size_t step)
{
    struct reading reading = {.summary.arena = &reading.arena};
    struct http1_reader *reader = &reading.reader;
    struct slice rest = slice_of(request);
    enum http1_result result = HTTP1_NEEDS_INPUT;
    http1_reader_start(reader, HTTP_REQUEST);
    for (size_t offered = first; result == HTTP1_NEEDS_INPUT; offered += step) {
        bool is_everything = offered >= rest.length;
        struct slice input = arena_copy(&reading.arena, slice_take(rest, offered));
        size_t before = input.length;
        do {
            result = reader->stage == HTTP1_AT_HEAD ? read_head(&reading, &input)
                                                    : read_piece(&reading, &input);
        } while (result == HTTP1_FOUND && reader->stage != HTTP1_AT_END);
        rest = slice_skip(rest, before - input.length);
        offered = input.length;
        if (is_everything && result == HTTP1_NEEDS_INPUT)
            fail_msg("still waiting after %s", request);
    }
    if (result == HTTP1_FAULTY) {
        reading.summary.length = 0;
        buffer_append_integer(&reading.summary, status_info[reader->fault.status].http);
    } else {
        buffer_format(&reading.summary, "|%.*s", SLICE_PRINT(rest));
    }
    if (strcmp(buffer_text(&reading.summary), expected) != 0)
        fail_msg("%.200s\ngave %.200s\nand not %s", request, reading.summary.data, expected);
    arena_free(&reading.arena);
}

static void check(const char *request, const char *expected)
{
    check_split(request, expected, 1, 1);
    for (size_t first = 1; first <= strlen(request); first++)
        check_split(request, expected, first, strlen(request));
}

#define POST "POST / HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

TEST(requests_read_alike_at_every_split)
{
    check("\r\nGET /a?b=c HTTP/1.1\r\nhOST: h:80\r\nA:  b \r\nE:\r\n\r\nnext",
          "GET h:80 /a ?b=c [A=b][E=]|next");
    check("GET / HTTP/1.0\r\n\r\n", "GET  /  |");
    check("GET http://[::1]:8?q HTTP/1.1\r\nHost: other\r\n\r\n", "GET [::1]:8 / ?q |");
    check("OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n", "OPTIONS h *  |");
    check(POST "Content-Length: 3\r\n\r\nabcnext", "POST h /  abc|next");
    check(CHUNKED "2;x=\"y\"\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\nHost: x\r\n\r\nnext",
          "POST h /  ab0123456789[Sum=1]|next");
    check(POST "X: 1\r\nConnection: x, close\r\nTE: trailers\r\nKeep-Alive: 1\r\nY: 2\r\n\r\n",
          "POST h /  [Y=2]|");
    check("GET / HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n\r\nframe",
          "GET h /  websocket|frame");
    check(POST "Connection: Upgrade\r\nUpgrade: h2c\r\nTransfer-Encoding: chunked\r\n\r\n"
               "1\r\na\r\n0\r\n\r\n",
          "POST h /  a|");
}

TEST(ambiguous_requests_are_refused_at_every_split)
{
    static const char *const requests[] = {
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a b\r\n\r\n",
        "GET / HTTP/1.1\r\nHost:\r\n\r\n",
        "GET / HTTP/1.1\nHost: h\n\n",
        "GET / HTTP/2.0\r\nHost: h\r\n\r\n",
        "GET / RTSP/1.0\r\nHost: h\r\n\r\n",
        "GET /\r\n\r\n",
        "GET  / HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET /#a HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET * HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET http://a@b/ HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET ftp://a/ HTTP/1.1\r\nHost: h\r\n\r\n",
        "CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "\x16\x03\x01",
        POST "Host: h\r\n\r\n",
        POST "A: b\r\n c\r\n\r\n",
        POST "A : b\r\n\r\n",
        POST "Content-Length : 0\r\n\r\n",
        POST "A: b\nB: c\r\n\r\n",
        POST "A:\nB: c\r\n\r\n",
        POST "A:\rxB: c\r\n\r\n",
        POST "A: \x01\r\n\r\n",
        POST "\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
        POST "Content-Length: +1\r\n\r\na",
        POST "Content-Length: 9223372036854775808\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding:\r\n\r\n",
        POST "Transfer-Encoding: gzip\r\n\r\n",
        POST "Transfer-Encoding: chunked, chunked\r\n\r\n0\r\n\r\n",
        CHUNKED "1\na\r\n0\r\n\r\n",
        CHUNKED "1;x\na\r\n0\r\n\r\n",
        CHUNKED "1;x=\"\n\"\r\na\r\n0\r\n\r\n",
        CHUNKED "1\r\nab\r\n0\r\n\r\n",
        CHUNKED "1\r\na\n0\r\n\r\n",
        CHUNKED "\r\n\r\n",
        CHUNKED "8000000000000000\r\n",
        CHUNKED "10000000000000000\r\n",
        CHUNKED "0\r\nA: b\r\n c\r\n\r\n",
    };
    for (size_t index = 0; index < COUNT_OF(requests); index++)
        check(requests[index], "400");
    check(POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "501");
    check(POST "Expect: more\r\n\r\n", "417");
}

static void check_repeated(const char *before, const char *part, size_t count, const char *after,
                           const char *expected)
{
    g_autoptr(GString) request = g_string_new(before);
    for (size_t index = 0; index < count; index++)
        g_string_append(request, part);
    g_string_append(request, after);
    check_split(request->str, expected, 1000, 1000);
}

TEST(every_part_is_bounded)
{
    size_t room = (size_t)64 * 1024 - strlen(POST "TE: \r\n\r\n");
    check_repeated(POST "TE: ", "a", room, "\r\n\r\n", "POST h /  |");
    check_repeated(POST "TE: ", "a", room + 1, "\r\n\r\n", "431");
    check_repeated(POST, "TE: a\r\n", 199, "\r\n", "POST h /  |");
    check_repeated(POST, "TE: a\r\n", 200, "\r\n", "431");
    check_repeated(POST "Connection: ", "a,", 33, "\r\n\r\n", "400");
    check_repeated(CHUNKED "1;", "a", 5000, "", "400");
    check_repeated(CHUNKED "0\r\nA: ", "a", 17000, "", "431");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_read_alike_at_every_split),
        cmocka_unit_test(ambiguous_requests_are_refused_at_every_split),
        cmocka_unit_test(every_part_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
