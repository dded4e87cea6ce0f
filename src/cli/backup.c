/* Copies a data directory that may be in use. The store is copied first and the journal after it,
 * so the copy is what a crash could have left: a store, and a journal that goes at least as far. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/formats.h"
#include "cli/replica.h"
#include "ledger/extent.h"
#include "ledger/membership.h"
#include "policy/config.h"
#include "store/file.h"

#define CONFIG_COPY "config-at-backup.yaml"
#define WHOLE INT64_MAX

struct backup {
    const char *config;
    const char *data_dir;
    gboolean without_answers;
    struct replica replica;
    uint64_t last_record;
};

static bool has_file(const char *data_dir, const char *name)
{
    g_autofree char *path = g_build_filename(data_dir, name, NULL);
    return access(path, F_OK) == 0;
}

static enum status copy_file(void *context, const char *name, int64_t length,
                             struct problem *problem)
{
    struct backup *backup = context;
    return replica_add_file(&backup->replica, name, length, problem);
}

/* The journal is opened first, which keeps the segments that the store's copy will need. */
static enum status copy_books(struct backup *backup, struct problem *problem)
{
    struct extent *extent = NULL;
    if (extent_open(backup->data_dir, &extent, problem) != OK)
        return problem->status;
    bool done = replica_add_database(&backup->replica, STORE_FILE, problem) == OK &&
                replica_add_directory(&backup->replica, JOURNAL_DIRECTORY, problem) == OK &&
                extent_each(extent, copy_file, backup, &backup->last_record, problem) == OK;
    extent_close(extent);
    return done ? OK : problem->status;
}

static enum status copy_the_rest(struct backup *backup, struct problem *problem)
{
    static const char *const names[] = {FORMAT_FILE, "node", "admin.token"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (has_file(backup->data_dir, names[index]) &&
            copy_file(backup, names[index], WHOLE, problem) != OK)
            return problem->status;
    }
    if (!backup->without_answers && has_file(backup->data_dir, ANSWERS_FILE) &&
        replica_add_database(&backup->replica, ANSWERS_FILE, problem) != OK)
        return problem->status;
    return replica_add_named(&backup->replica, backup->config, CONFIG_COPY, problem);
}

static enum status check_source(const struct settings *settings, struct problem *problem)
{
    const char *data_dir = settings->data_dir.data;
    if (settings->cluster.enabled || membership_has_joined(data_dir))
        return problem_set(problem, ERROR_CONFLICT,
                           "a cluster's policy and books are in PostgreSQL: back that up, with "
                           "pg_dump or its log archive. A node is replaced, and never restored");
    if (g_file_test(data_dir, G_FILE_TEST_EXISTS) && access(data_dir, R_OK | X_OK) != 0)
        return problem_set(problem, ERROR_UNAVAILABLE,
                           "data_dir %s cannot be read; run this as its owner or as root",
                           data_dir);
    if (!has_file(data_dir, STORE_FILE))
        return problem_set(problem, ERROR_NOT_FOUND, "there are no books in %s to back up",
                           data_dir);
    return formats_check(data_dir, problem);
}

static enum status back_up(struct backup *backup, const char *destination, struct problem *problem)
{
    struct policy *file = NULL;
    if (config_read(backup->config, UNSET_IS_PLACEHOLDER, &file, problem) != OK)
        return problem->status;
    backup->data_dir = file->site->settings.data_dir.data;
    bool done = check_source(&file->site->settings, problem) == OK &&
                replica_begin(&backup->replica, destination, backup->data_dir, problem) == OK &&
                copy_books(backup, problem) == OK && copy_the_rest(backup, problem) == OK &&
                replica_finish(&backup->replica, problem) == OK;
    if (done) {
        g_autofree char *size = g_format_size((guint64)backup->replica.bytes);
        printf("Copied %s to %s: %s, with the journal up to record %" PRIu64 ".\n",
               backup->data_dir, destination, size, backup->last_record);
    }
    replica_clear(&backup->replica);
    policy_free(file);
    return done ? OK : problem->status;
}

enum exit_code command_backup(const struct command *command, int argc, char **argv)
{
    struct backup backup = {0};
    const GOptionEntry options[] = {
        {"without-answers", 0, 0, G_OPTION_ARG_NONE, &backup.without_answers,
         "Leave out the cached and replayable answers", NULL},
        G_OPTION_ENTRY_NULL,
    };
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, "DIRECTORY", options, argc, argv))
        return EXIT_MISUSED;
    if (g_strv_length(invocation.words) != 1 || !*invocation.words[0]) {
        fputs("Usage: stint backup [OPTION...] DIRECTORY\n", stderr);
        return EXIT_MISUSED;
    }
    backup.config = invocation.config;
    struct problem problem;
    return back_up(&backup, invocation.words[0], &problem) == OK ? EXIT_DONE
                                                                 : command_fail(&problem);
}
