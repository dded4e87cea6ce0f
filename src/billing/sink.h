/* sink.h: one kind of place that events are exported to.
 * Threads: the export's own. Its functions block, but give up soon after `stopping` is set. */
#pragma once

#include <glib.h>

#include "billing/export_rows.h"
#include "policy/exports.h"

/* What Stint's store keeps of an export. It is saved after each call that changed it. */
struct bookmark {
    uint64_t sequence; /* All up to here has arrived. */
    uint64_t file;     /* The sequence that names the file being written; 0 if there is none. */
    int64_t file_bytes;
    int64_t file_opened_ms;
};

struct sink {
    const struct export_settings *settings;
    uint64_t node;
    const _Atomic bool *stopping;
    struct bookmark bookmark;
    void *connection; /* The kind's. */
};

struct sink_driver {
    enum row_format format;
    /* Makes the place ready. It may move the bookmark to where the place knows itself to be. */
    enum status (*open)(struct sink *sink, struct problem *problem);
    /* Rows that follow the bookmark, up to this sequence. The caller moves the bookmark. */
    enum status (*write)(struct sink *sink, struct slice rows, uint64_t last,
                         struct problem *problem);
    /* May be NULL. Called now and then, with the bookmark saved. */
    enum status (*tidy)(struct sink *sink, struct problem *problem);
    /* After each `open`, also one that failed, and after any failure. */
    void (*close)(struct sink *sink);
};

enum { SINK_CONNECT_MS = 10000, SINK_PATIENCE_MS = 60000 };

extern const struct sink_driver clickhouse_sink, postgres_sink, file_sink;
