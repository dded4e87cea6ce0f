/* cloud_events.h: CloudEvents 1.0 over HTTP. The subject is the tenant, and the data has the other
 * members of an event of Stint's own. An id is unique only together with its `source`. */
#pragma once

#include "decide/question_json.h"

/* Whether the attributes are in `ce-` headers, and the body is only the data. */
bool cloud_event_is_binary(const struct headers *headers);

MUST_USE enum status cloud_event_read_binary(struct question *question, struct slice *source,
                                             const struct asker *asker,
                                             const struct headers *headers,
                                             const struct json_node *data, struct problem *problem);

MUST_USE enum status cloud_event_read(struct question *question, struct slice *source,
                                      const struct asker *asker, const struct json_node *event,
                                      struct problem *problem);
