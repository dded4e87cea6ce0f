#include "net/http1_writer.h"

static const char *const reasons[] = {
    [100] = "Continue",
    [101] = "Switching Protocols",
    [102] = "Processing",
    [103] = "Early Hints",
    [200] = "OK",
    [201] = "Created",
    [202] = "Accepted",
    [203] = "Non-Authoritative Information",
    [204] = "No Content",
    [205] = "Reset Content",
    [206] = "Partial Content",
    [207] = "Multi-Status",
    [300] = "Multiple Choices",
    [301] = "Moved Permanently",
    [302] = "Found",
    [303] = "See Other",
    [304] = "Not Modified",
    [307] = "Temporary Redirect",
    [308] = "Permanent Redirect",
    [400] = "Bad Request",
    [401] = "Unauthorized",
    [402] = "Payment Required",
    [403] = "Forbidden",
    [404] = "Not Found",
    [405] = "Method Not Allowed",
    [406] = "Not Acceptable",
    [408] = "Request Timeout",
    [409] = "Conflict",
    [410] = "Gone",
    [411] = "Length Required",
    [412] = "Precondition Failed",
    [413] = "Content Too Large",
    [414] = "URI Too Long",
    [415] = "Unsupported Media Type",
    [416] = "Range Not Satisfiable",
    [417] = "Expectation Failed",
    [421] = "Misdirected Request",
    [422] = "Unprocessable Content",
    [426] = "Upgrade Required",
    [428] = "Precondition Required",
    [429] = "Too Many Requests",
    [431] = "Request Header Fields Too Large",
    [500] = "Internal Server Error",
    [501] = "Not Implemented",
    [502] = "Bad Gateway",
    [503] = "Service Unavailable",
    [504] = "Gateway Timeout",
};

static void write_fields(struct buffer *out, const struct headers *headers)
{
    for (size_t index = 0; index < headers->count; index++)
        http1_write_field(out, headers->items[index].name, headers->items[index].value);
}

static void write_length(struct buffer *out, int64_t length)
{
    buffer_append(out, SLICE("Content-Length: "));
    buffer_append_integer(out, length);
    buffer_append(out, SLICE("\r\n"));
}

static void write_upgrade(struct buffer *out, struct slice protocol)
{
    buffer_append(out, SLICE("Connection: Upgrade\r\n"));
    http1_write_field(out, SLICE("Upgrade"), protocol);
}

void http1_write_request(struct buffer *out, const struct request_head *head, struct slice host)
{
    buffer_append(out, head->method);
    buffer_append_byte(out, ' ');
    buffer_append(out, head->path);
    buffer_append(out, head->query);
    buffer_append(out, SLICE(" HTTP/1.1\r\n"));
    http1_write_field(out, SLICE("Host"), head->host.length ? head->host : host);
    write_fields(out, &head->headers);
    if (head->version.length) {
        buffer_append(out, SLICE("Via: "));
        buffer_append(out, head->version);
        buffer_append(out, SLICE(" stint\r\n"));
    }
    if (head->body_length >= 0)
        write_length(out, head->body_length);
    else if (head->body_length == LENGTH_UNKNOWN)
        buffer_append(out, SLICE("Transfer-Encoding: chunked\r\n"));
    if (head->expects_continue)
        buffer_append(out, SLICE("Expect: 100-continue\r\n"));
    if (head->upgrade.length)
        write_upgrade(out, head->upgrade);
    buffer_append(out, SLICE("\r\n"));
}

static void write_final_fields(struct buffer *out, const struct response_head *head,
                               const struct http1_terms *terms)
{
    if (terms->framing == HTTP1_CHUNKED)
        buffer_append(out, SLICE("Transfer-Encoding: chunked\r\n"));
    else if (terms->framing == HTTP1_COUNTED || (head->body_length >= 0 && head->status != 204))
        write_length(out, MAX(head->body_length, 0));
    if (!terms->keep_alive)
        buffer_append(out, SLICE("Connection: close\r\n"));
    else if (terms->old_version)
        buffer_append(out, SLICE("Connection: keep-alive\r\n"));
}

void http1_write_response(struct buffer *out, const struct response_head *head,
                          const struct http1_terms *terms, struct slice date)
{
    buffer_append(out, SLICE("HTTP/1.1 "));
    buffer_append_integer(out, head->status);
    buffer_append_byte(out, ' ');
    if ((size_t)head->status < COUNT_OF(reasons))
        buffer_append(out, slice_of(reasons[head->status]));
    buffer_append(out, SLICE("\r\n"));
    write_fields(out, &head->headers);
    if (date.length && !headers_find(&head->headers, SLICE("Date")))
        http1_write_field(out, SLICE("Date"), date);
    if (head->status == 101)
        write_upgrade(out, head->upgrade);
    else if (head->status >= 200)
        write_final_fields(out, head, terms);
    buffer_append(out, SLICE("\r\n"));
}

static void open_chunk(struct buffer *out, size_t length)
{
    if (length == 0)
        return;
    for (int shift = (int)(g_bit_storage(length) - 1) / 4 * 4; shift >= 0; shift -= 4)
        buffer_append_byte(out, "0123456789abcdef"[(length >> shift) & 15]);
    buffer_append(out, SLICE("\r\n"));
}

static void close_chunk(struct buffer *out, struct piece piece)
{
    if (piece.data.length)
        buffer_append(out, SLICE("\r\n"));
    if (!piece.last)
        return;
    buffer_append(out, SLICE("0\r\n"));
    if (piece.trailers)
        write_fields(out, piece.trailers);
    buffer_append(out, SLICE("\r\n"));
}

void http1_write_piece(struct http1_writer *writer, struct piece piece, struct transport *transport,
                       struct buffer *copy)
{
    if (writer->framing == HTTP1_COUNTED) {
        REQUIRE(piece.data.length <= writer->remaining); /* More would pass for another message. */
        writer->remaining -= piece.data.length;
    }
    bool chunked = writer->framing == HTTP1_CHUNKED;
    bool silent = writer->complete || writer->framing == HTTP1_NO_BODY ||
                  (piece.data.length == 0 && !piece.last);
    writer->complete |= piece.last && writer->remaining == 0;
    if (copy && !silent) {
        if (chunked)
            open_chunk(copy, piece.data.length);
        buffer_append(copy, piece.data);
        if (chunked)
            close_chunk(copy, piece);
    }
    if (transport && !silent) {
        if (chunked)
            open_chunk(transport_output(transport), piece.data.length);
        transport_write(transport, piece.data);
        if (chunked)
            close_chunk(transport_output(transport), piece);
    }
}
