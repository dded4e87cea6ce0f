#include "cli/certificates.h"

#include <sys/stat.h>

#include "cli/ports.h"

/* One port's certificates. */
struct watch {
    const char *field;
    struct identity_files *files;
    size_t file_count;
    bool speaks_http;
    char *stamp; /* Of the files, just before they were read. */
    char *seen;  /* Their stamp at the latest look. */
    struct buffer pins;
    SSL_CTX *identity; /* Until it is installed. */
};

struct certificates {
    struct arena arena;
    struct watch *watches;
    size_t count;
};

/* Follows links, since renewal tools and Kubernetes replace a file by moving one. */
static void append_stamp(GString *stamp, const char *path)
{
    struct stat file = {0};
    stat(path, &file);
    g_string_append_printf(stamp, "%ju %jd %jd.%ld,", (uintmax_t)file.st_ino,
                           (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec,
                           file.st_ctim.tv_nsec);
}

static char *stamp_of(const struct watch *watch)
{
    GString *stamp = g_string_new(NULL);
    for (size_t index = 0; index < watch->file_count; index++) {
        append_stamp(stamp, watch->files[index].certificate);
        append_stamp(stamp, watch->files[index].key);
    }
    return g_string_free(stamp, FALSE);
}

static enum status load(struct watch *watch, struct problem *problem)
{
    g_free(watch->stamp);
    watch->stamp = stamp_of(watch);
    if (watch->file_count == 0)
        return OK;
    if (identity_load(watch->files, watch->file_count, watch->speaks_http, &watch->identity,
                      problem) != OK)
        return problem_set(problem, problem->status, "%s.tls: %s", watch->field, problem->message);
    watch->pins.length = 0;
    identity_append_pins(watch->identity, &watch->pins);
    return OK;
}

static struct watch watch_for(const struct port *port, struct arena *arena)
{
    const struct listening *setting = port->setting;
    struct watch watch = {
        .field = port->field,
        .files = ARENA_NEW(arena, struct identity_files, setting->certificate_count),
        .file_count = setting->certificate_count,
        .speaks_http = port->kind != PORT_RESP,
    };
    for (size_t index = 0; index < watch.file_count; index++)
        watch.files[index] = (struct identity_files){
            arena_copy(arena, setting->certificates[index].certificate).data,
            arena_copy(arena, setting->certificates[index].key).data,
        };
    return watch;
}

enum status certificates_load(const struct settings *settings, struct certificates **out,
                              struct problem *problem)
{
    g_autoptr(GArray) ports = ports_list(settings);
    struct certificates *certificates = g_new0(struct certificates, 1);
    certificates->count = ports->len;
    certificates->watches = ARENA_NEW(&certificates->arena, struct watch, ports->len);
    for (guint index = 0; index < ports->len; index++) {
        struct watch *watch = &certificates->watches[index];
        *watch = watch_for(&g_array_index(ports, struct port, index), &certificates->arena);
        if (load(watch, problem) != OK) {
            certificates_free(certificates);
            return problem->status;
        }
    }
    *out = certificates;
    return OK;
}

void certificates_free(struct certificates *certificates)
{
    if (!certificates)
        return;
    for (size_t index = 0; index < certificates->count; index++) {
        struct watch *watch = &certificates->watches[index];
        g_free(watch->stamp);
        g_free(watch->seen);
        buffer_free(&watch->pins);
        identity_free(watch->identity);
    }
    arena_free(&certificates->arena);
    g_free(certificates);
}

void certificates_install(struct certificates *certificates, GPtrArray *listeners)
{
    for (size_t index = 0; index < certificates->count; index++) {
        struct watch *watch = &certificates->watches[index];
        if (watch->identity)
            listener_set_identity(listeners->pdata[index], g_steal_pointer(&watch->identity));
    }
}

/* A certificate and its key are replaced one after the other, so a change must first come to rest.
 */
static bool has_settled_anew(struct watch *watch)
{
    g_autofree char *before = watch->seen;
    watch->seen = stamp_of(watch);
    return g_strcmp0(before, watch->seen) == 0 && strcmp(watch->stamp, watch->seen) != 0;
}

bool certificates_refresh(struct certificates *certificates, GPtrArray *listeners)
{
    bool any = false;
    for (size_t index = 0; index < certificates->count; index++) {
        struct watch *watch = &certificates->watches[index];
        struct problem problem;
        if (watch->file_count == 0 || !has_settled_anew(watch))
            continue;
        if (load(watch, &problem) != OK) {
            log_message(LOG_ERROR, "certificate_failed", "%s; the old one stays", problem.message);
            continue;
        }
        any = true;
        certificates_install(certificates, listeners);
        log_message(LOG_INFO, "certificate_reloaded", "%s has new certificates on %s", watch->field,
                    listener_address(listeners->pdata[index]));
    }
    return any;
}

struct slice certificates_control_pins(const struct certificates *certificates)
{
    return buffer_slice(&certificates->watches[certificates->count - 1].pins);
}
