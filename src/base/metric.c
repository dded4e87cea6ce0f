#include "base/metric.h"

#include <inttypes.h>

void metric_begin(struct buffer *out, struct metric metric)
{
    buffer_format(out, "# HELP stint_%s %s\n# TYPE stint_%s %s\n", metric.name, metric.help,
                  metric.name, metric.type);
}

void metric_write(struct buffer *out, struct metric metric, uint64_t value)
{
    metric_begin(out, metric);
    buffer_format(out, "stint_%s %" PRIu64 "\n", metric.name, value);
}
