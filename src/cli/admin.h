/* admin.h: the commands that are calls to the admin API, as tables. */
#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "policy/policy.h"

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
    VERB_NAMED,  /* The same, and words that the path leaves are members: NAME is `name`. */
    VERB_QUERY,  /* The options are the query. */
    VERB_REPORT, /* The same, and it can be printed as CSV. */
    VERB_LIST,   /* The options are the query, and pages are followed. */
    VERB_UPLOAD, /* The options are the query, and the last word is a file to send. */
};

/* A command line that has been read, and its way to the server. */
struct order;

struct verb {
    const char *name;  /* NULL ends a table. */
    const char *words; /* Those in square brackets may be left out. */
    const char *summary;
    const char *method;
    /* Each "{}" takes a word. "{owner}" takes one such as tenant:acme, and is that owner's path. */
    const char *path;
    enum verb_form form;
    const struct admin_option *options;
    const char *const *columns; /* Of a list. */
    const char *body;           /* JSON to start from. */

    /* The rest may be NULL. */
    void (*adapt)(json_t *fields, bool as_json); /* Changes the options before they are sent. */
    void (*print)(json_t *answer);               /* For people. */
    void (*append_csv)(struct buffer *out, json_t *answer); /* For what is no usage report. */
    bool (*is_failure)(const json_t *answer);               /* It is printed all the same. */
    /* In place of `path`, where the words choose the call. `fields` are the options. */
    enum status (*ask)(struct order *order, GStrv words, json_t *fields, json_t **out,
                       struct problem *problem);
    /* Answers a GET from the files of a Stint that is not running. */
    enum status (*from_disk)(const struct policy *file, struct slice query, json_t **out,
                             struct problem *problem);
    /* For a verb that needs no server, in place of all but its first three members. */
    enum exit_code (*run)(const struct command *command, int argc, char **argv);
};

/* Runs the verb that argv[1] names. A verb named "" needs no word. */
enum exit_code admin_run(const struct command *command, const struct verb *verbs, int argc,
                         char **argv);

/* These are for a verb's `ask`. The parameters are an object of strings, and may be NULL. */
MUST_USE enum status order_get(struct order *order, const char *path, json_t *parameters,
                               json_t **out, struct problem *problem);

/* The arrays that all pages have as this member, joined. */
MUST_USE enum status order_get_all(struct order *order, const char *path, json_t *parameters,
                                   const char *member, json_t **out, struct problem *problem);

/* Makes the failure exit with EXIT_MISUSED, and returns `status`. */
MUST_USE enum status order_blame_arguments(struct order *order, enum status status);

/* Whether it names no URL and no config, and there is no stint.yaml either. */
bool order_is_unaddressed(const struct order *order);
