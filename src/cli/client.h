/* client.h: a command's way to the control port of a serving Stint. */
#pragma once

#include "base/json.h"
#include "base/status.h"
#include "policy/policy.h"

struct client {
    char *url;  /* NULL if nobody is serving. */
    char *pins; /* The public keys that it may present; NULL without TLS. */
    char *token;
    struct policy *file; /* The config, if client_seek has had to read it. */
};

/* The server at `url`, else at $STINT_URL, else the one that serves from the config file. The token
 * is chosen likewise. Either may be NULL. */
MUST_USE enum status client_seek(struct client *client, const char *config, const char *url,
                                 const char *token, struct problem *problem);

void client_clear(struct client *client);

struct client_request {
    const char *method;
    const char *path;
    struct slice body;
    const char *type;   /* NULL is JSON. */
    const char *header; /* One more line of the head, or NULL. */
};

/* The server's refusal becomes the problem. An answer with no content is an empty object. */
MUST_USE enum status client_send(const struct client *client, const struct client_request *request,
                                 json_t **out, struct problem *problem);
