/* ask.h: a command whose options are the members of one request to the running Stint. */
#pragma once

#include "base/json.h"
#include "cli/command.h"

struct member_option {
    const char *option;
    const char *member;
    const char *value; /* For the help. NULL makes it a flag. */
    const char *help;
};

struct question {
    const char *path;
    const char *words_help;
    const char *const *words; /* The members that the words stand for; fewer fill the last ones. */
    const struct member_option *options;
    size_t option_count;
    void (*print)(const json_t *answer); /* Without --json. */
};

enum exit_code ask(const struct question *question, const struct command *command, int argc,
                   char **argv);
