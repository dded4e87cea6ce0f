#include "ledger/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "ledger/extent.h"
#include "ledger/record.h"

#define MAGIC UINT64_C(0x4c4e4a544e495453) /* "STINTJNL" */
#define SUFFIX ".journal"

enum { FORMAT_VERSION = 1, NAME_DIGITS = 16 };

static char zeros[WARM_BYTES];

bool bytes_are_zero(const char *bytes, size_t count)
{
    return count == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static enum status fail(struct problem *problem, const char *action, const char *path)
{
    enum status status = errno == ENOENT ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE;
    problem_set(problem, status, "cannot %s %s: %s", action, path, g_strerror(errno));
    return status;
}

static bool write_all(int descriptor, const char *bytes, size_t count, size_t offset)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = pwrite(descriptor, bytes + done, count - done, (off_t)(offset + done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

char *segment_path(const struct archive *archive, uint64_t number)
{
    return g_strdup_printf("%s/%0*" PRIu64 SUFFIX, archive->path, NAME_DIGITS, number);
}

static void make_header(char *header, uint64_t node, uint64_t number)
{
    char *end = put_word(put_word(put_word(put_word(header, MAGIC), FORMAT_VERSION), node), number);
    put_word(end, body_hash((struct slice){header, (size_t)(end - header)}));
}

/* A file that was cut off within its header holds no records, and passes. */
static enum status check_header(int descriptor, const char *path, uint64_t node, uint64_t number,
                                struct problem *problem)
{
    char header[SEGMENT_HEADER_BYTES];
    ssize_t length = pread(descriptor, header, sizeof header, 0);
    if (length < 0)
        return fail(problem, "read", path);
    char expected[sizeof header];
    make_header(expected, node, number);
    if (memcmp(header, expected, (size_t)length) == 0 || bytes_are_zero(header, (size_t)length))
        return OK;
    struct input input = input_of((struct slice){header, (size_t)length});
    if (get_word(&input) == MAGIC && get_word(&input) > FORMAT_VERSION)
        return problem_set(problem, ERROR_CONFLICT, "%s was written by a newer Stint", path);
    return problem_set(problem, ERROR_UNPROCESSABLE,
                       "%s has a damaged header, or belongs to another data directory", path);
}

enum status segment_open(const struct archive *archive, uint64_t number, int flags, int *descriptor,
                         struct problem *problem)
{
    g_autofree char *path = segment_path(archive, number);
    int file = open(path, flags | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return problem_set(problem, ERROR_NOT_FOUND, "the journal segment %s is missing", path);
    if (file < 0)
        return fail(problem, "open", path);
    /* Read-ahead would cache the unused part in pages of up to 2 MB, each synced whole. */
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    enum status status = check_header(file, path, archive->node, number, problem);
    if (status == OK)
        *descriptor = file;
    else
        close(file);
    return status;
}

/* With its blocks set aside, a full disk cannot fault a write to the mapping. */
static bool lay_out(int descriptor, uint64_t node, uint64_t number)
{
    char header[SEGMENT_HEADER_BYTES];
    make_header(header, node, number);
    errno = posix_fallocate(descriptor, 0, SEGMENT_BYTES);
    return errno == 0 && write_all(descriptor, header, sizeof header, 0) && fsync(descriptor) == 0;
}

static bool map(int descriptor, uint64_t number, struct segment **out)
{
    char *bytes = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, SEGMENT_BYTES, MADV_RANDOM);
    *out = g_new(struct segment, 1);
    **out = (struct segment){.number = number, .descriptor = descriptor, .bytes = bytes};
    return true;
}

enum status segment_create(const struct archive *archive, uint64_t number, struct segment **out,
                           struct problem *problem)
{
    g_autofree char *draft = g_build_filename(archive->path, "draft", NULL);
    g_autofree char *path = segment_path(archive, number);
    int descriptor = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return fail(problem, "create", path);
    if (lay_out(descriptor, archive->node, number) && rename(draft, path) == 0 &&
        sync_path(archive->path) && map(descriptor, number, out))
        return OK;
    enum status status = fail(problem, "create", path);
    close(descriptor);
    unlink(draft);
    return status;
}

static bool restore_layout(int descriptor, uint64_t node, uint64_t number)
{
    struct stat file;
    char header[SEGMENT_HEADER_BYTES];
    if (fstat(descriptor, &file) || pread(descriptor, header, sizeof header, 0) < 0)
        return false;
    /* A copy of the directory may have holes where the original had blocks. */
    bool whole = file.st_size >= SEGMENT_BYTES && file.st_blocks * S_BLKSIZE >= SEGMENT_BYTES &&
                 !bytes_are_zero(header, sizeof header);
    return whole || lay_out(descriptor, node, number);
}

static bool clear_from(int descriptor, size_t offset)
{
    g_autofree char *bytes = g_malloc(WARM_BYTES);
    bool changed = false;
    for (; offset < SEGMENT_BYTES; offset += WARM_BYTES) {
        size_t count = MIN(WARM_BYTES, SEGMENT_BYTES - offset);
        if (pread(descriptor, bytes, count, (off_t)offset) != (ssize_t)count)
            return false;
        if (bytes_are_zero(bytes, count))
            continue;
        changed = true;
        if (!write_all(descriptor, zeros, count, offset))
            return false;
    }
    return !changed || fdatasync(descriptor) == 0;
}

enum status segment_resume(const struct archive *archive, uint64_t number, size_t clear_offset,
                           struct segment **out, struct problem *problem)
{
    int descriptor = -1;
    enum status status = segment_open(archive, number, O_RDWR, &descriptor, problem);
    if (status != OK)
        return status;
    if (restore_layout(descriptor, archive->node, number) && clear_from(descriptor, clear_offset) &&
        map(descriptor, number, out)) {
        posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
        return OK;
    }
    g_autofree char *path = segment_path(archive, number);
    status = fail(problem, "repair", path);
    close(descriptor);
    return status;
}

void segment_close(struct segment *segment)
{
    munmap(segment->bytes, SEGMENT_BYTES);
    close(segment->descriptor);
    g_free(segment);
}

/* One write brings in one large page, where faults would bring in sixteen small ones at three
 * times the cost. If it fails, the faults still do. */
void segment_warm(struct segment *segment, size_t offset)
{
    if (write_all(segment->descriptor, zeros, WARM_BYTES, offset))
        madvise(segment->bytes + offset, WARM_BYTES, MADV_POPULATE_WRITE);
    segment->warm_offset = offset + WARM_BYTES;
}

static bool write_again(int descriptor, size_t from, size_t to)
{
    g_autofree char *bytes = g_malloc(WARM_BYTES);
    for (; from < to; from += WARM_BYTES) {
        size_t count = MIN(WARM_BYTES, to - from);
        if (pread(descriptor, bytes, count, (off_t)from) != (ssize_t)count ||
            !write_all(descriptor, bytes, count, from))
            return false;
    }
    return true;
}

bool segment_sync(struct segment *segment, size_t from, size_t to, bool rewrite)
{
    if (rewrite && !write_again(segment->descriptor, from, to))
        return false;
    size_t start = from - from % WARM_BYTES;
    /* Unmapping first spares the sync from write-protecting each page. */
    if (to - start >= WARM_BYTES)
        madvise(segment->bytes + start, to - to % WARM_BYTES - start, MADV_DONTNEED);
    return msync(segment->bytes + start, to - start, MS_SYNC) == 0;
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
            return fail(problem, "sync", path);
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
            return fail(problem, "sync", path);
    }
    return OK;
}

/* The node's file comes last, so a directory that has one must have a segment. One that lacks it
 * is begun again only if it has never held a record. */
static enum status begin_archive(struct archive *archive, const char *data_dir,
                                 const char *node_path, struct problem *problem)
{
    if (mkdir(archive->path, 0700) && errno != EEXIST)
        return fail(problem, "create", archive->path);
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
    return sync_path(node_path) ? OK : fail(problem, "sync", node_path);
}

/* The last process may have made a name and failed to sync it. SQLite ignores such a failure. */
static enum status sync_names(const struct archive *archive, const char *data_dir,
                              struct problem *problem)
{
    if (!sync_path(archive->path))
        return fail(problem, "sync", archive->path);
    return sync_path(data_dir) ? OK : fail(problem, "sync", data_dir);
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
    return *descriptor < 0 ? fail(problem, "lock", archive->path) : list_segments(archive, problem);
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
