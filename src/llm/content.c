#include "llm/content.h"

#include <glib.h>

static void visit_encoded(struct content_visitor *visitor, struct slice type, struct slice base64,
                          bool low_detail)
{
    struct media media = {.kind = MEDIA_FILE};
    if (slice_starts_with(type, SLICE("image")))
        media = media_of_image(base64);
    else if (slice_starts_with(type, SLICE("audio")) && base64.length)
        media = media_of_audio(base64);
    else
        visitor->has_unseen_input = true; /* Pages and frames are compressed beyond any bound. */
    media.low_detail = low_detail;
    visitor->on_media(visitor, media, base64.length);
}

/* Empty unless it is a data URL. */
static struct slice data_of_url(const struct json_node *url)
{
    struct slice text = node_string(url);
    if (!slice_starts_with(text, SLICE("data:")))
        return (struct slice){0};
    slice_cut(&text, ',');
    return text;
}

typedef void member_reader(struct content_visitor *visitor, const struct json_node *member,
                           const struct json_node *part);

static void read_image_url(struct content_visitor *visitor, const struct json_node *member,
                           const struct json_node *part)
{
    bool nested = member->kind == NODE_OBJECT;
    visit_encoded(visitor, SLICE("image"), data_of_url(nested ? MEMBER(member, "url") : member),
                  node_equals(MEMBER(nested ? member : part, "detail"), SLICE("low")));
}

static void read_audio(struct content_visitor *visitor, const struct json_node *member,
                       const struct json_node *part G_GNUC_UNUSED)
{
    visit_encoded(visitor, SLICE("audio"), node_string(MEMBER(member, "data")), false);
}

static void read_file(struct content_visitor *visitor, const struct json_node *member,
                      const struct json_node *part)
{
    const struct json_node *url = member->kind == NODE_OBJECT ? MEMBER(member, "url") : member;
    bool is_image = node_equals(MEMBER(part, "type"), SLICE("input_image"));
    visit_encoded(visitor, is_image ? SLICE("image") : SLICE("file"), node_string(url), false);
}

static void read_inline_data(struct content_visitor *visitor, const struct json_node *member,
                             const struct json_node *part G_GNUC_UNUSED)
{
    const struct json_node *type = MEMBER(member, "mimeType");
    visit_encoded(visitor, node_string(type ? type : MEMBER(member, "mime_type")),
                  node_string(MEMBER(member, "data")), false);
}

static void read_source(struct content_visitor *visitor, const struct json_node *member,
                        const struct json_node *part)
{
    const struct json_node *type = MEMBER(member, "type");
    if (!type || node_equals(type, SLICE("text")) || node_equals(type, SLICE("content")))
        content_visit(visitor, member);
    else
        visit_encoded(visitor, node_string(MEMBER(part, "type")),
                      node_string(MEMBER(member, "data")), false);
}

static void read_label(struct content_visitor *visitor, const struct json_node *member,
                       const struct json_node *part G_GNUC_UNUSED)
{
    visitor->on_text(visitor, TEXT_LABEL, node_string(member));
}

static void read_sealed(struct content_visitor *visitor, const struct json_node *member,
                        const struct json_node *part G_GNUC_UNUSED)
{
    visitor->on_text(visitor, TEXT_SEALED, node_string(member));
}

static void read_data(struct content_visitor *visitor, const struct json_node *member,
                      const struct json_node *part)
{
    if (node_equals(MEMBER(part, "type"), SLICE("redacted_thinking")))
        read_sealed(visitor, member, part);
    else
        content_visit(visitor, member);
}

static void read_structure(struct content_visitor *visitor, const struct json_node *member,
                           const struct json_node *part G_GNUC_UNUSED)
{
    visitor->on_text(visitor, TEXT_STRUCTURE, node_text(member));
}

static void read_type(struct content_visitor *visitor, const struct json_node *member,
                      const struct json_node *part)
{
    struct word_room room;
    struct slice type = json_unescape_word(node_string(member), &room);
    if (type.length <= SLICE("message").length)
        return;
    if (slice_equal(type, SLICE("tool_result")) || slice_ends_with(type, SLICE("_output")))
        visitor->tool_results++;
    else if (slice_equal(type, SLICE("tool_use")) || MEMBER(part, "call_id"))
        visitor->tool_calls++;
    visitor->has_unseen_input |=
        slice_equal(type, SLICE("item_reference")) || slice_equal(type, SLICE("compaction"));
}

static void read_id(struct content_visitor *visitor, const struct json_node *member,
                    const struct json_node *part)
{
    /* An id alone refers to something stored. */
    visitor->has_unseen_input |= part->size == 2;
    read_label(visitor, member, part);
}

static void read_function_call(struct content_visitor *visitor, const struct json_node *member,
                               const struct json_node *part G_GNUC_UNUSED)
{
    visitor->tool_calls++;
    content_visit(visitor, member);
}

static void read_function_response(struct content_visitor *visitor, const struct json_node *member,
                                   const struct json_node *part G_GNUC_UNUSED)
{
    visitor->tool_results++;
    content_visit(visitor, member);
}

static void read_cache_control(struct content_visitor *visitor, const struct json_node *member,
                               const struct json_node *part G_GNUC_UNUSED)
{
    content_visit_cache_control(visitor, member);
}

/* The commonest come first. No reader means plain content. */
static const struct known_member {
    struct slice key;
    member_reader *read;
} known_members[] = {
    {SLICE_INIT("role"), read_label},
    {SLICE_INIT("content"), NULL},
    {SLICE_INIT("type"), read_type},
    {SLICE_INIT("text"), NULL},
    {SLICE_INIT("parts"), NULL},
    {SLICE_INIT("name"), read_label},
    {SLICE_INIT("id"), read_id},
    {SLICE_INIT("call_id"), read_label},
    {SLICE_INIT("tool_call_id"), read_label},
    {SLICE_INIT("tool_use_id"), read_label},
    {SLICE_INIT("status"), read_label},
    {SLICE_INIT("detail"), read_label},
    {SLICE_INIT("input"), read_structure},
    {SLICE_INIT("args"), read_structure},
    {SLICE_INIT("response"), read_structure},
    {SLICE_INIT("cache_control"), read_cache_control},
    {SLICE_INIT("functionCall"), read_function_call},
    {SLICE_INIT("function_call"), read_function_call},
    {SLICE_INIT("functionResponse"), read_function_response},
    {SLICE_INIT("function_response"), read_function_response},
    {SLICE_INIT("signature"), read_sealed},
    {SLICE_INIT("thoughtSignature"), read_sealed},
    {SLICE_INIT("thought_signature"), read_sealed},
    {SLICE_INIT("encrypted_content"), read_sealed},
    {SLICE_INIT("data"), read_data},
    {SLICE_INIT("image_url"), read_image_url},
    {SLICE_INIT("input_audio"), read_audio},
    {SLICE_INIT("source"), read_source},
    {SLICE_INIT("inlineData"), read_inline_data},
    {SLICE_INIT("inline_data"), read_inline_data},
    {SLICE_INIT("fileData"), read_file},
    {SLICE_INIT("file_data"), read_file},
    {SLICE_INIT("file_id"), read_file},
    {SLICE_INIT("file_url"), read_file},
    {SLICE_INIT("audio_url"), read_file},
    {SLICE_INIT("video_url"), read_file},
};

static member_reader *reader_for(const struct json_node *member)
{
    struct word_room room;
    struct slice key = json_unescape_word(node_key(member), &room);
    for (size_t index = 0; index < COUNT_OF(known_members); index++) {
        if (slice_equal(key, known_members[index].key))
            return known_members[index].read;
    }
    return NULL;
}

void content_visit(struct content_visitor *visitor, const struct json_node *content)
{
    if (node_is(content, NODE_STRING))
        visitor->on_text(visitor, TEXT_WORDS, node_string(content));
    FOR_EACH_CHILD (child, content) {
        member_reader *read = child->key && node_is_set(child) ? reader_for(child) : NULL;
        if (read)
            read(visitor, child, content);
        else if (child->kind == NODE_NUMBER && !child->key)
            visitor->on_text(visitor, TEXT_TOKEN, node_text(child));
        else
            content_visit(visitor, child);
    }
}

void content_visit_cache_control(struct content_visitor *visitor, const struct json_node *control)
{
    visitor->writes_cache |= node_is_set(control);
    visitor->writes_cache_for_an_hour |= node_equals(MEMBER(control, "ttl"), SLICE("1h"));
}

void content_visit_preamble(struct content_visitor *visitor, const struct fields *fields)
{
    static const enum field structures[] = {FIELD_TOOLS, FIELD_FUNCTIONS, FIELD_FORMAT,
                                            FIELD_DOCUMENTS};
    content_visit(visitor, fields->found[FIELD_SYSTEM]);
    for (size_t index = 0; index < COUNT_OF(structures); index++) {
        const struct json_node *node = fields->found[structures[index]];
        /* A format this small is a setting, such as {"type": "text"}, and no schema. */
        if (node && node->size > (structures[index] == FIELD_FORMAT ? 4 : 1))
            visitor->on_text(visitor, TEXT_STRUCTURE, node_text(node));
    }
}
