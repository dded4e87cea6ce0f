/* A filter for any call to an LLM provider: what belongs to the operator's account stays behind. */
#include "proxy/llm.h"

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    for (const struct slice *name = api_account_headers; name->length; name++)
        headers_remove(&head->headers, *name);
    relay_head(passage, filter->next, head);
}

void llm_guard_account(struct passage *passage)
{
    struct filter *filter = ARENA_NEW(passage->call.arena, struct filter, 1);
    filter->on_head = on_head;
    relay_add(passage, filter);
}
