#include "cli/replica.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/disk.h"
#include "store/file.h"

/* The disk may be the journal's, and a full one would stop the calls. */
enum { MEBIBYTE = 1 << 20, LEFT_FREE_BYTES = 256 * MEBIBYTE };

/* Opening a pipe would wait for its writer. */
enum { READING = O_RDONLY | O_NONBLOCK | O_CLOEXEC };

static enum status fail(struct problem *problem, const char *action, const char *path)
{
    return problem_set(problem, ERROR_UNAVAILABLE, "cannot %s %s: %s", action, path,
                       g_strerror(errno));
}

static bool take_after(const char *path, const struct stat *original)
{
    return chmod(path, original->st_mode & ACCESSPERMS) == 0 &&
           (geteuid() != 0 || chown(path, original->st_uid, original->st_gid) == 0);
}

enum status replica_begin(struct replica *replica, const char *destination, const char *model,
                          struct problem *problem)
{
    *replica = (struct replica){.destination = g_canonicalize_filename(destination, NULL),
                                .made = g_ptr_array_new_with_free_func(g_free)};
    struct stat original;
    if (lstat(replica->destination, &original) == 0)
        return problem_set(problem, ERROR_CONFLICT,
                           "%s already exists; name a directory that is yet to be made",
                           destination);
    replica->draft = g_strconcat(replica->destination, ".unfinished-XXXXXX", NULL);
    if (!g_mkdtemp(replica->draft))
        return fail(problem, "make", destination);
    g_ptr_array_add(replica->made, g_strdup(replica->draft));
    replica->source = realpath(model, NULL);
    if (!replica->source || stat(replica->source, &replica->model) != 0)
        return fail(problem, "read", model);
    /* An original may be private only through the directory that it lies in. */
    replica->model.st_mode = S_IRWXU;
    return OK;
}

static const char *add_path(struct replica *replica, const char *name)
{
    char *path = g_build_filename(replica->draft, name, NULL);
    g_ptr_array_add(replica->made, path);
    return path;
}

/* O_NOFOLLOW guards only a path's last part, so each is opened by itself. */
static int open_within(const char *directory, const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    int descriptor = open(directory, READING | O_NOFOLLOW);
    for (char **part = parts; *part && descriptor >= 0; part++) {
        int parent = descriptor;
        descriptor = openat(parent, *part, READING | O_NOFOLLOW);
        close(parent);
    }
    return descriptor;
}

/* Takes what an open has just returned, and closes it unless it is of this type. */
static enum status examine(int descriptor, const char *from, mode_t type, struct stat *original,
                           struct problem *problem)
{
    if (descriptor < 0)
        return errno == ELOOP
                   ? problem_set(problem, ERROR_CONFLICT,
                                 "%s is a symbolic link, which a backup does not follow", from)
                   : fail(problem, "read", from);
    if (fstat(descriptor, original) == 0 && (original->st_mode & S_IFMT) == type)
        return OK;
    close(descriptor);
    return problem_set(problem, ERROR_CONFLICT, "%s is not a %s", from,
                       type == S_IFDIR ? "directory" : "regular file");
}

static enum status describe(const struct replica *replica, const char *name, mode_t type,
                            struct stat *original, struct problem *problem)
{
    g_autofree char *from = g_build_filename(replica->source, name, NULL);
    int descriptor = open_within(replica->source, name);
    enum status status = examine(descriptor, from, type, original, problem);
    if (status == OK)
        close(descriptor);
    return status;
}

enum status replica_add_directory(struct replica *replica, const char *name,
                                  struct problem *problem)
{
    struct stat original = {0};
    if (describe(replica, name, S_IFDIR, &original, problem) != OK)
        return problem->status;
    const char *path = add_path(replica, name);
    return mkdir(path, 0700) == 0 && take_after(path, &original) ? OK : fail(problem, "make", path);
}

static enum status take_room(struct replica *replica, int64_t bytes, struct problem *problem)
{
    struct statvfs disk;
    if (statvfs(replica->draft, &disk) != 0)
        return fail(problem, "measure the disk of", replica->destination);
    replica->bytes += bytes;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (disk.f_blocks == 0 || free_bytes - bytes >= LEFT_FREE_BYTES)
        return OK;
    return problem_set(problem, ERROR_UNAVAILABLE,
                       "the disk of %s has too little room: a backup leaves %d MiB of it free",
                       replica->destination, LEFT_FREE_BYTES / MEBIBYTE);
}

static bool copy_bytes(int source, int copy, int64_t length)
{
    ssize_t copied = 0;
    while (length > 0 && (copied = sendfile(copy, source, NULL, (size_t)length)) > 0)
        length -= copied;
    return copied >= 0;
}

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* Each file is synced by itself, so that the journal's own syncs never queue behind gigabytes. */
static enum status write_copy(struct replica *replica, int source, const struct stat *original,
                              const char *name, int64_t length, struct problem *problem)
{
    if (take_room(replica, length, problem) != OK)
        return problem->status;
    const char *path = add_path(replica, name);
    int copy = create(path);
    if (copy < 0)
        return fail(problem, "create", path);
    bool done = copy_bytes(source, copy, length) && ftruncate(copy, original->st_size) == 0 &&
                take_after(path, original) && fsync(copy) == 0;
    enum status status = done ? OK : fail(problem, "copy", name);
    close(copy);
    return status;
}

/* Closes `source`. */
static enum status add_opened(struct replica *replica, int source, const char *from,
                              const char *name, int64_t length, struct problem *problem)
{
    struct stat original = {0};
    if (examine(source, from, S_IFREG, &original, problem) != OK)
        return problem->status;
    enum status status =
        write_copy(replica, source, &original, name, MIN(length, original.st_size), problem);
    close(source);
    return status;
}

enum status replica_add_file(struct replica *replica, const char *name, int64_t length,
                             struct problem *problem)
{
    g_autofree char *from = g_build_filename(replica->source, name, NULL);
    return add_opened(replica, open_within(replica->source, name), from, name, length, problem);
}

enum status replica_add_named(struct replica *replica, const char *from, const char *name,
                              struct problem *problem)
{
    return add_opened(replica, open(from, READING), from, name, INT64_MAX, problem);
}

enum status replica_add_database(struct replica *replica, const char *name, struct problem *problem)
{
    g_autofree char *from = g_build_filename(replica->source, name, NULL);
    g_autofree char *log_path = g_strconcat(from, "-wal", NULL);
    struct stat original = {0};
    struct stat log = {0};
    if (describe(replica, name, S_IFREG, &original, problem) != OK)
        return problem->status;
    stat(log_path, &log);
    if (take_room(replica, original.st_size + log.st_size, problem) != OK)
        return problem->status;
    const char *path = add_path(replica, name);
    int copy = create(path);
    if (copy < 0 || close(copy) != 0)
        return fail(problem, "create", path);
    if (store_file_copy(from, path, problem) != OK)
        return problem->status;
    return take_after(path, &original) && sync_path(path) ? OK : fail(problem, "copy", from);
}

enum status replica_finish(struct replica *replica, struct problem *problem)
{
    for (guint index = 0; index < replica->made->len; index++) {
        const char *path = replica->made->pdata[index];
        if (g_file_test(path, G_FILE_TEST_IS_DIR) && !sync_path(path))
            return fail(problem, "sync", path);
    }
    /* Only now is it handed over, so that its owner could plant no link for root to follow. */
    if (!take_after(replica->draft, &replica->model) ||
        rename(replica->draft, replica->destination) != 0)
        return fail(problem, "make", replica->destination);
    g_ptr_array_set_size(replica->made, 0);
    g_autofree char *parent = g_path_get_dirname(replica->destination);
    return sync_path(parent) ? OK : fail(problem, "sync", parent);
}

void replica_clear(struct replica *replica)
{
    for (guint index = replica->made ? replica->made->len : 0; index-- > 0;)
        remove(replica->made->pdata[index]);
    g_clear_pointer(&replica->made, g_ptr_array_unref);
    g_free(replica->destination);
    g_free(replica->draft);
    free(replica->source);
}
