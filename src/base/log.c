#include "base/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"

enum { QUEUE_BYTES = 4 * 1024 * 1024, STOP_SECONDS = 2 };

const char *const log_level_names[LOG_LEVEL_COUNT + 1] = {"debug", "info", "warning", "error",
                                                          NULL};

static _Atomic enum log_level lowest_level = LOG_INFO;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running;
    struct buffer queue;
    size_t dropped;
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

void log_set_level(enum log_level level)
{
    lowest_level = level;
}

static void emit(struct slice line)
{
    pthread_mutex_lock(&writer.lock);
    if (!writer.running)
        fwrite(line.data, 1, line.length, stderr);
    else if (writer.queue.length < QUEUE_BYTES)
        buffer_append(&writer.queue, line);
    else
        writer.dropped++;
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);
}

static void log_line(enum log_level level, const char *event, json_t *fields)
{
    g_autoptr(json_t) entry = json_pack("{s:o,s:s,s:s}", "time", time_to_json(clock_wall_ms()),
                                        "level", log_level_names[level], "event", event);
    json_object_update_new(entry, fields);
    struct buffer line = {0};
    json_append(&line, entry);
    buffer_append_byte(&line, '\n');
    emit(buffer_slice(&line));
    buffer_free(&line);
}

void log_fields(enum log_level level, const char *event, json_t *fields)
{
    if (level < lowest_level)
        json_decref(fields);
    else
        log_line(level, event, fields);
}

void log_always(const char *event, json_t *fields)
{
    log_line(LOG_INFO, event, fields);
}

void log_message(enum log_level level, const char *event, const char *format, ...)
{
    if (level < lowest_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_fields(level, event, json_pack("{s:o}", "message", json_from_slice(slice_of(message))));
}

static void *write_lines(void *unused)
{
    pthread_mutex_lock(&writer.lock);
    while (writer.running || writer.queue.length) {
        if (writer.queue.length == 0) {
            pthread_cond_wait(&writer.changed, &writer.lock);
            continue;
        }
        struct buffer lines = writer.queue;
        size_t dropped = writer.dropped;
        writer.queue = (struct buffer){0};
        writer.dropped = 0;
        pthread_mutex_unlock(&writer.lock);
        fwrite(lines.data, 1, lines.length, stderr);
        buffer_free(&lines);
        if (dropped)
            log_message(LOG_WARNING, "log_dropped", "%zu lines came faster than they were read",
                        dropped);
        pthread_mutex_lock(&writer.lock);
    }
    pthread_mutex_unlock(&writer.lock);
    return unused;
}

void log_start(void)
{
    writer.running = true;
    REQUIRE(pthread_create(&writer.thread, NULL, write_lines, NULL) == 0);
}

void log_stop(void)
{
    pthread_mutex_lock(&writer.lock);
    writer.running = false;
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);
    /* A reader that has stopped reading must not keep the process from ending. */
    int64_t deadline_ns = clock_steady_ns() + STOP_SECONDS * SECOND_MS * MILLISECOND_NS;
    while (pthread_tryjoin_np(writer.thread, NULL) != 0 && clock_steady_ns() < deadline_ns)
        g_usleep(1000);
}

bool log_due(_Atomic int64_t *last_ns, int64_t interval_ms)
{
    int64_t now_ns = clock_steady_ns();
    int64_t seen_ns = *last_ns;
    return (seen_ns == 0 || now_ns - seen_ns >= interval_ms * MILLISECOND_NS) &&
           atomic_compare_exchange_strong(last_ns, &seen_ns, now_ns);
}
