#include "proxy/decoding.h"

#include "llm/decompress.h"
#include "proxy/relay.h"

enum { MOST_DECODED_PIECE = 32 << 20 };

struct decoding {
    struct filter filter;
    struct decompressor *decompressor;
};

static void on_request(G_GNUC_UNUSED struct filter *filter, struct passage *passage)
{
    struct headers *headers = &passage->attempt.outgoing.headers;
    headers_remove(headers, SLICE("Accept-Encoding"));
    headers_add(headers, passage->call.arena, SLICE("Accept-Encoding"), SLICE("identity"));
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    struct decoding *decoding = CONTAINER_OF(filter, struct decoding, filter);
    const struct slice *encoding = headers_find(&head->headers, SLICE("Content-Encoding"));
    /* A range of compressed bytes cannot be decoded by itself. */
    if (encoding && relay_has_body(passage, head) && head->status != 206)
        decoding->decompressor = decompressor_new(*encoding);
    if (decoding->decompressor) {
        headers_remove(&head->headers, SLICE("Content-Encoding"));
        head->body_length = LENGTH_UNKNOWN;
    }
    relay_head(passage, filter->next, head);
}

static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct decompressor *decompressor = CONTAINER_OF(filter, struct decoding, filter)->decompressor;
    if (!decompressor) {
        relay_piece(passage, filter->next, piece);
        return;
    }
    struct buffer decoded = {0};
    enum status status = decompressor_feed(decompressor, piece.data, &decoded, MOST_DECODED_PIECE);
    if (status == OK && (!piece.last || decompressor_is_complete(decompressor))) {
        piece.data = buffer_slice(&decoded);
        relay_piece(passage, filter->next, piece);
    } else {
        const char *cause = status == ERROR_TOO_LARGE
                                ? "one piece of it decompresses to more than 32 MiB"
                                : "its compression is damaged";
        relay_break(passage, filter->next, (struct failure){FETCH_BROKEN, cause});
    }
    buffer_free(&decoded);
}

static void on_end(struct filter *filter, G_GNUC_UNUSED struct passage *passage)
{
    decompressor_free(CONTAINER_OF(filter, struct decoding, filter)->decompressor);
}

void decoding_add(struct passage *passage)
{
    struct decoding *decoding = ARENA_NEW(passage->call.arena, struct decoding, 1);
    decoding->filter = (struct filter){
        .on_request = on_request, .on_head = on_head, .on_piece = on_piece, .on_end = on_end};
    relay_add(passage, &decoding->filter);
}
