#include "cli/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/log.h"

enum status data_dir_lock(const char *data_dir, int *lock, struct problem *problem)
{
    g_autofree char *path = g_build_filename(data_dir, "lock", NULL);
    if (g_mkdir_with_parents(data_dir, 0700) != 0 ||
        (*lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return problem_set(problem, ERROR_UNAVAILABLE, "data_dir %s cannot be used: %s", data_dir,
                           g_strerror(errno));
    /* This kind of lock can be asked about without being taken. */
    if (fcntl(*lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
        ftruncate(*lock, 0) == 0)
        return OK;
    if (errno == EAGAIN || errno == EACCES)
        return problem_set(problem, ERROR_CONFLICT,
                           "data_dir %s is already in use by another Stint, which has locked it",
                           data_dir);
    return problem_set(problem, ERROR_UNAVAILABLE, "%s cannot be locked: %s", path,
                       g_strerror(errno));
}

void data_dir_announce(int lock, const char *control_address, struct slice pins)
{
    g_autofree char *text = g_strdup_printf("%s %.*s\n", control_address, SLICE_PRINT(pins));
    /* On a full disk commands read the books themselves, as they do when nobody serves. */
    ssize_t length = pwrite(lock, text, strlen(text), 0);
    if (length < 0 || ftruncate(lock, length) != 0)
        log_message(LOG_DEBUG, "not_announced", "the lock file: %s", g_strerror(errno));
}

char *data_dir_control_address(const char *data_dir, char **pins)
{
    g_autofree char *path = g_build_filename(data_dir, "lock", NULL);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct flock holder = {.l_type = F_RDLCK};
    bool is_locked = fcntl(file, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(file);
    g_autofree char *text = NULL;
    if (!is_locked || !g_file_get_contents(path, &text, NULL, NULL) || !*g_strstrip(text))
        return NULL;
    struct slice rest = slice_of(text);
    char *address = slice_duplicate(slice_cut(&rest, ' '));
    *pins = rest.length ? slice_duplicate(slice_cut(&rest, '\n')) : NULL;
    return address;
}

static bool make_token(const char *path, GError **error)
{
    struct buffer text = {0};
    secret_append(&text, "stint_admin_");
    buffer_append_byte(&text, '\n');
    bool made = g_file_set_contents_full(
        path, text.data, (gssize)text.length,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
    buffer_free(&text);
    if (made)
        log_message(LOG_INFO, "admin_token_made", "the control port's token is in %s", path);
    return made;
}

enum status data_dir_token(const char *data_dir, bool make, char **token, struct problem *problem)
{
    g_autofree char *path = g_build_filename(data_dir, "admin.token", NULL);
    g_autoptr(GError) error = NULL;
    if ((make && !g_file_test(path, G_FILE_TEST_EXISTS) && !make_token(path, &error)) ||
        !g_file_get_contents(path, token, NULL, &error))
        return problem_set(problem, ERROR_UNAVAILABLE, "%s", error->message);
    if (*g_strstrip(*token))
        return OK;
    g_clear_pointer(token, g_free);
    return problem_set(problem, ERROR_INVALID, "%s is empty; delete it to have a token made", path);
}
