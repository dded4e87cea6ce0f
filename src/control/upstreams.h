/* upstreams.h: the health of upstreams, in the API and in metrics. */
#pragma once

#include "control/api.h"

api_handler api_upstreams;
void upstreams_write_metrics(const struct site *site, struct buffer *out);
