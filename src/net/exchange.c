#include "net/operations.h"
#include "net/shard.h"

void exchange_resume(struct exchange *exchange)
{
    const struct exchange_operations *operations = exchange_slot(exchange)->operations;
    if (operations)
        operations->set_paused(exchange, false);
}

void exchange_pause(struct exchange *exchange)
{
    const struct exchange_operations *operations = exchange_slot(exchange)->operations;
    if (operations)
        operations->set_paused(exchange, true);
}

void exchange_inform(struct exchange *exchange, const struct response_head *head)
{
    const struct exchange_operations *operations = exchange_slot(exchange)->operations;
    if (operations)
        operations->inform(exchange, head);
}

void exchange_respond(struct exchange *exchange, const struct response_head *head)
{
    const struct exchange_operations *operations = exchange_slot(exchange)->operations;
    if (operations)
        operations->respond(exchange, head);
}

bool exchange_write(struct exchange *exchange, struct piece piece)
{
    const struct exchange_operations *operations = exchange_slot(exchange)->operations;
    return !operations || operations->write(exchange, piece);
}

void exchange_release(struct exchange *exchange)
{
    struct exchange_slot *slot = exchange_slot(exchange);
    if (slot->operations)
        slot->operations->release(exchange);
    shard_recycle_slot(slot);
}

void exchange_reply(struct exchange *exchange, int status, struct headers *headers,
                    struct slice type, struct slice body)
{
    struct headers none = {0};
    if (!headers)
        headers = &none;
    if (type.length)
        headers_add(headers, &exchange->arena, SLICE("Content-Type"), type);
    struct response_head head = {
        .status = status,
        .headers = *headers,
        .body_length = status == 304 && !body.length ? LENGTH_ABSENT : (int64_t)body.length,
    };
    exchange_respond(exchange, &head);
    exchange_write(exchange, (struct piece){.data = body, .last = true});
}

void exchange_reply_problem(struct exchange *exchange, struct headers *headers,
                            const struct problem *problem)
{
    struct buffer body = {.arena = &exchange->arena};
    problem_to_json(&body, problem);
    exchange_reply(exchange, status_info[problem->status].http, headers,
                   SLICE("application/problem+json"), buffer_slice(&body));
}
