#include "llm/listing.h"

struct listing {
    enum llm_api api;
    json_t *by_name; /* Jansson keeps the order in which members were added. */
};

struct listing *listing_new(enum llm_api api)
{
    struct listing *listing = g_new(struct listing, 1);
    *listing = (struct listing){api, json_object()};
    return listing;
}

struct slice listing_first_query(enum llm_api api)
{
    return api == API_ANTHROPIC ? SLICE("?limit=1000")
           : api == API_GEMINI  ? SLICE("?pageSize=1000")
                                : SLICE("");
}

static void append_next_query(struct buffer *next, enum llm_api api, const json_t *page)
{
    bool gemini = api == API_GEMINI;
    const char *cursor =
        json_string_value(json_object_get(page, gemini ? "nextPageToken" : "last_id"));
    bool has_more =
        gemini || (api == API_ANTHROPIC && json_is_true(json_object_get(page, "has_more")));
    if (!has_more || !cursor || !cursor[0])
        return;
    g_autofree char *escaped = g_uri_escape_string(cursor, NULL, false);
    buffer_append(next, listing_first_query(api));
    buffer_format(next, "&%s=%s", gemini ? "pageToken" : "after_id", escaped);
}

bool listing_add(struct listing *listing, struct slice body,
                 bool (*wanted)(void *context, struct slice model), void *context,
                 struct buffer *next)
{
    bool gemini = listing->api == API_GEMINI;
    g_autoptr(json_t) page = json_loadb(body.length ? body.data : "", body.length, 0, NULL);
    json_t *models = json_is_array(page) ? page : json_object_get(page, gemini ? "models" : "data");
    /* Gemini leaves out an empty list. */
    if (!json_is_array(models))
        return gemini && json_is_object(page) && json_object_size(page) == 0;
    for (size_t index = 0; index < json_array_size(models); index++) {
        json_t *model = json_array_get(models, index);
        struct slice name = json_slice(json_object_get(model, gemini ? "name" : "id"));
        if (gemini && slice_starts_with(name, SLICE("models/")))
            slice_cut(&name, '/');
        if (name.length && !json_object_getn(listing->by_name, name.data, name.length) &&
            wanted(context, name))
            json_object_setn(listing->by_name, name.data, name.length, model);
    }
    append_next_query(next, listing->api, page);
    return true;
}

void listing_append(struct buffer *out, const struct listing *listing)
{
    json_t *models = json_array();
    for (void *entry = json_object_iter(listing->by_name); entry;
         entry = json_object_iter_next(listing->by_name, entry))
        json_array_append(models, json_object_iter_value(entry));
    g_autoptr(json_t) page = NULL;
    if (listing->api == API_ANTHROPIC)
        page =
            json_pack("{s:o, s:b, s:O?, s:O?}", "data", models, "has_more", false, "first_id",
                      json_object_get(json_array_get(models, 0), "id"), "last_id",
                      json_object_get(json_array_get(models, json_array_size(models) - 1), "id"));
    else if (listing->api == API_GEMINI)
        page = json_pack("{s:o}", "models", models);
    else
        page = json_pack("{s:s, s:o}", "object", "list", "data", models);
    json_append(out, page);
}

void listing_free(struct listing *listing)
{
    json_decref(listing->by_name);
    g_free(listing);
}
