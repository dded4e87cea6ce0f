#include "ledger/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/courtesy.h"

enum { WINDOW_BYTES = 256 * 1024, ZERO_RUN_BYTES = 256 };

struct reader *reader_new(const struct archive *archive, struct position at)
{
    struct reader *reader = g_new(struct reader, 1);
    memset(reader, 0, offsetof(struct reader, decoded));
    reader->archive = archive;
    reader->at = at;
    reader->window = g_malloc(WINDOW_BYTES);
    return reader;
}

static void close_segment(struct reader *reader)
{
    if (reader->open_segment)
        close(reader->descriptor);
    reader->open_segment = 0;
    reader->window_length = 0;
}

void reader_free(struct reader *reader)
{
    close_segment(reader);
    g_free(reader->window);
    g_free(reader);
}

enum status reader_finish(struct reader *reader, struct problem *problem)
{
    enum status status = reader->problem.status;
    if (status != OK)
        *problem = reader->problem;
    reader_free(reader);
    return status;
}

static void fill_window(struct reader *reader, size_t limit)
{
    if (reader->open_segment != reader->at.segment) {
        close_segment(reader);
        if (segment_open(reader->archive, reader->at.segment, O_RDONLY, &reader->descriptor,
                         &reader->problem) != OK)
            return;
        reader->open_segment = reader->at.segment;
    }
    size_t offset = MIN(reader->at.offset, limit);
    ssize_t length =
        pread(reader->descriptor, reader->window, MIN(WINDOW_BYTES, limit - offset), (off_t)offset);
    reader->window_offset = offset;
    reader->window_length = (size_t)MAX(length, 0);
    if (length < 0) {
        const char *cause = g_strerror(errno);
        g_autofree char *path = segment_path(reader->archive, reader->at.segment);
        problem_set(&reader->problem, ERROR_UNAVAILABLE, "cannot read %s: %s", path, cause);
    }
}

static bool in_window(const struct reader *reader, size_t count)
{
    return reader->open_segment == reader->at.segment &&
           reader->at.offset >= reader->window_offset &&
           reader->at.offset + count <= reader->window_offset + reader->window_length;
}

/* The next `count` bytes; NULL if the segment has fewer before `limit`. */
static const char *peek(struct reader *reader, size_t count, size_t limit)
{
    if (!in_window(reader, count)) {
        fill_window(reader, limit);
        if (!in_window(reader, count))
            return NULL;
    }
    return reader->window + (reader->at.offset - reader->window_offset);
}

/* Reads one record or seal, if one with a sequence up to `highest` is here, and moves past it. */
static bool read_frame(struct reader *reader, uint64_t highest, size_t limit)
{
    const char *bytes = peek(reader, FRAME_BYTES, limit);
    size_t size = bytes ? frame_size(bytes, reader->at.sequence + 1, highest) : 0;
    bytes = size ? peek(reader, size, limit) : NULL;
    if (!bytes || !frame_read(bytes, &reader->frame))
        return false;
    if (reader->frame.body.length) {
        reader->at.sequence = reader->frame.sequence;
        reader->at.offset += size;
    } else {
        reader->at.segment++;
        reader->at.offset = SEGMENT_HEADER_BYTES;
    }
    return true;
}

static void report_damage(struct reader *reader)
{
    g_autofree char *path = segment_path(reader->archive, reader->at.segment);
    problem_set(&reader->problem, ERROR_UNPROCESSABLE,
                "the journal is damaged: record %" PRIu64 " should be at byte %zu of %s",
                reader->at.sequence + 1, reader->at.offset, path);
}

bool reader_next(struct reader *reader, struct position end)
{
    courtesy_step();
    while (reader->problem.status == OK && reader->at.sequence < end.sequence) {
        /* What lies past the end may be half written, and must not linger in the window. */
        size_t limit = reader->at.segment == end.segment ? end.offset : SEGMENT_BYTES;
        if (!read_frame(reader, reader->at.sequence + 1, limit)) {
            reader->window_length = 0;
            if (reader->problem.status == OK && end.sequence != UINT64_MAX)
                report_damage(reader);
            return false;
        }
        if (reader->frame.body.length)
            return true;
    }
    return false;
}

static bool decode(struct reader *reader, struct slice body, struct decoded *out)
{
    if (body_decode(body, reader->frame.sequence, out))
        return true;
    g_autofree char *path = segment_path(reader->archive, reader->at.segment);
    problem_set(&reader->problem, ERROR_CONFLICT,
                "record %" PRIu64 " in %s was written by a newer Stint", reader->frame.sequence,
                path);
    return false;
}

const struct decoded *reader_decode(struct reader *reader)
{
    return decode(reader, reader->frame.body, &reader->decoded) ? &reader->decoded : NULL;
}

bool reader_decode_copy(struct reader *reader, struct buffer *body, struct decoded *out)
{
    body->length = 0;
    buffer_append(body, reader->frame.body);
    return decode(reader, buffer_slice(body), out);
}

void reader_skip_damage(struct reader *reader, struct position end)
{
    reader->problem.status = OK;
    for (struct position place = reader->at; peek(reader, FRAME_BYTES, SEGMENT_BYTES);
         reader->at.offset = ++place.offset) {
        if (read_frame(reader, end.sequence, SEGMENT_BYTES)) {
            reader->at = (struct position){reader->frame.sequence - 1, place.segment, place.offset};
            return;
        }
    }
    reader->problem.status = OK;
    reader->at = end;
}

/* Searches the rest of a segment. True if a record in it knew `missing` to be on disk. */
static bool search_segment(struct reader *reader, uint64_t missing, struct tail *tail)
{
    for (uint64_t segment = reader->at.segment; reader->at.segment == segment;) {
        const char *bytes = peek(reader, ZERO_RUN_BYTES, SEGMENT_BYTES);
        if (bytes && bytes_are_zero(bytes, ZERO_RUN_BYTES)) {
            reader->at.offset += ZERO_RUN_BYTES - sizeof(uint64_t);
            continue;
        }
        bytes = peek(reader, 1, SEGMENT_BYTES);
        if (!bytes)
            break;
        tail->torn |= *bytes != 0;
        if (!read_frame(reader, missing + UINT32_MAX, SEGMENT_BYTES)) {
            reader->at.offset++;
            continue;
        }
        tail->torn = true;
        tail->strays += reader->frame.body.length > 0;
        if (reader->frame.synced >= missing)
            return true;
    }
    return false;
}

struct tail reader_inspect_tail(struct reader *reader)
{
    struct tail tail = {0};
    struct position last = reader->at;
    bool vouched = false;
    for (uint64_t segment = last.segment;
         segment <= reader->archive->highest && !vouched && reader->problem.status == OK;
         segment++) {
        reader->at.segment = segment;
        reader->at.offset = segment == last.segment ? last.offset : SEGMENT_HEADER_BYTES;
        vouched = search_segment(reader, last.sequence + 1, &tail);
        if (reader->problem.status == ERROR_NOT_FOUND)
            reader->problem.status = OK; /* No seal led to it, so it was only a spare. */
    }
    reader->at = last;
    reader->window_length = 0;
    /* Beside a running Stint, the missing record may simply have been appended meanwhile. */
    if (vouched && !reader_next(reader, JOURNAL_UNBOUNDED) && reader->problem.status == OK)
        report_damage(reader);
    reader->at = last;
    return tail;
}
