#include <inttypes.h>
#include <math.h>
#include <pthread.h>

#include "llm/price.h"
#include "support/unit.h"

static const struct provider *provider(const char *name)
{
    return catalog_provider(slice_of(name));
}

static void check_vector(json_t *vector)
{
    const char *seller = NULL;
    const char *name = NULL;
    const char *time = NULL;
    int tier = 0;
    json_t *tokens = NULL;
    int searches = 0;
    double dollars = 0;
    assert_false(json_unpack(vector, "[sssioiF]", &seller, &name, &time, &tier, &tokens, &searches,
                             &dollars));
    struct usage usage = {.part_count = 1, .tool_uses = {searches}, .service.tier = tier};
    for (size_t kind = 0; kind < TOKEN_CLASS_COUNT; kind++)
        usage.parts[0].tokens[kind] = json_integer_value(json_array_get(tokens, kind));
    struct model model = model_find(NULL, provider(seller), slice_of(name));
    struct cost cost = price_usage(model, &usage, NULL, NULL, at(time));
    if (cost.kind != COST_EXACT || fabs((double)cost.nanos - dollars * 1e9) > 0.51)
        fail_msg("%s costs %" PRId64 " (kind %d)", json_dumps(vector, 0), cost.nanos, cost.kind);

    struct usage_bound bound = {
        .input_tokens = usage_input(&usage),
        .output_tokens = usage_output(&usage),
        .tool_uses = {searches},
        .service = usage.service,
        .writes_cache_1h = true,
        .audio_input = true,
        .audio_output = true,
    };
    assert_true(price_hold(model, &bound, at(time)).nanos >= cost.nanos);
}

enum { THREADS = 4, RACED_ENTRIES = 200 };

static void *find_entries(void *found)
{
    const struct model_spec **specs = found;
    for (size_t index = 0; index < RACED_ENTRIES; index++) {
        const struct catalog_entry *entry = catalog_entry_at(index);
        specs[index] = model_find(NULL, entry->provider, slice_of(entry->id)).listed;
    }
    return NULL;
}

/* Runs first, while no entry has been read. */
TEST(threads_that_race_to_an_entry_share_it)
{
    const struct model_spec *specs[THREADS][RACED_ENTRIES];
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        assert_false(pthread_create(&threads[index], NULL, find_entries, specs[index]));
    for (int index = 0; index < THREADS; index++) {
        assert_false(pthread_join(threads[index], NULL));
        assert_non_null(specs[index][0]);
        assert_memory_equal(specs[index], specs[0], sizeof specs[0]);
    }
}

TEST(prices_equal_those_of_the_genai_prices_calculator)
{
    g_autoptr(json_t) vectors = json_load_file(VECTORS, 0, NULL);
    assert_true(json_array_size(vectors) > 7000);
    for (size_t index = 0; index < json_array_size(vectors); index++)
        check_vector(json_array_get(vectors, index));
}

TEST(every_entry_is_valid_and_survives_writing)
{
    assert_true(catalog_size() > 1500);
    for (size_t index = 0; index < catalog_size(); index++) {
        const struct catalog_entry *entry = catalog_entry_at(index);
        g_autoptr(json_t) written = model_spec_to_json(catalog_spec(entry));
        struct model_spec *spec = NULL;
        struct problem problem;
        assert_int_equal(model_spec_read(written, &spec, &problem), OK);
        g_autoptr(json_t) again = model_spec_to_json(spec);
        assert_true(json_equal(written, again));
        model_spec_free(spec);
        /* A name that matches nothing compiles all of the provider's patterns. */
        assert_null(catalog_find(entry->provider, SLICE("?")));
    }
}

static void assert_finds(const char *seller, const char *name, const char *expected)
{
    const struct catalog_entry *entry = catalog_find(provider(seller), slice_of(name));
    g_autofree char *found =
        entry ? g_strconcat(provider_id(entry->provider), " ", entry->id, NULL) : g_strdup("");
    assert_string_equal(found, expected);
}

TEST(names_resolve_in_their_usual_spellings)
{
    assert_finds(NULL, "GPT-4o", "openai gpt-4o");
    assert_finds(NULL, "gpt-4o-2031-01-01", "openai gpt-4o");
    assert_finds(NULL, "gpt-4o-2024-05-13", "openai gpt-4o-2024-05-13");
    assert_finds(NULL, "gpt-4o-20240513", "openai gpt-4o-2024-05-13");
    assert_finds(NULL, "openai/gpt-4o-mini", "openai gpt-4o-mini");
    assert_finds(NULL, "text-embedding-3-small", "openai text-embedding-3-small");
    assert_finds(NULL, "claude-sonnet-4-5-20250929", "anthropic claude-sonnet-4-5");
    assert_finds(NULL, "models/gemini-2.5-flash", "google gemini-2.5-flash");
    assert_finds("openrouter", "openai/gpt-4o", "openrouter openai/gpt-4o");
    assert_finds("azure", "gpt-4o", "openai gpt-4o");
    assert_finds("groq", "openai/gpt-oss-120b", "groq openai/gpt-oss-120b");
    assert_finds("openai", "deepseek-chat", "deepseek deepseek-chat");
    assert_finds("openai", "my-model", "");
    assert_finds(NULL, "gpt-99", "");
    assert_finds(NULL, "\xff/\xfe", "");
}

TEST(providers_are_known_by_url)
{
    assert_ptr_equal(catalog_provider_of_url(SLICE("https://api.openai.com/v1")),
                     provider("openai"));
    assert_ptr_equal(catalog_provider_of_url(SLICE("https://acme.openai.azure.com")),
                     provider("azure"));
    assert_string_equal(provider_id(provider("gemini")), "google");
    assert_null(catalog_provider_of_url(SLICE("http://127.0.0.1:8000")));
}

TEST(the_main_models_have_sizes_and_tokenizers)
{
    static const struct {
        const char *name;
        int64_t window, output;
        enum tokenizer_family family;
    } models[] = {
        {"gpt-4o", 128000, 16384, FAMILY_O200K},
        {"gpt-4.1-mini", 1047576, 32768, FAMILY_O200K},
        {"gpt-5", 400000, 128000, FAMILY_O200K},
        {"gpt-4", 8192, 8192, FAMILY_CL100K},
        {"claude-sonnet-4-5", 200000, 64000, FAMILY_CLAUDE},
        {"gemini-2.5-pro", 1048576, 65536, FAMILY_GEMINI},
        {"my-model", 0, 0, FAMILY_UNKNOWN},
    };
    for (size_t index = 0; index < COUNT_OF(models); index++) {
        struct model model = model_find(NULL, NULL, slice_of(models[index].name));
        assert_int_equal(model_context_window(model), models[index].window);
        assert_int_equal(model_max_output(model), models[index].output);
        assert_int_equal(model_tokenizer(model), models[index].family);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_race_to_an_entry_share_it),
        cmocka_unit_test(every_entry_is_valid_and_survives_writing),
        cmocka_unit_test(prices_equal_those_of_the_genai_prices_calculator),
        cmocka_unit_test(names_resolve_in_their_usual_spellings),
        cmocka_unit_test(providers_are_known_by_url),
        cmocka_unit_test(the_main_models_have_sizes_and_tokenizers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
