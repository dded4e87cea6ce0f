/* own_queue.h: a tenant's queued calls, under /_stint/queue. */
#pragma once

#include "control/own.h"

own_handler own_queue_list, own_queue_get, own_queue_cancel;
