/* access_line.h: one line of an access log in the common or combined format. */
#pragma once

#include "base/address.h"

/* Its slices borrow from the line. */
struct access {
    int64_t time_ms;
    struct address address;
    struct slice client; /* The address as it was written, or a host's name. */
    struct slice user;
    struct slice host;
    struct slice method; /* Empty where the client sent no HTTP request. */
    struct slice path;
    int status;
    int64_t bytes;
    struct slice rest; /* What follows the size. */
};

/* Saves working out the same day again for each line. Starts zeroed. */
struct access_day {
    char text[sizeof "31/Jan/2027" - 1];
    int64_t start_ms;
};

/* NULL, or why the line cannot be read. */
const char *access_line_read(struct slice line, struct access_day *day, struct access *out);

/* The quoted field after the user agent, where nginx's "main" format has X-Forwarded-For. */
struct slice access_forwarded_for(const struct access *access);
