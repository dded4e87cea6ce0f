#include "ledger/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "ledger/extent.h"
#include "ledger/record.h"
#include "ledger/segment.h"

#define SUFFIX ".journal"

enum { NAME_DIGITS = 16 };

enum status archive_fail(struct problem *problem, const char *action, const char *path)
{
    enum status status = errno == ENOENT ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE;
    problem_set(problem, status, "cannot %s %s: %s", action, path, g_strerror(errno));
    return status;
}

char *segment_path(const struct archive *archive, uint64_t number)
{
    return g_strdup_printf("%s/%0*" PRIu64 SUFFIX, archive->path, NAME_DIGITS, number);
}

void archive_uncache(const struct archive *archive, uint64_t number)
{
    g_autofree char *path = segment_path(archive, number);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
}

enum status archive_sync(const struct archive *archive, uint64_t first, uint64_t last,
                         struct problem *problem)
{
    for (uint64_t number = first; number <= last; number++) {
        g_autofree char *path = segment_path(archive, number);
        if (!sync_path(path))
            return archive_fail(problem, "sync", path);
    }
    return OK;
}

static enum status list_segments(struct archive *archive, struct problem *problem)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) listing = g_dir_open(archive->path, 0, &error);
    if (!listing)
        return problem_set(problem, ERROR_NOT_FOUND, "%s", error->message);
    archive->lowest = archive->highest = 0;
    for (const char *name; (name = g_dir_read_name(listing));) {
        int64_t number = 0;
        if (!slice_equal(slice_skip(slice_of(name), NAME_DIGITS), SLICE(SUFFIX)) ||
            !slice_to_integer(slice_take(slice_of(name), NAME_DIGITS), &number) || number < 1)
            continue;
        archive->lowest = MIN(archive->lowest ? archive->lowest : UINT64_MAX, (uint64_t)number);
        archive->highest = MAX(archive->highest, (uint64_t)number);
    }
    return OK;
}

static enum status read_node(const char *path, uint64_t *node, struct problem *problem)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        return problem_set(problem, ERROR_NOT_FOUND, "%s", error->message);
    if (!g_ascii_string_to_unsigned(g_strstrip(text), 16, 1, UINT64_MAX, node, NULL))
        return problem_set(problem, ERROR_UNPROCESSABLE, "%s does not hold a node's id", path);
    return OK;
}

/* A new data directory lasts only once those above it are synced. One that may not be read, or
 * whose file system has no syncs, was there before. */
static enum status sync_ancestors(const char *data_dir, struct problem *problem)
{
    g_autofree char *path = g_canonicalize_filename(data_dir, NULL);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (!sync_path(path) && (errno == EIO || errno == ENOSPC))
            return archive_fail(problem, "sync", path);
    }
    return OK;
}

/* The node's file comes last, so a directory that has one must have a segment. One that lacks it
 * is begun again only if it has never held a record. */
static enum status begin_archive(struct archive *archive, const char *data_dir,
                                 const char *node_path, struct problem *problem)
{
    if (mkdir(archive->path, 0700) && errno != EEXIST)
        return archive_fail(problem, "create", archive->path);
    if (sync_ancestors(data_dir, problem) != OK || list_segments(archive, problem) != OK)
        return problem->status;
    g_autofree char *first_path = segment_path(archive, 1);
    g_autoptr(GMappedFile) first = g_mapped_file_new(first_path, false, NULL);
    struct slice records = {0};
    if (first)
        records = slice_skip(
            (struct slice){g_mapped_file_get_contents(first), g_mapped_file_get_length(first)},
            SEGMENT_HEADER_BYTES);
    if (archive->highest > 1 || !bytes_are_zero(records.data, records.length))
        return problem_set(problem, ERROR_NOT_FOUND, "%s is missing, but the journal is not empty",
                           node_path);

    while (archive->node == 0)
        random_fill(&archive->node, sizeof archive->node);
    struct segment *segment = NULL;
    enum status status = segment_create(archive, 1, &segment, problem);
    if (status != OK)
        return status;
    segment_close(segment);
    g_autofree char *text = g_strdup_printf("%016" PRIx64 "\n", archive->node);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(node_path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &error))
        return problem_set(problem, ERROR_UNAVAILABLE, "%s", error->message);
    return sync_path(node_path) ? OK : archive_fail(problem, "sync", node_path);
}

/* The last process may have made a name and failed to sync it. SQLite ignores such a failure. */
static enum status sync_names(const struct archive *archive, const char *data_dir,
                              struct problem *problem)
{
    if (!sync_path(archive->path))
        return archive_fail(problem, "sync", archive->path);
    return sync_path(data_dir) ? OK : archive_fail(problem, "sync", data_dir);
}

enum status archive_open(const char *data_dir, enum store_access access, struct archive *out,
                         struct problem *problem)
{
    *out = (struct archive){.path = g_build_filename(data_dir, JOURNAL_DIRECTORY, NULL)};
    g_autofree char *node_path = g_build_filename(data_dir, "node", NULL);
    enum status status = access == STORE_READ_WRITE && !g_file_test(node_path, G_FILE_TEST_EXISTS)
                             ? begin_archive(out, data_dir, node_path, problem)
                             : read_node(node_path, &out->node, problem);
    if (status == OK)
        status = list_segments(out, problem);
    if (status == OK && access == STORE_READ_WRITE)
        status = sync_names(out, data_dir, problem);
    if (status != OK)
        archive_close(out);
    return status;
}

void archive_close(struct archive *archive)
{
    g_clear_pointer(&archive->path, g_free);
}

static int lock_archive(const struct archive *archive, int operation)
{
    int descriptor = open(archive->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || flock(descriptor, operation) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

enum status archive_pin(struct archive *archive, int *descriptor, struct problem *problem)
{
    *descriptor = lock_archive(archive, LOCK_SH);
    return *descriptor < 0 ? archive_fail(problem, "lock", archive->path)
                           : list_segments(archive, problem);
}

bool archive_delete(const struct archive *archive, uint64_t number)
{
    int lock = lock_archive(archive, LOCK_EX | LOCK_NB);
    if (lock < 0)
        return false;
    g_autofree char *path = segment_path(archive, number);
    bool deleted = unlink(path) == 0 || errno == ENOENT;
    close(lock);
    return deleted;
}
