#include "ledger/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "ledger/record.h"

#define MAGIC UINT64_C(0x4c4e4a544e495453) /* "STINTJNL" */

enum { FORMAT_VERSION = 1 };

static char zeros[WARM_BYTES];

bool bytes_are_zero(const char *bytes, size_t count)
{
    return count == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0);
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
        return archive_fail(problem, "read", path);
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
        return archive_fail(problem, "open", path);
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
        return archive_fail(problem, "create", path);
    if (lay_out(descriptor, archive->node, number) && rename(draft, path) == 0 &&
        sync_path(archive->path) && map(descriptor, number, out))
        return OK;
    enum status status = archive_fail(problem, "create", path);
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
    status = archive_fail(problem, "repair", path);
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
