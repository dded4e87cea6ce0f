/* own_queue.h: a tenant's queued calls, under /_stint/queue. */
#pragma once

#include "control/own.h"
#include "control/query.h"

enum status own_queue_list(struct own_call *call, const struct query *query,
                           struct problem *problem);
enum status own_queue_get(struct own_call *call, const struct query *query,
                          struct problem *problem);
enum status own_queue_cancel(struct own_call *call, const struct query *query,
                             struct problem *problem);
