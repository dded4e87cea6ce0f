/* reported.h: custom units that an upstream reports, as "Stint-Usage: pages=3, images=1". */
#pragma once

#include "proxy/passage.h"

/* Adds what the headers or trailers report to the passage's settlement. */
void reported_read(struct passage *passage, const struct headers *headers);
