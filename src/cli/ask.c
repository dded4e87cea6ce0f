#include "cli/ask.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/output.h"

struct given {
    char *text;
    gboolean flag;
};

static enum status post(const char *config, const char *path, const json_t *body, json_t **out,
                        struct problem *problem)
{
    g_autofree char *text = json_dumps(body, JSON_COMPACT);
    struct client_request request = {.method = "POST", .path = path, .body = slice_of(text)};
    struct client client = {0};
    enum status status = client_open(&client, config, NULL, NULL, problem);
    if (status == OK)
        status = client_send(&client, &request, out, problem);
    client_clear(&client);
    return status;
}

/* Takes the texts. */
static json_t *body_of(const struct question *question, struct given *given)
{
    json_t *body = json_object();
    for (size_t index = 0; index < question->option_count; index++) {
        g_autofree char *text = given[index].text;
        if (text || given[index].flag)
            json_object_set_new(body, question->options[index].member,
                                text ? json_from_slice(slice_of(text)) : json_true());
    }
    return body;
}

enum exit_code ask(const struct question *question, const struct command *command, int argc,
                   char **argv)
{
    gboolean as_json = FALSE;
    g_autofree struct given *given = g_new0(struct given, question->option_count);
    g_autofree GOptionEntry *entries = g_new0(GOptionEntry, question->option_count + 2);
    entries[0] = (GOptionEntry){"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL};
    for (size_t index = 0; index < question->option_count; index++) {
        const struct member_option *option = &question->options[index];
        entries[index + 1] = (GOptionEntry){
            .long_name = option->option,
            .arg = option->value ? G_OPTION_ARG_STRING : G_OPTION_ARG_NONE,
            .arg_data = option->value ? (void *)&given[index].text : &given[index].flag,
            .description = option->help,
            .arg_description = option->value};
    }
    INVOCATION invocation = {0};
    bool is_read = invocation_read(&invocation, command, question->words_help, entries, argc, argv);
    g_autoptr(json_t) body = body_of(question, given);
    if (!is_read)
        return EXIT_MISUSED;
    size_t count = g_strv_length(invocation.words);
    size_t most = g_strv_length((char **)question->words);
    if (count == 0 || count > most) {
        fprintf(stderr, "Usage: stint %s [OPTION...] %s\n", command->name, question->words_help);
        return EXIT_MISUSED;
    }
    for (size_t index = 0; index < count; index++)
        json_object_set_new(body, question->words[most - count + index],
                            json_from_slice(slice_of(invocation.words[index])));
    g_autoptr(json_t) answer = NULL;
    struct problem problem;
    if (post(invocation.config, question->path, body, &answer, &problem) != OK)
        return command_fail(&problem);
    (as_json ? output_json : question->print)(answer);
    return EXIT_DONE;
}
