#include "net/http2_head.h"

#include "net/grpc.h"
#include "net/http1_writer.h"

/* The most that net adds to a head. */
enum { OWN_FIELD_LIMIT = 8 };

static struct slice part_of(const struct http2_block *block, enum http2_part part)
{
    return buffer_slice(&block->parts[part]);
}

static enum http2_part part_named(struct slice name)
{
    static const struct slice names[HTTP2_FIELDS] = {
        [HTTP2_METHOD] = SLICE_INIT(":method"),       [HTTP2_PATH] = SLICE_INIT(":path"),
        [HTTP2_AUTHORITY] = SLICE_INIT(":authority"), [HTTP2_STATUS] = SLICE_INIT(":status"),
        [HTTP2_COOKIE] = SLICE_INIT("cookie"),
    };
    enum http2_part part = 0;
    while (part < HTTP2_FIELDS && !slice_equal(name, names[part]))
        part++;
    return part;
}

void http2_block_add(struct http2_block *block, struct worker *worker, struct slice name,
                     struct slice value)
{
    block->size += name.length + value.length + strlen(": \r\n");
    bool repeats_authority = slice_equal(name, SLICE("host")) &&
                             slice_equal_folded(value, part_of(block, HTTP2_AUTHORITY));
    if (block->size > HEAD_SIZE_LIMIT || repeats_authority || slice_equal(name, SLICE(":scheme")))
        return;
    block->has_length |= slice_equal(name, SLICE("content-length"));
    enum http2_part part = part_named(name);
    struct buffer *text = worker_lend(worker, &block->parts[part]);
    if (part == HTTP2_FIELDS) {
        http1_write_field(text, name, value);
        return;
    }
    if (text->length && value.length)
        buffer_append(text, SLICE("; ")); /* Only a cookie may come in several fields. */
    buffer_append(text, value);
}

void http2_block_spell_trailers(const struct http2_block *block, struct buffer *out)
{
    buffer_append(out, part_of(block, HTTP2_FIELDS));
    if (part_of(block, HTTP2_COOKIE).length)
        http1_write_field(out, SLICE("cookie"), part_of(block, HTTP2_COOKIE));
    buffer_append(out, SLICE("\r\n"));
}

void http2_block_spell_request(const struct http2_block *block, bool has_body, struct buffer *out)
{
    buffer_append(out, part_of(block, HTTP2_METHOD));
    buffer_append_byte(out, ' ');
    buffer_append(out, part_of(block, HTTP2_PATH));
    buffer_append(out, SLICE(" HTTP/1.1\r\n"));
    if (part_of(block, HTTP2_AUTHORITY).length)
        http1_write_field(out, SLICE("host"), part_of(block, HTTP2_AUTHORITY));
    if (has_body && !block->has_length)
        http1_write_field(out, SLICE("transfer-encoding"), SLICE("chunked"));
    http2_block_spell_trailers(block, out);
}

void http2_block_spell_response(const struct http2_block *block, struct buffer *out)
{
    buffer_append(out, SLICE("HTTP/1.1 "));
    buffer_append(out, part_of(block, HTTP2_STATUS));
    buffer_append(out, SLICE("\r\n"));
    http2_block_spell_trailers(block, out);
}

void http2_block_clear(struct http2_block *block, struct worker *worker)
{
    for (size_t part = 0; part < HTTP2_PART_COUNT; part++)
        worker_reclaim(worker, &block->parts[part]);
    block->size = 0;
    block->has_length = false;
}

static struct http2_fields make_room(struct arena *arena, size_t count)
{
    return (struct http2_fields){.items = arena_allocate(arena, count * sizeof(nghttp2_nv))};
}

/* nghttp2 puts the name in lower case as it copies it. */
static void add(struct http2_fields *fields, struct slice name, struct slice value)
{
    fields->items[fields->count++] = (nghttp2_nv){
        .name = (uint8_t *)name.data,
        .namelen = name.length,
        .value = (uint8_t *)value.data,
        .valuelen = value.length,
    };
}

static void add_all(struct http2_fields *fields, const struct headers *headers)
{
    for (size_t index = 0; index < headers->count; index++)
        add(fields, headers->items[index].name, headers->items[index].value);
}

static struct slice joined(struct arena *arena, struct slice first, struct slice second)
{
    if (second.length == 0)
        return first;
    struct buffer text = {.arena = arena};
    buffer_append(&text, first);
    buffer_append(&text, second);
    return buffer_slice(&text);
}

struct http2_fields http2_request_fields(struct arena *arena, const struct request_head *head,
                                         struct slice host, bool secure)
{
    struct http2_fields fields = make_room(arena, head->headers.count + OWN_FIELD_LIMIT);
    add(&fields, SLICE(":method"), head->method);
    add(&fields, SLICE(":scheme"), secure ? SLICE("https") : SLICE("http"));
    add(&fields, SLICE(":authority"), head->host.length ? head->host : host);
    add(&fields, SLICE(":path"), joined(arena, head->path, head->query));
    if (grpc_is_content(&head->headers))
        add(&fields, SLICE("te"), SLICE("trailers"));
    add_all(&fields, &head->headers);
    if (head->version.length)
        add(&fields, SLICE("via"), joined(arena, head->version, SLICE(" stint")));
    if (head->body_length >= 0)
        add(&fields, SLICE("content-length"), arena_integer(arena, head->body_length));
    if (head->expects_continue)
        add(&fields, SLICE("expect"), SLICE("100-continue"));
    return fields;
}

struct http2_fields http2_response_fields(struct arena *arena, const struct response_head *head,
                                          struct slice date)
{
    struct http2_fields fields = make_room(arena, head->headers.count + OWN_FIELD_LIMIT);
    add(&fields, SLICE(":status"), arena_integer(arena, head->status));
    add_all(&fields, &head->headers);
    if (date.length && !headers_find(&head->headers, SLICE("Date")))
        add(&fields, SLICE("date"), date);
    if (head->body_length >= 0 && head->status >= 200 && head->status != 204 &&
        !grpc_is_content(&head->headers))
        add(&fields, SLICE("content-length"), arena_integer(arena, head->body_length));
    return fields;
}

struct http2_fields http2_trailer_fields(struct arena *arena, const struct headers *trailers)
{
    struct http2_fields fields = make_room(arena, trailers->count);
    for (size_t index = 0; index < trailers->count; index++)
        add(&fields, arena_copy(arena, trailers->items[index].name),
            arena_copy(arena, trailers->items[index].value));
    return fields;
}
