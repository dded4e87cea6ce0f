/* spelling.h: headers as an application behind Stint may read them. */
#pragma once

#include <glib.h>

#include "net/message.h"

/* CGI and PHP turn a name's punctuation into "_", so any of it may stand for a hyphen. */
static inline bool header_name_starts_with(struct slice name, struct slice lower_case)
{
    if (name.length < lower_case.length)
        return false;
    for (size_t index = 0; index < lower_case.length; index++) {
        char letter = name.data[index];
        if (lower_case.data[index] == '-' ? g_ascii_isalnum(letter)
                                          : (letter | ' ') != lower_case.data[index])
            return false;
    }
    return true;
}

static inline bool is_stint_header(struct slice name)
{
    return header_name_starts_with(name, SLICE("stint-"));
}

static inline bool tells_of_forwarding(struct slice name)
{
    return header_name_starts_with(name, SLICE("x-forwarded-")) ||
           header_name_starts_with(name, SLICE("x-real-ip")) ||
           slice_equal_folded(name, SLICE("Forwarded"));
}

/* Whether it has punctuation other than hyphens. */
bool header_name_is_respelled(struct slice name);

/* Whether some frameworks would take this header's value for the request's path, or its method. */
bool header_overrides_path(struct slice name);
bool header_overrides_method(struct slice name);

/* The method that such headers name. Empty if there is none, and a comma if they differ. */
struct slice headers_method_override(const struct headers *headers);
