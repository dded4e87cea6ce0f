/* ClickHouse, over HTTP. A batch may arrive twice, and the table's engine collapses the copies. */
#include <curl/curl.h>

#include "billing/sink.h"

enum { REASON_MAX_BYTES = 300 };

static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    buffer_append(
        answer, slice_take((struct slice){data, size * count}, REASON_MAX_BYTES - answer->length));
    return size * count;
}

static int is_stopping(void *context, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                       G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return *((struct sink *)context)->stopping;
}

/* Without wait_end_of_query, an error could follow a 200. */
static enum status run(struct sink *sink, struct buffer *query, struct slice rows,
                       struct problem *problem)
{
    CURL *curl = sink->connection;
    const char *base = sink->settings->address.data;
    g_autofree char *escaped = g_uri_escape_string(buffer_text(query), NULL, false);
    g_autofree char *url = g_strdup_printf("%s%cwait_end_of_query=1&query=%s", base,
                                           strchr(base, '?') ? '&' : '?', escaped);
    struct buffer answer = {0};
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    headers = curl_slist_append(headers, "Content-Type: text/tab-separated-values");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)rows.length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, rows.data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
    CURLcode result = curl_easy_perform(curl);
    long http = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http);
    enum status status = OK;
    struct slice rest = buffer_slice(&answer);
    struct slice line = slice_cut(&rest, '\n');
    if (result != CURLE_OK)
        status = problem_set(problem, ERROR_UNAVAILABLE, "%s", curl_easy_strerror(result));
    else if (http != 200 || answer.length)
        status = problem_set(problem, ERROR_UPSTREAM, "HTTP %ld: %.*s", http, SLICE_PRINT(line));
    curl_slist_free_all(headers);
    buffer_free(&answer);
    buffer_free(query);
    return status;
}

static CURL *make_handle(struct sink *sink)
{
    const struct export_settings *settings = sink->settings;
    CURL *curl = curl_easy_init();
    REQUIRE(curl);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)SINK_CONNECT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)SINK_PATIENCE_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, sink);
    if (settings->ca_file.length)
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file.data);
    if (settings->username.length || settings->password.length) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, settings->username.data ?: "default");
        curl_easy_setopt(curl, CURLOPT_PASSWORD, settings->password.data ?: "");
    }
    return curl;
}

static enum status write_rows(struct sink *sink, struct slice rows, G_GNUC_UNUSED uint64_t last,
                              struct problem *problem)
{
    struct buffer query = {0};
    buffer_format(&query, "INSERT INTO %s ", sink->settings->table.data);
    row_append_columns(&query, ROWS_CLICKHOUSE, false);
    buffer_append(&query, SLICE(" FORMAT TabSeparated"));
    return run(sink, &query, rows, problem);
}

/* An empty insert comes first, since a user who may fill the table need not be allowed to make it.
 */
static enum status open_table(struct sink *sink, struct problem *problem)
{
    sink->connection = make_handle(sink);
    enum status status = write_rows(sink, SLICE(""), 0, problem);
    if (status != ERROR_UPSTREAM)
        return status;
    struct buffer query = {0};
    buffer_format(&query, "CREATE TABLE IF NOT EXISTS %s ", sink->settings->table.data);
    row_append_columns(&query, ROWS_CLICKHOUSE, true);
    buffer_append(&query, SLICE(" ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(time)"
                                " ORDER BY (tenant, time, node, sequence)"));
    return run(sink, &query, SLICE(""), problem);
}

static void close_handle(struct sink *sink)
{
    g_clear_pointer(&sink->connection, curl_easy_cleanup);
}

const struct sink_driver clickhouse_sink = {ROWS_CLICKHOUSE, open_table, write_rows,
                                            .close = close_handle};
