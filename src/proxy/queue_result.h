/* queue_result.h: a queued call as its tenant sees it, by polling or in a webhook. Threads: any. */
#pragma once

#include "net/unattended.h"
#include "policy/source.h"
#include "stash/queue.h"

#define QUEUE_PATH "/_stint/queue"

struct slice queued_path(struct arena *arena, struct id id);

/* A JSON object. With no tenant, it has only the id, the state and the URL. */
void queued_append(struct buffer *out, struct arena *arena, const struct queued *call);

/* The answer that a run has gathered, as JSON. */
void queued_answer_append(struct buffer *out, const struct unattended *unattended);

/* False if the file names no webhook for the call's tenant. */
bool queued_announce(struct source *source, const struct queued *call, struct arena *arena,
                     struct message *message);

/* Its context is the source. */
extern const struct message_kind queued_message_kind;
