#include "proxy/body.h"

#include "base/json_scan.h"
#include "proxy/answer.h"

enum { FIRST_ROOM_MAX = 2 << 20 };

bool buffers_reserve(struct passage *passage, size_t bytes)
{
    size_t most = (size_t)passage->call.policy->site->settings.buffer_bytes;
    if (atomic_fetch_add(&passage->proxy->buffered_bytes, bytes) + bytes <= most)
        return true;
    buffers_return(passage, bytes);
    return false;
}

void buffers_return(struct passage *passage, size_t bytes)
{
    passage->proxy->buffered_bytes -= bytes;
}

static enum flow refuse_size(struct passage *passage, size_t max_bytes)
{
    return answer_refuse(
        passage, ERROR_TOO_LARGE,
        arena_format(passage->call.arena, "the body can have at most %zu bytes", max_bytes).data);
}

enum flow body_read(struct passage *passage, size_t max_bytes)
{
    int64_t length = passage->exchange->request.body_length;
    if (length > (int64_t)max_bytes || passage->body.length > max_bytes)
        return refuse_size(passage, max_bytes);
    passage->body_is_whole = passage->body_is_whole || length == 0 || length == LENGTH_ABSENT;
    if (passage->body_is_whole)
        return FLOW_NEXT;
    passage->body_max = max_bytes;
    exchange_resume(passage->exchange);
    return FLOW_WAIT;
}

enum flow body_refuse_for_room(struct passage *passage)
{
    passage->call.retry_after_ms = SECOND_MS;
    return answer_refuse(passage, ERROR_UNAVAILABLE, "too many large bodies are in memory");
}

/* Room is taken as bytes arrive, so that stating a length reserves nothing. */
static enum flow append(struct passage *passage, struct piece piece)
{
    if (passage->body.length + piece.data.length > passage->body_max)
        return refuse_size(passage, passage->body_max);
    if (!buffers_reserve(passage, piece.data.length))
        return body_refuse_for_room(passage);
    /* Pages cost nothing until they are written. The padding lets JSON be read where it lies. */
    int64_t stated = passage->body.length ? 0 : passage->exchange->request.body_length;
    buffer_reserve(&passage->body,
                   MAX(piece.data.length, (size_t)CLAMP(stated, 0, FIRST_ROOM_MAX)) +
                       JSON_SCAN_PADDING);
    buffer_append(&passage->body, piece.data);
    if (!piece.last)
        return FLOW_WAIT;
    passage->body_is_whole = true;
    passage->body_max = 0;
    return passage_repeat_step(passage);
}

void body_take(struct passage *passage, struct piece piece)
{
    passage_follow(passage, append(passage, piece));
}

void body_free(struct passage *passage)
{
    if (passage->body.length)
        buffers_return(passage, passage->body.length);
    buffer_free(&passage->body);
}
