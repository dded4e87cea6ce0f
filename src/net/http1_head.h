/* http1_head.h: turns the text of a head that llhttp has passed into a message's head, and refuses
 * what llhttp lets through. Results borrow the text, and their lists live in the arena. */
#pragma once

#include "base/status.h"
#include "net/message.h"

enum http1_framing { HTTP1_NO_BODY, HTTP1_COUNTED, HTTP1_CHUNKED, HTTP1_UNTIL_CLOSE };

struct http1_fault {
    enum status status;
    const char *cause; /* Static text. */
};

enum { HEAD_SIZE_LIMIT = 64 * 1024, TRAILER_SIZE_LIMIT = 16 * 1024 };
extern const struct http1_fault http1_head_too_large, http1_trailers_too_large;

/* Net's own answer to a request that it refuses. Returns the body. */
struct slice http1_fault_answer(struct http1_fault fault, struct arena *arena,
                                struct response_head *head);

/* What a head says of its connection. */
struct http1_terms {
    enum http1_framing framing;
    bool old_version; /* HTTP/1.0 */
    bool keep_alive;
    int64_t idle_ms; /* How long the sender keeps an unused connection; 0 if it does not say. */
};

MUST_USE bool http1_parse_request(struct slice text, struct arena *arena, struct request_head *head,
                                  struct http1_terms *terms, struct http1_fault *fault);

MUST_USE bool http1_parse_response(struct slice text, const struct request_head *request,
                                   struct arena *arena, struct response_head *head,
                                   struct http1_terms *terms, struct http1_fault *fault);

MUST_USE bool http1_parse_trailers(struct slice text, struct arena *arena, struct headers *trailers,
                                   struct http1_fault *fault);

/* Takes one line off `text`. False unless it ends in CRLF and has no other CR or LF. */
MUST_USE bool http1_take_line(struct slice *text, struct slice *line, struct http1_fault *fault);

/* Returns false. */
static inline bool http1_refuse(struct http1_fault *fault, enum status status, const char *cause)
{
    *fault = (struct http1_fault){status, cause};
    return false;
}

static inline bool http1_is_bodiless(int status, bool answers_head)
{
    return answers_head || status < 200 || status == 204 || status == 304;
}
