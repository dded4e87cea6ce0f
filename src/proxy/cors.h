/* cors.h: lets pages of other origins call through Stint, and read what Stint itself says. */
#pragma once

#include "proxy/passage.h"

/* The method that a browser asks about, if the request is a preflight; otherwise NULL. */
const struct slice *cors_asked_method(const struct request_head *request, struct slice origin);

/* Does nothing unless `cors` is set. An upstream's own decision on the origin stands. */
void cors_add_headers(const struct passage *passage, struct headers *headers);
