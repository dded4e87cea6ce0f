#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/courtesy.h"
#include "cli/command.h"
#include "policy/reader.h"

static const struct command commands[] = {
    {"init", "Write a config file to start from", command_init},
    {"check", "Check a config file", command_check},
    {"serve", "Run the gateway; SIGHUP reloads the config, and SIGTERM drains", command_serve},
    {"project", "Manage projects", command_admin},
    {"plan", "Manage plans", command_admin},
    {"tenant", "Manage tenants", command_admin},
    {"key", "Manage tenants' keys", command_admin},
    {"limit", "Read and set limits", command_admin},
    {"token", "Manage the control port's tokens", command_admin},
    {"import", "Import tenants and keys from CSV", command_admin},
    {"prices", "List and import the prices of language models", command_prices},
    {"audit", "List who changed what", command_admin},
    {"usage", "Report usage", command_usage},
    {"adjust", "Credit, top up or reset a tenant's usage", command_adjust},
    {"explain", "Show which limits a call meets, and which binds", command_explain},
    {"simulate", "Replay access logs, and show whom the config would have refused",
     command_simulate},
    {"routes", "Draft routes from an OpenAPI file", command_routes},
    {"invoice", "Show a tenant's invoice, or list the closed ones", command_invoice},
    {"stripe", "Compare the ledger with Stripe's meters", command_stripe},
    {"alert", "List alerts, and test their channels", command_admin},
    {"delivery", "List and retry what Stint sends out", command_admin},
    {"node", "List and retire a cluster's nodes", command_node},
    {"move", "Move a single node's data into a cluster's PostgreSQL", command_move},
    {"verify", "Recompute counters and rollups from the events, and compare", command_verify},
    {"backup", "Copy the data directory, also while Stint serves", command_backup},
};

static void print_help(FILE *stream)
{
    fputs("Stint enforces rate limits, quotas and budgets, and keeps a ledger to bill from.\n\n"
          "Usage: stint COMMAND [OPTION...]\n\n",
          stream);
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        fprintf(stream, "  %-10s%s\n", commands[index].name, commands[index].summary);
    fputs("\n\"stint COMMAND --help\" lists a command's options.\n", stream);
}

static enum exit_code run(int argc, char **argv)
{
    const char *names[COUNT_OF(commands) + 1] = {0};
    for (size_t index = 0; index < COUNT_OF(commands); index++) {
        names[index] = commands[index].name;
        if (strcmp(argv[0], names[index]) == 0)
            return commands[index].run(&commands[index], argc, argv);
    }
    if (g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, argv[0])) {
        print_help(stdout);
        return EXIT_DONE;
    }
    if (g_strv_contains((const char *const[]){"version", "--version", NULL}, argv[0])) {
        puts("stint " STINT_VERSION);
        return EXIT_DONE;
    }
    struct problem problem;
    reader_fail_unknown(&(struct reader){.problem = &problem}, "command", slice_of(argv[0]), names);
    command_fail(&problem);
    return EXIT_MISUSED;
}

int main(int argc, char **argv)
{
    /* Names are UTF-8 everywhere, whatever the shell's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* A file that may not grow is a full disk like any other. */
    signal(SIGXFSZ, SIG_IGN);
    /* A core file would hold the providers' keys. An operator can still raise the limit. */
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, core.rlim_max});
    /* Fast bins put off the merging of freed memory, and after a large job do it in one long go. */
    mallopt(M_MXFAST, 0);
    courtesy_watch_json();
    if (argc < 2) {
        print_help(stderr);
        return EXIT_MISUSED;
    }
    enum exit_code code = run(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("stint: the output could not be written");
        return EXIT_FAILED;
    }
    return (int)code;
}
