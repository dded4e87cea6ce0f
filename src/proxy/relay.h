/* relay.h: an answer's way to the caller, through the filters that steps have put in it.
 * The filter that was added last is nearest the upstream. Each passes on what it likes, when it
 * likes, by calling relay_ with its `next`. After the last filter the call is settled before the
 * answer's end goes out, and then the passage ends.
 * A filter never ends the passage itself: it sets passage->relayed and returns. */
#pragma once

#include "proxy/passage.h"

struct failure {
    enum fetch_failure kind;
    const char *cause;
};

/* Embedded in a step's own state. A member that is NULL passes things on unchanged. */
struct filter {
    /* Just before the request goes out; may change the attempt's outgoing head and body. */
    void (*on_request)(struct filter *filter, struct passage *passage);
    void (*on_head)(struct filter *filter, struct passage *passage, struct response_head *head);
    void (*on_piece)(struct filter *filter, struct passage *passage, struct piece piece);
    void (*on_failure)(struct filter *filter, struct passage *passage, struct failure failure);
    /* Just before a hold is settled, however the attempt ends; may change the settlement. */
    void (*on_settle)(struct filter *filter, struct passage *passage);
    /* Always, and last. */
    void (*on_end)(struct filter *filter, struct passage *passage);

    struct filter *next;
    bool of_attempt;
};

/* One that an attempt's step adds ends with that attempt, and any other with the passage. */
void relay_add(struct passage *passage, struct filter *filter);

/* Nearest the caller, where it sees just what the caller gets. It ends with the passage. */
void relay_add_last(struct passage *passage, struct filter *filter);

void relay_head(struct passage *passage, struct filter *filter, struct response_head *head);
void relay_piece(struct passage *passage, struct filter *filter, struct piece piece);
void relay_failure(struct passage *passage, struct filter *filter, struct failure failure);

/* For whoever first finds the failure: also sets the outcome. */
void relay_break(struct passage *passage, struct filter *filter, struct failure failure);

bool relay_has_body(const struct passage *passage, const struct response_head *head);

/* A whole answer that no upstream gives, through all the filters, and no faster than the caller
 * takes it. The body must outlive the attempt. */
enum flow relay_whole(struct passage *passage, struct response_head *head, struct slice body);

/* Goes on with it, once the caller has drained. */
enum flow relay_unsent(struct passage *passage);
