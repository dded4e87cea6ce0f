/* stint prices. Listing and converting need no server; importing is a write like any other. */
#include <stdio.h>

#include "cli/admin.h"
#include "cli/stores.h"
#include "control/prices.h"
#include "llm/catalog.h"
#include "llm/price_import.h"

static enum status list_from_disk(const struct policy *file, struct slice text, json_t **out,
                                  struct problem *problem)
{
    struct arena arena = {0};
    struct query query;
    struct store *store = NULL;
    struct policy *whole = NULL;
    enum status status = query_read(&arena, text, price_parameters, &query, problem)
                             ?: stores_open(&file->site->settings, STORE_READ_ONLY, &store, problem)
                             ?: registry_load_with(store, file, &whole, problem);
    /* Where Stint has never served there is no store, and the file is all there is. */
    if (status == ERROR_NOT_FOUND && !store)
        status = OK;
    if (status == OK)
        *out =
            prices_list(whole ?: file, query_get(&query, "provider"), query_get(&query, "model"));
    g_clear_pointer(&whole, policy_free);
    store_close(store);
    arena_free(&arena);
    return status;
}

static enum status ask_prices(struct order *order, GStrv words, json_t *fields, json_t **out,
                              struct problem *problem)
{
    struct slice provider = json_slice(json_object_get(fields, "provider"));
    if (provider.length && !catalog_provider(provider))
        return order_blame_arguments(order, problem_set(problem, ERROR_INVALID,
                                                        "the catalog has no provider \"%s\"",
                                                        provider.data));
    if (order_is_unaddressed(order)) {
        *out = prices_list(NULL, provider, slice_of(words[0]));
        return OK;
    }
    json_object_set_new(fields, "model", json_from_slice(slice_of(words[0] ?: "")));
    return order_get(order, "/v1/prices", fields, out, problem);
}

static enum exit_code convert_prices(const struct command *command, int argc, char **argv)
{
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, "FILE", NULL, argc, argv))
        return EXIT_MISUSED;
    if (g_strv_length(invocation.words) != 1) {
        fputs("Usage: stint prices convert FILE\n", stderr);
        return EXIT_MISUSED;
    }
    g_autofree char *text = NULL;
    gsize length = 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) file = NULL;
    struct problem problem;
    if (!g_file_get_contents(invocation.words[0], &text, &length, &error))
        problem_set(&problem, ERROR_INVALID, "%s", error->message);
    if (error || price_import((struct slice){text, length}, &file, &problem) != OK)
        return command_fail(&problem);
    json_t *models = json_object_get(file, "models");
    struct buffer yaml = {0};
    buffer_append(&yaml, SLICE("models:"));
    for (void *at = json_object_iter(models); at; at = json_object_iter_next(models, at)) {
        buffer_append(&yaml, SLICE("\n  "));
        json_append_string(&yaml, slice_of(json_object_iter_key(at)));
        buffer_append(&yaml, SLICE(": "));
        json_append(&yaml, json_object_iter_value(at));
    }
    puts(buffer_text(&yaml));
    buffer_free(&yaml);
    return EXIT_DONE;
}

enum exit_code command_prices(const struct command *command, int argc, char **argv)
{
    static const struct admin_option options[] = {
        {"provider", OPTION_TEXT, "Only this provider's"},
        {0},
    };
    static const char *const columns[] = {"provider",
                                          "model",
                                          "input_per_million",
                                          "cached_input_per_million",
                                          "output_per_million",
                                          "context_window",
                                          "max_output",
                                          "source",
                                          NULL};
    static const struct verb verbs[] = {
        {"list", "[PART]", "List the prices in force, in dollars; --json has them all", "GET",
         .form = VERB_QUERY, .options = options, .columns = columns, .ask = ask_prices,
         .from_disk = list_from_disk},
        {"import", "FILE", "Save the prices of LiteLLM's or genai-prices' file", "POST",
         "/v1/prices/import", .form = VERB_UPLOAD},
        {"convert", "FILE", "Print a price file as the config's models", .run = convert_prices},
        {.name = NULL},
    };
    return admin_run(command, verbs, argc, argv);
}
