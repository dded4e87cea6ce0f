/* The settings that concern language models. */
#include "policy/models.h"
#include "policy/schema.h"

enum { MODELS_LISTED_MAX = 256 };

static const struct field model_item = {.read = read_text, .least = 1, .most = MODEL_NAME_MAX};

bool read_model_list(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                     void *target)
{
    if (json_array_size(value) > MODELS_LISTED_MAX)
        return reader_fail(reader, "can list at most %d models; a * matches many",
                           MODELS_LISTED_MAX);
    return read_texts(reader, value, &(struct field){.least = 1, .detail = &model_item}, target);
}

static bool read_mapping(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct model_map *map = context;
    struct model_mapping *item = (struct model_mapping *)&map->items[map->count++];
    item->from = arena_copy(reader->arena, name);
    return read_text(reader, value, &model_item, &item->to) &&
           (!slice_contains(item->to, SLICE("*")) || reader_fail(reader, "must name one model"));
}

bool read_model_map(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                    void *target)
{
    size_t count = json_is_object(value) ? json_object_size(value) : 1;
    if (count == 0 || count > MODELS_LISTED_MAX)
        return reader_fail(reader, "must be a model, or map 1 to %d models to others",
                           MODELS_LISTED_MAX);
    *(struct model_map *)target =
        (struct model_map){ARENA_NEW(reader->arena, struct model_mapping, count), 0};
    return json_is_object(value) ? read_named(reader, value, read_mapping, target)
                                 : read_mapping(reader, SLICE("*"), value, target);
}

/* The second of two words is true. */
static bool read_either(struct reader *reader, json_t *value, const struct field *field,
                        void *target)
{
    unsigned chosen = 0;
    bool good = read_choice(reader, value, field, &chosen);
    *(bool *)target = chosen != 0;
    return good;
}

bool read_unpriced(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                   void *target)
{
    static const char *const words[] = {"refuse", "allow", NULL};
    return read_either(reader, value, &(struct field){.detail = words}, target);
}

static bool read_token_cap(struct reader *reader, json_t *value, const struct field *field,
                           void *target)
{
    *(int64_t *)target = INPUT_CAP_AUTO;
    return slice_equal_folded(json_slice(value), SLICE("auto")) ||
           read_amount(reader, value, field, target);
}

static bool read_input_cap(struct reader *reader, json_t *value,
                           G_GNUC_UNUSED const struct field *field, void *target)
{
    static const char *const actions[] = {"block", "truncate", NULL};
    static const struct field fields[] = {
        FIELD("characters", read_amount, struct input_cap, characters, .least = 1),
        FIELD("tokens", read_token_cap, struct input_cap, tokens, .least = 1),
        FIELD("on_exceed", read_either, struct input_cap, truncates, .detail = actions),
        END_OF_FIELDS,
    };
    const struct input_cap *cap = target;
    if (!read_object(reader, value, fields, target))
        return false;
    if (cap->truncates && !cap->tokens)
        return reader_fail_at(reader, "on_exceed", "truncation needs a cap in tokens");
    return cap->characters || cap->tokens || reader_fail(reader, "needs characters or tokens");
}

bool read_model_term(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    static const struct field fields[] = {
        FIELD("allow_models", read_model_list, struct model_terms, allowed),
        FIELD("deny_models", read_model_list, struct model_terms, denied),
        FIELD("max_input", read_input_cap, struct model_terms, max_input),
        FIELD("unpriced", read_unpriced, struct model_terms, allows_unpriced),
    };
    struct owner *owner = target;
    if (!owner->model_terms)
        owner->model_terms = ARENA_NEW(reader->arena, struct model_terms, 1);
    const struct field *term = fields;
    while (strcmp(term->name, field->name) != 0)
        term++;
    return term->read(reader, value, term, (char *)owner->model_terms + term->offset);
}

bool read_model_spec(struct reader *reader, json_t *value)
{
    struct model_spec *spec = NULL;
    struct problem problem = {0};
    if (model_spec_read(value, &spec, &problem) == OK) {
        model_spec_free(spec);
        return true;
    }
    if (problem.field[0])
        reader_enter(reader, problem.field);
    return reader_fail(reader, "%s", problem.message);
}

bool read_api(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
              void *target)
{
    unsigned chosen = 0;
    bool good =
        read_choice(reader, value, &(struct field){.detail = llm_api_names + API_OPENAI}, &chosen);
    *(enum llm_api *)target = API_OPENAI + chosen;
    return good;
}

bool read_provider(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice name = {0};
    if (!read_word(reader, value, field, &name))
        return false;
    *(const struct provider **)target = catalog_provider(name);
    return catalog_provider(name) ||
           reader_fail(reader, "the catalog has no provider \"%s\"; `stint prices list` shows them",
                       name.data);
}

/* The key becomes one of the upstream's headers, and is guarded as those are. */
static bool add_key_header(struct reader *reader, struct upstream *upstream)
{
    struct key_place place =
        api_provider_key_place(upstream->api, upstream->endpoints[0].host, upstream->base_path);
    struct pair *headers = ARENA_NEW(reader->arena, struct pair, upstream->headers.count + 1);
    for (size_t index = 0; index < upstream->headers.count; index++) {
        headers[index] = upstream->headers.items[index];
        if (slice_equal_folded(headers[index].name, place.header))
            return reader_fail_at(reader, "key", "goes in %s, which headers already sets",
                                  place.header.data);
    }
    headers[upstream->headers.count++] =
        (struct pair){place.header, arena_format(reader->arena, "%.*s%s", SLICE_PRINT(place.prefix),
                                                 upstream->key.data)};
    upstream->headers.items = headers;
    return true;
}

bool finish_llm_upstream(struct reader *reader, json_t *object, struct upstream *upstream)
{
    if (upstream->api == API_NONE) {
        if (upstream->key.length)
            return reader_fail_at(
                reader, "key",
                "needs api, such as \"api: openai\"; other credentials go under headers or query");
        return (!upstream->provider && !upstream->owner.model_terms) ||
               reader_fail(reader, "settings for models need api, such as \"api: openai\"");
    }
    /* A reasoning model may think for minutes before its first byte. */
    json_t *timeouts = json_object_get(object, "timeouts");
    if (!has_member(timeouts, "answer"))
        upstream->timeouts.answer_ms = 10 * MINUTE_MS;
    if (!has_member(timeouts, "silence"))
        upstream->timeouts.silence_ms = 10 * MINUTE_MS;
    if (upstream->reply)
        return true;
    const struct endpoint *endpoint = &upstream->endpoints[0];
    if (!upstream->provider)
        upstream->provider = catalog_provider_of_url(
            arena_format(reader->arena, "https://%s%.*s", endpoint->host.data,
                         SLICE_PRINT(upstream->base_path)));
    return !upstream->key.length || add_key_header(reader, upstream);
}

bool finish_llm_route(struct reader *reader, json_t *object, struct route *route)
{
    route->has_own_price = has_member(object, "price");
    if (route->upstream && route->upstream->api == API_NONE &&
        (route->models.count || route->owner.model_terms || route->passthrough))
        return reader_fail(
            reader, "settings for models need an upstream with api, such as \"api: openai\"");
    return !route->passthrough || route->has_own_price ||
           reader_fail_at(reader, "passthrough",
                          "needs the route's own price for one call, which may be 0");
}
