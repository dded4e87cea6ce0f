/* exports.h: where the ledger's events are copied to. */
#pragma once

#include "base/digest.h"

enum sink_kind { SINK_CLICKHOUSE, SINK_POSTGRES, SINK_FILES };

struct export_settings {
    struct slice name;
    struct id id; /* Of all that was written. */
    enum sink_kind kind;
    struct slice address; /* A URL, which may hold a password, or a directory. */
    struct slice table;   /* One or two plain identifiers. */
    struct slice username;
    struct slice password;
    struct slice ca_file;
    int64_t every_ms;
    int64_t file_bytes;
    int64_t file_ms;
};

enum { EXPORTS_MAX = 8 };

struct export_list {
    const struct export_settings *items;
    size_t count;
};
