/* admin.h: the commands that are calls to the admin API, as tables. */
#pragma once

#include "cli/command.h"

enum option_form {
    OPTION_TEXT,
    OPTION_AMOUNT, /* A number if it is a whole one, and otherwise text. */
    OPTION_FLAG,   /* true or false. */
    OPTION_LIST,   /* Separated by commas. */
    OPTION_SWITCH, /* Takes no value. */
};

/* Becomes a parameter of the query or a member of the body, with "_" for each "-". */
struct admin_option {
    const char *name; /* NULL ends a table. */
    enum option_form form;
    const char *help;
};

enum verb_form {
    VERB_OBJECT, /* The options are the body. */
    VERB_NEW,    /* The same, and it fails if the object exists. */
    VERB_NAMED,  /* The same, and the last word is the body's `name`. */
    VERB_LIST,   /* The options are the query, and pages are followed. */
    VERB_UPLOAD, /* The options are the query, and the last word is a file to send. */
};

struct verb {
    const char *name; /* NULL ends a table. */
    const char *words;
    const char *summary;
    const char *method;
    /* Each "{}" takes a word. "{owner}" takes one such as tenant:acme, and is that owner's path. */
    const char *path;
    enum verb_form form;
    const struct admin_option *options;
    const char *const *columns; /* Of a list. */
    const char *body;           /* JSON to start from. */
};

/* Runs the verb that argv[1] names. A verb named "" needs no word. */
enum exit_code admin_run(const struct command *command, const struct verb *verbs, int argc,
                         char **argv);
