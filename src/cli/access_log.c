#include "cli/access_log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

enum { LINE_MAX_BYTES = 256 * 1024, EXAMPLES_MAX = 5, EXAMPLE_BYTES = 160, PROGRESS_LINES = 65536 };

struct log_file {
    const char *path;
    gzFile stream;
    int64_t size; /* 0 for a pipe. */
    char *space;
    struct slice unread;
    bool at_end;
    bool in_long_line;
    int64_t line_number;
    struct access_day day;
    struct access head;
    bool has_head;
};

static enum status refill(struct log_file *file, struct problem *problem)
{
    REQUIRE(file->space);
    size_t kept = file->unread.length;
    if (kept)
        memmove(file->space, file->unread.data, kept);
    int count = gzread(file->stream, file->space + kept, (unsigned)(LINE_MAX_BYTES - kept));
    int error = Z_OK;
    const char *message = gzerror(file->stream, &error);
    if (error != Z_OK)
        return problem_set(problem, ERROR_INVALID, "%s", message);
    file->at_end = count == 0;
    file->unread = (struct slice){file->space, kept + (size_t)count};
    if (file->line_number > 0)
        return OK;
    if (slice_starts_with(file->unread, SLICE("\xff\xfe")) ||
        slice_starts_with(file->unread, SLICE("\xfe\xff")))
        return problem_set(problem, ERROR_INVALID, "%s is UTF-16; save it as UTF-8", file->path);
    return OK;
}

/* Leaves the line's data NULL at the end. Of a line that is too long it gives the start. */
static enum status next_line(struct log_file *file, struct slice *line, struct problem *problem)
{
    for (;;) {
        struct slice rest = file->unread;
        *line = slice_cut(&rest, '\n');
        bool is_whole = line->length < file->unread.length;
        if (!is_whole && !file->at_end && line->length < LINE_MAX_BYTES) {
            if (refill(file, problem) != OK)
                return problem->status;
            continue;
        }
        if (file->unread.length == 0) {
            *line = (struct slice){0};
            return OK;
        }
        bool is_remainder = file->in_long_line;
        file->in_long_line = !is_whole;
        file->unread = rest;
        if (!is_remainder)
            return OK;
    }
}

static struct slice without_wrapping(struct slice line)
{
    line = slice_without_byte_order_mark(line);
    while (line.length && line.data[line.length - 1] == '\r')
        line.length--;
    return slice_trim(line);
}

static enum status advance(struct log_file *file, struct access_totals *totals,
                           struct problem *problem)
{
    for (file->has_head = false; !file->has_head;) {
        struct slice line;
        if (next_line(file, &line, problem) != OK)
            return problem->status;
        if (!line.data)
            return OK;
        file->line_number++;
        line = without_wrapping(line);
        if (line.length == 0)
            continue;
        totals->lines++;
        const char *why = memchr(line.data, '\r', line.length)
                              ? "lines end in a carriage return alone; save the file with LF"
                              : access_line_read(line, &file->day, &file->head);
        file->has_head = !why;
        if (why && ++totals->unreadable <= EXAMPLES_MAX)
            json_array_append_new(totals->examples,
                                  json_pack("{s:o,s:I,s:s,s:o}", "file",
                                            json_from_slice(slice_of(file->path)), "line",
                                            (json_int_t)file->line_number, "why", why, "text",
                                            json_from_slice(slice_take(line, EXAMPLE_BYTES))));
    }
    return OK;
}

static enum status open_file(struct log_file *file, const char *path, struct problem *problem)
{
    bool is_input = strcmp(path, "-") == 0;
    file->path = path;
    file->stream = is_input ? gzdopen(STDIN_FILENO, "rb") : gzopen(path, "rb");
    if (!file->stream)
        return problem_set(problem, ERROR_NOT_FOUND, "%s: %s", path, g_strerror(errno));
    struct stat about;
    file->size = !is_input && stat(path, &about) == 0 ? about.st_size : 0;
    file->space = g_malloc(LINE_MAX_BYTES);
    return OK;
}

static void show_progress(const struct log_file *files, size_t count, int64_t lines)
{
    int64_t size = 0;
    int64_t done = 0;
    for (const struct log_file *file = files; file < files + count; file++) {
        size += file->size;
        done += CLAMP(gzoffset(file->stream), 0, file->size);
    }
    fprintf(stderr, "%" PRId64 " lines", lines);
    if (size)
        fprintf(stderr, ", %" PRId64 "%%", done * 100 / size);
    fputc(isatty(STDERR_FILENO) ? '\r' : '\n', stderr);
}

static struct log_file *earliest(struct log_file *files, size_t count)
{
    struct log_file *found = NULL;
    for (struct log_file *file = files; file < files + count; file++) {
        if (file->has_head && (!found || file->head.time_ms < found->head.time_ms))
            found = file;
    }
    return found;
}

enum status access_logs_read(char *const *paths,
                             bool (*visit)(void *context, const struct access *access),
                             void *context, struct access_totals *totals, struct problem *problem)
{
    const int64_t progress_ns = 2 * SECOND_MS * MILLISECOND_NS;
    size_t count = g_strv_length((char **)paths);
    g_autofree struct log_file *files = g_new0(struct log_file, count);
    *totals = (struct access_totals){.examples = json_array()};
    bool good = true;
    for (size_t index = 0; good && index < count; index++)
        good = open_file(&files[index], paths[index], problem) == OK &&
               advance(&files[index], totals, problem) == OK;
    int64_t shown_ns = clock_steady_ns();
    for (struct log_file *file; good && (file = earliest(files, count));) {
        good = visit(context, &file->head) && advance(file, totals, problem) == OK;
        if (totals->lines % PROGRESS_LINES == 0 && clock_steady_ns() - shown_ns > progress_ns) {
            show_progress(files, count, totals->lines);
            shown_ns = clock_steady_ns();
        }
    }
    for (size_t index = 0; index < count; index++) {
        g_clear_pointer(&files[index].stream, gzclose);
        g_free(files[index].space);
    }
    return good ? OK : problem->status;
}
