/* command.h: what the commands share: their table's row, options and exit codes. */
#pragma once

#include <glib.h>

#include "base/status.h"

enum exit_code { EXIT_DONE, EXIT_FAILED, EXIT_MISUSED };

struct command {
    const char *name;
    const char *summary;
    /* argv[0] is the command's name. */
    enum exit_code (*run)(const struct command *command, int argc, char **argv);
};

struct invocation {
    char *config; /* -c, else $STINT_CONFIG, else stint.yaml. */
    GStrv words;  /* What is not an option; never NULL. */
};

void invocation_clear(struct invocation *invocation);
#define INVOCATION __attribute__((cleanup(invocation_clear))) struct invocation

/* Reads -c and the command's own `options`, which may be NULL. `words` shows in the help what may
 * follow; NULL allows nothing. False after it has said what was wrong. */
bool invocation_read(struct invocation *invocation, const struct command *command,
                     const char *words, const GOptionEntry *options, int argc, char **argv);

/* Prints the problem, and returns EXIT_FAILED. */
enum exit_code command_fail(const struct problem *problem);

enum exit_code command_init(const struct command *command, int argc, char **argv);
enum exit_code command_check(const struct command *command, int argc, char **argv);
enum exit_code command_serve(const struct command *command, int argc, char **argv);
enum exit_code command_admin(const struct command *command, int argc, char **argv);
enum exit_code command_usage(const struct command *command, int argc, char **argv);
enum exit_code command_adjust(const struct command *command, int argc, char **argv);
enum exit_code command_explain(const struct command *command, int argc, char **argv);
enum exit_code command_simulate(const struct command *command, int argc, char **argv);
enum exit_code command_routes(const struct command *command, int argc, char **argv);
enum exit_code command_prices(const struct command *command, int argc, char **argv);
enum exit_code command_node(const struct command *command, int argc, char **argv);
enum exit_code command_move(const struct command *command, int argc, char **argv);
enum exit_code command_verify(const struct command *command, int argc, char **argv);
enum exit_code command_backup(const struct command *command, int argc, char **argv);
enum exit_code command_invoice(const struct command *command, int argc, char **argv);
enum exit_code command_stripe(const struct command *command, int argc, char **argv);
