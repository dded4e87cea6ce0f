/* reader.h: turns JSON into structures by tables of fields. The file and the API share it, so both
 * refuse the same mistakes in the same words, each naming the field at fault.
 * Every function returns false after it has filled in the reader's problem. */
#pragma once

#include "policy/owner.h"

struct reader {
    struct arena *arena; /* Takes all that is read. */
    struct problem *problem;
    struct slice directory; /* Where the file is, for the paths in it. */
    bool suggests_names;    /* Not for the API, whose writer may not see every project. */
    char path[sizeof(((struct problem *)0)->field)];
};

struct field;
typedef bool read_function(struct reader *reader, json_t *value, const struct field *field,
                           void *target);

struct field {
    const char *name; /* NULL ends a table. */
    read_function *read;
    size_t offset;
    int64_t least; /* Of a number, or of the length of a text. */
    int64_t most;  /* 0 is no bound. */
    const void *detail;
};

/* These move the path down to a member or an item, and return what reader_leave needs. */
size_t reader_enter(struct reader *reader, const char *name);
size_t reader_enter_item(struct reader *reader, size_t index);
void reader_leave(struct reader *reader, size_t length);

PRINTF_LIKE(2) bool reader_fail(struct reader *reader, const char *format, ...);
PRINTF_LIKE(3)
bool reader_fail_at(struct reader *reader, const char *name, const char *format, ...);

/* "unknown WHAT "WORD"", with the nearest of the `known` words, or else with all of them. */
bool reader_fail_unknown(struct reader *reader, const char *what, struct slice word,
                         const char *const *known);

/* A member that is null counts as absent, and so does a null object. */
bool read_object(struct reader *reader, json_t *value, const struct field *fields, void *target);

/* One member by itself, for what can only be read once its neighbours are known. */
bool read_member(struct reader *reader, json_t *object, const struct field *field, void *target);

/* A list, or one value that stands for a list of one. `item` reads each into `size` bytes. */
bool read_list(struct reader *reader, json_t *value, const struct field *item, size_t size,
               void **items, size_t *count);

/* Calls `read` for each member of a mapping whose names the operator chose. */
bool read_named(struct reader *reader, json_t *value,
                bool (*read)(struct reader *reader, struct slice name, json_t *value,
                             void *context),
                void *context);

static inline bool has_member(const json_t *object, const char *name)
{
    const json_t *member = json_object_get(object, name);
    return member && !json_is_null(member);
}

/* A name that appears in headers and metrics: 1 to 64 letters, digits, "_", "-" and ".". */
bool check_word(struct reader *reader, struct slice name);

/* The name of a project, plan, tenant or key: 1 to 128 bytes of any printable text. */
enum { NAME_MAX_BYTES = 128 };
bool check_name(struct reader *reader, struct slice name);

/* A string or a number as text, in the reader's arena. */
bool scalar_text(struct reader *reader, json_t *value, struct slice *text);

/* An amount of `unit`: dollars for usd, "5GiB" for bytes, otherwise a whole number. */
bool parse_amount(struct reader *reader, struct slice text, enum unit unit, int64_t *amount);

/* The place of `word` among `words`, ignoring case. */
bool parse_choice(struct reader *reader, struct slice word, const char *const *words,
                  unsigned *chosen);

read_function read_nothing;  /* The member is known, and is read elsewhere. */
read_function read_nested;   /* `detail` is a table of fields. */
read_function read_flag;     /* bool */
read_function read_amount;   /* int64_t; `detail` points to an enum unit, or is NULL for a count. */
read_function read_duration; /* int64_t, in milliseconds. */
read_function read_time;     /* int64_t, in milliseconds. */
read_function read_text;     /* struct slice, on one line. Its value is never echoed. */
read_function read_word;     /* struct slice */
read_function read_path;     /* struct slice, from the reader's directory. */
read_function read_choice;   /* An enum; `detail` is its words. */
read_function read_texts;    /* struct texts; `detail` is a field for one item, or NULL. */
read_function read_ranges;   /* struct address_ranges */
read_function read_digest;   /* struct digest */
read_function read_reference; /* struct reference; `least` is its scope. */

extern const enum unit in_dollars, in_bytes;
extern const struct field word_item, origin_item;

/* clang-format off */
#define FIELD(word, function, type, member, ...) \
    {.name = (word), .read = (function), .offset = offsetof(type, member), __VA_ARGS__}
#define ELSEWHERE(word) {.name = (word), .read = read_nothing}
#define END_OF_FIELDS {.name = NULL}
/* clang-format on */
