#include "net/http1_reader.h"

#include <glib.h>

/* A part of a message that is read whole. */
struct section {
    size_t limit;
    const struct http1_fault *too_large;
};

static const struct http1_fault size_too_large = {
    ERROR_INVALID, "A chunk's size and extensions are larger than 4 KiB"};
static const struct section head_section = {HEAD_SIZE_LIMIT, &http1_head_too_large};
static const struct section size_section = {(size_t)4 * 1024, &size_too_large};
static const struct section trailer_section = {TRAILER_SIZE_LIMIT, &http1_trailers_too_large};

static int end_section(G_GNUC_UNUSED llhttp_t *parser)
{
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_headers_complete = end_section,
    .on_chunk_header = end_section,
    .on_message_complete = end_section,
};

void http1_reader_start(struct http1_reader *reader, llhttp_type_t type)
{
    reader->stage = HTTP1_AT_HEAD;
    reader->scanned = 0;
    reader->after_chunk = false;
    llhttp_init(&reader->parser, type, &settings);
}

static enum http1_result reject(struct http1_reader *reader, const char *cause)
{
    http1_refuse(&reader->fault, ERROR_INVALID, cause);
    return HTTP1_FAULTY;
}

/* llhttp sees each byte once, as it arrives, so nonsense is refused without waiting for its end. */
static enum http1_result scan(struct http1_reader *reader, const struct section *section,
                              struct slice *input, struct slice *text)
{
    struct slice fresh = slice_skip(slice_take(*input, section->limit), reader->scanned);
    if (fresh.length == 0)
        return HTTP1_NEEDS_INPUT;
    llhttp_errno_t error = llhttp_execute(&reader->parser, fresh.data, fresh.length);
    if (error == HPE_PAUSED) {
        *text = slice_take(*input, (size_t)(llhttp_get_error_pos(&reader->parser) - input->data));
        *input = slice_skip(*input, text->length);
        reader->scanned = 0;
        llhttp_resume(&reader->parser);
        return HTTP1_FOUND;
    }
    if (error != HPE_OK)
        return reject(reader, llhttp_get_error_reason(&reader->parser));
    reader->scanned += fresh.length;
    if (reader->scanned < section->limit)
        return HTTP1_NEEDS_INPUT;
    reader->fault = *section->too_large;
    return HTTP1_FAULTY;
}

enum http1_result http1_read_head(struct http1_reader *reader, struct slice *input,
                                  struct slice *text)
{
    /* Some clients send an empty line after a body. */
    while (reader->scanned == 0 && slice_starts_with(*input, SLICE("\r\n")))
        *input = slice_skip(*input, 2);
    if (slice_equal(*input, SLICE("\r")))
        return HTTP1_NEEDS_INPUT;
    return scan(reader, &head_section, input, text);
}

void http1_reader_expect(struct http1_reader *reader, enum http1_framing framing, int64_t length)
{
    static const enum http1_stage first_stages[] = {
        [HTTP1_NO_BODY] = HTTP1_AT_COUNTED_DATA,
        [HTTP1_COUNTED] = HTTP1_AT_COUNTED_DATA,
        [HTTP1_CHUNKED] = HTTP1_AT_CHUNK_SIZE,
        [HTTP1_UNTIL_CLOSE] = HTTP1_AT_OPEN_DATA,
    };
    reader->stage = first_stages[framing];
    reader->remaining = framing == HTTP1_COUNTED ? (uint64_t)length : 0;
}

static struct slice take_data(struct http1_reader *reader, struct slice *input)
{
    struct slice data = slice_take(*input, MIN(reader->remaining, input->length));
    *input = slice_skip(*input, data.length);
    reader->remaining -= data.length;
    return data;
}

static enum http1_result read_chunk_size(struct http1_reader *reader, struct slice *input)
{
    if (!(reader->parser.flags & F_CHUNKED))
        return reject(reader, "Transfer-Encoding is not plainly chunked");
    struct slice text;
    enum http1_result result = scan(reader, &size_section, input, &text);
    if (result != HTTP1_FOUND)
        return result;
    struct slice line = {0};
    if (reader->after_chunk && (!http1_take_line(&text, &line, &reader->fault) || line.length))
        return reject(reader, "A chunk does not end in CRLF");
    if (!http1_take_line(&text, &line, &reader->fault) || text.length)
        return reject(reader, "A chunk's size does not end in CRLF");
    reader->after_chunk = true;
    reader->remaining = reader->parser.content_length;
    if (reader->remaining > INT64_MAX)
        return reject(reader, "A chunk's size is out of range");
    reader->stage = reader->remaining ? HTTP1_AT_CHUNK_DATA : HTTP1_AT_TRAILERS;
    return HTTP1_FOUND;
}

static enum http1_result read_chunk_data(struct http1_reader *reader, struct slice *input,
                                         struct piece *piece)
{
    if (input->length == 0)
        return HTTP1_NEEDS_INPUT;
    piece->data = take_data(reader, input);
    REQUIRE(llhttp_execute(&reader->parser, piece->data.data, piece->data.length) == HPE_OK);
    if (reader->remaining == 0)
        reader->stage = HTTP1_AT_CHUNK_SIZE;
    return HTTP1_FOUND;
}

static enum http1_result read_trailers(struct http1_reader *reader, struct slice *input,
                                       struct arena *scratch, struct piece *piece)
{
    struct slice text;
    enum http1_result result = scan(reader, &trailer_section, input, &text);
    if (result != HTTP1_FOUND)
        return result;
    struct headers trailers;
    if (!http1_parse_trailers(text, scratch, &trailers, &reader->fault))
        return HTTP1_FAULTY;
    if (trailers.count)
        piece->trailers =
            memcpy(arena_allocate(scratch, sizeof trailers), &trailers, sizeof trailers);
    piece->last = true;
    return HTTP1_FOUND;
}

static enum http1_result read_chunked(struct http1_reader *reader, struct slice *input,
                                      struct arena *scratch, struct piece *piece)
{
    if (reader->stage == HTTP1_AT_CHUNK_SIZE) {
        enum http1_result result = read_chunk_size(reader, input);
        if (result != HTTP1_FOUND)
            return result;
    }
    return reader->stage == HTTP1_AT_CHUNK_DATA ? read_chunk_data(reader, input, piece)
                                                : read_trailers(reader, input, scratch, piece);
}

enum http1_result http1_read_piece(struct http1_reader *reader, struct slice *input, bool ended,
                                   struct arena *scratch, struct piece *piece)
{
    REQUIRE(reader->stage != HTTP1_AT_HEAD && reader->stage != HTTP1_AT_END);
    *piece = (struct piece){0};
    enum http1_result result = HTTP1_NEEDS_INPUT;
    if (reader->stage == HTTP1_AT_COUNTED_DATA) {
        piece->data = take_data(reader, input);
        piece->last = reader->remaining == 0;
    } else if (reader->stage == HTTP1_AT_OPEN_DATA) {
        *piece = (struct piece){.data = *input, .last = ended};
        *input = (struct slice){0};
    } else {
        result = read_chunked(reader, input, scratch, piece);
    }
    if (piece->last)
        reader->stage = HTTP1_AT_END;
    if (result != HTTP1_NEEDS_INPUT)
        return result;
    if (piece->last || piece->data.length)
        return HTTP1_FOUND;
    return ended ? reject(reader, "The connection closed before the body ended") : result;
}
