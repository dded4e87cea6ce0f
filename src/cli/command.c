#include "cli/command.h"

#include <stdio.h>

void invocation_clear(struct invocation *invocation)
{
    g_free(invocation->config);
    g_strfreev(invocation->words);
}

bool invocation_read(struct invocation *invocation, const struct command *command,
                     const char *words, const GOptionEntry *options, int argc, char **argv)
{
    const GOptionEntry shared[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &invocation->config,
         "The config file (default: $STINT_CONFIG, or stint.yaml)", "FILE"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &invocation->words, NULL, words},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree char *name = g_strconcat("stint ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, command->summary);
    g_option_context_add_main_entries(context, shared, NULL);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    g_autoptr(GError) error = NULL;
    if (g_option_context_parse(context, &argc, &argv, &error) && invocation->words && !words)
        error = g_error_new(G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                            "\"%s\" is not an option; a config file is named with -c",
                            invocation->words[0]);
    if (error) {
        fprintf(stderr, "%s: %s\nSee \"%s --help\".\n", name, error->message, name);
        return false;
    }
    const char *usual = g_getenv("STINT_CONFIG");
    invocation->config = invocation->config ?: g_strdup(usual ? usual : "stint.yaml");
    invocation->words = invocation->words ?: g_new0(char *, 1);
    return true;
}

enum exit_code command_fail(const struct problem *problem)
{
    fprintf(stderr, "%s%s%s\n", problem->field, problem->field[0] ? ": " : "", problem->message);
    return EXIT_FAILED;
}
