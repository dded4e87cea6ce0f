/* client.h: a command's way to the control port of a serving Stint. */
#pragma once

#include "base/json.h"
#include "base/status.h"
#include "policy/site.h"

struct client {
    char *url;  /* NULL if nobody is serving. */
    char *pins; /* The public keys that it may present; NULL without TLS. */
    char *token;
};

/* Finds whoever serves from the settings' data directory. */
MUST_USE enum status client_find(struct client *client, const struct settings *settings,
                                 struct problem *problem);
void client_clear(struct client *client);

/* The server's refusal becomes the problem. */
MUST_USE enum status client_get(const struct client *client, const char *path, json_t **out,
                                struct problem *problem);

/* Adds "name=value" to a query, unless the value is NULL. */
void client_add_parameter(struct buffer *query, const char *name, const char *value);
