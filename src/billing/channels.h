/* channels.h: alerts as messages of the outbox. A message names its channel, whose address and
 * secrets are looked up for each attempt. */
#pragma once

#include "billing/alert.h"
#include "outbox/outbox.h"
#include "policy/source.h"

/* Before the outbox starts. The source must outlive it. */
void channels_add_kinds(struct outbox *outbox, struct source *source);

/* Appends a struct message for each recipient of the alert. They borrow from the other arguments.
 */
void channels_address(const struct policy *policy, const struct alert *alert,
                      const struct stored_alert *stored, struct arena *arena, GArray *messages);
