/* JSON Lines files. The one being written ends in ".open", and after a crash is cut back to the
 * bookmark. It gets its final name only once the bookmark covers all of it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "billing/sink.h"

struct files {
    int directory;
    int file; /* Negative while the bookmark has none. */
};

static char *name_of(const struct sink *sink, const char *suffix)
{
    return g_strdup_printf("events-%016" PRIx64 "-%020" PRIu64 ".jsonl%s", sink->node,
                           sink->bookmark.file, suffix);
}

static enum status fail(const struct sink *sink, struct problem *problem)
{
    return problem_set(problem, ERROR_UNAVAILABLE, "cannot write in %s: %s",
                       sink->settings->address.data, g_strerror(errno));
}

static enum status open_files(struct sink *sink, struct problem *problem)
{
    const char *path = sink->settings->address.data;
    struct files *files = sink->connection = g_new(struct files, 1);
    *files = (struct files){-1, -1};
    if (g_mkdir_with_parents(path, 0750) != 0 ||
        (files->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(sink, problem);
    if (!sink->bookmark.file)
        return OK;
    g_autofree char *name = name_of(sink, ".open");
    files->file = openat(files->directory, name, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (files->file < 0 && errno == ENOENT) {
        sink->bookmark.file = 0;
        return OK;
    }
    struct stat facts;
    if (files->file < 0 || fstat(files->file, &facts) != 0)
        return fail(sink, problem);
    sink->bookmark.file_bytes = MIN(sink->bookmark.file_bytes, facts.st_size);
    return ftruncate(files->file, sink->bookmark.file_bytes) == 0 ? OK : fail(sink, problem);
}

/* What a crash left of such a file has the same name, since the bookmark has not moved. */
static bool begin_file(struct sink *sink, struct files *files)
{
    struct bookmark *bookmark = &sink->bookmark;
    *bookmark = (struct bookmark){bookmark->sequence, bookmark->sequence + 1, 0, clock_wall_ms()};
    g_autofree char *name = name_of(sink, ".open");
    files->file =
        openat(files->directory, name, O_WRONLY | O_APPEND | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
    return files->file >= 0 && fsync(files->directory) == 0;
}

static enum status append_rows(struct sink *sink, struct slice rows, G_GNUC_UNUSED uint64_t last,
                               struct problem *problem)
{
    struct files *files = sink->connection;
    if (files->file < 0 && !begin_file(sink, files))
        return fail(sink, problem);
    for (struct slice rest = rows; rest.length;) {
        ssize_t written = write(files->file, rest.data, rest.length);
        if (written < 0 && errno != EINTR)
            return fail(sink, problem);
        rest = slice_skip(rest, (size_t)MAX(written, 0));
    }
    struct stat facts;
    if (fdatasync(files->file) != 0 || fstat(files->file, &facts) != 0)
        return fail(sink, problem);
    if (facts.st_nlink == 0)
        return problem_set(problem, ERROR_UNAVAILABLE, "the open file in %s was deleted",
                           sink->settings->address.data);
    sink->bookmark.file_bytes += (int64_t)rows.length;
    return OK;
}

static enum status rotate_if_due(struct sink *sink, struct problem *problem)
{
    struct files *files = sink->connection;
    struct bookmark *bookmark = &sink->bookmark;
    if (files->file < 0 || bookmark->file_bytes == 0 ||
        (bookmark->file_bytes < sink->settings->file_bytes &&
         clock_wall_ms() - bookmark->file_opened_ms < sink->settings->file_ms))
        return OK;
    g_autofree char *from = name_of(sink, ".open");
    g_autofree char *to = name_of(sink, "");
    if (renameat(files->directory, from, files->directory, to) != 0 || fsync(files->directory) != 0)
        return fail(sink, problem);
    close(files->file);
    files->file = -1;
    bookmark->file = 0;
    return OK;
}

static void close_files(struct sink *sink)
{
    g_autofree struct files *files = g_steal_pointer(&sink->connection);
    if (files->file >= 0)
        close(files->file);
    if (files->directory >= 0)
        close(files->directory);
}

const struct sink_driver file_sink = {ROWS_JSON, open_files, append_rows, rotate_if_due,
                                      close_files};
