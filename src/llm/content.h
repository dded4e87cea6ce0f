/* content.h: tells apart what a prompt is made of, in the shapes of all the APIs. What it does not
 * recognise is text, so a new kind of part is never free. */
#pragma once

#include "llm/fields.h"
#include "llm/media.h"

enum text_kind {
    TEXT_WORDS,     /* The inside of a string. */
    TEXT_LABEL,     /* The same, for a role, name or id. */
    TEXT_STRUCTURE, /* JSON that the model reads as such: a schema, or a tool's arguments. */
    TEXT_SEALED,    /* Encrypted reasoning, in base64. */
    TEXT_TOKEN,     /* One token, given by its number. */
};

struct content_visitor {
    /* `text` is still escaped. */
    void (*on_text)(struct content_visitor *visitor, enum text_kind kind, struct slice text);
    /* `encoded` is what it takes up in the body. */
    void (*on_media)(struct content_visitor *visitor, struct media media, size_t encoded);

    bool has_unseen_input; /* The provider will add what these refer to. */
    bool writes_cache;
    bool writes_cache_for_an_hour;
    int64_t tool_calls;
    int64_t tool_results;
};

/* A list of turns, one turn, a part of one or a plain string. */
void content_visit(struct content_visitor *visitor, const struct json_node *content);

/* All that the model reads before the turns: system text, tools and schemas. */
void content_visit_preamble(struct content_visitor *visitor, const struct fields *fields);

/* Notes a `cache_control` value; NULL is none. */
void content_visit_cache_control(struct content_visitor *visitor, const struct json_node *control);
