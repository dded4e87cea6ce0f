/* metric.h: Prometheus's text format. */
#pragma once

#include "base/buffer.h"

struct metric {
    const char *name; /* Without "stint_". */
    const char *type;
    const char *help;
};

/* The lines that come before a metric's samples. */
void metric_begin(struct buffer *out, struct metric metric);

/* A whole metric with no labels. */
void metric_write(struct buffer *out, struct metric metric, uint64_t value);
