#include "llm/price.h"
#include "support/unit.h"

#define NOW at("2027-01-02T12:00:00Z")

static struct model_overrides *overrides;

static json_t *parse(const char *single_quoted)
{
    g_autofree char *text = g_strdelimit(g_strdup(single_quoted), "'", '"');
    json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(json);
    return json;
}

static void given_models(const char *text)
{
    model_overrides_free(overrides);
    overrides = model_overrides_new();
    g_autoptr(json_t) models = parse(text);
    const char *name = NULL;
    json_t *model = NULL;
    struct problem problem;
    json_object_foreach(models, name, model)
        assert_int_equal(model_overrides_add(overrides, slice_of(name), model, &problem), OK);
}

static struct model find(const char *name)
{
    return model_find(overrides, NULL, slice_of(name));
}

static struct usage plain(int64_t input, int64_t output)
{
    return (struct usage){.part_count = 1, .parts[0].tokens = {input, [TOKENS_OUTPUT] = output}};
}

static struct cost cost_of(const char *name, struct usage usage)
{
    return price_usage(find(name), &usage, overrides, NULL, NOW);
}

static void assert_cost(struct cost cost, enum cost_kind kind, const char *dollars)
{
    g_autoptr(json_t) text = amount_to_json(cost.nanos, true);
    assert_string_equal(json_string_value(text), dollars);
    assert_int_equal(cost.kind, kind);
}

TEST(cached_and_reasoning_tokens_are_charged_once)
{
    given_models("{'m': {'input_per_million': 2, 'cached_input_per_million': 0.2,"
                 " 'output_per_million': '10'}}");
    struct usage cached = plain(10000, 0);
    cached.parts[0].tokens[TOKENS_CACHE_READ] = 90000;
    assert_cost(cost_of("m", cached), COST_EXACT, "0.038");
    struct usage reasoned = plain(0, 3200);
    reasoned.reasoning_tokens = 3000;
    assert_cost(cost_of("m", reasoned), COST_EXACT, "0.032");
}

TEST(zero_is_a_price_and_absence_is_not)
{
    given_models("{'free': {'input_per_million': 0, 'output_per_million': 0},"
                 " 'embedder': {'input_per_million': 1}, 'sized': {'max_output': 5}}");
    assert_cost(cost_of("free", plain(5, 5)), COST_EXACT, "0");
    assert_cost(cost_of("embedder", plain(5, 0)), COST_EXACT, "0.000005");
    assert_int_equal(cost_of("embedder", plain(5, 1)).kind, COST_UNPRICED);
    assert_int_equal(cost_of("sized", plain(5, 0)).kind, COST_UNPRICED);
    assert_int_equal(cost_of("never-heard-of", (struct usage){0}).kind, COST_UNPRICED);
    assert_int_equal(cost_of("whisper-1", plain(5, 0)).kind, COST_UNPRICED);
    assert_true(model_is_priced(find("embedder"), false, NOW));
    assert_false(model_is_priced(find("embedder"), true, NOW));
    assert_int_equal(price_hold(find("sized"), &(struct usage_bound){0}, NOW).kind, COST_UNPRICED);
    assert_int_equal(price_output_within(find("sized"), &(struct usage_bound){0}, 9, NOW), -1);
    assert_int_equal(price_output_within(find("free"), &(struct usage_bound){0}, 0, NOW),
                     INT64_MAX);
}

TEST(a_call_is_rounded_once_and_never_wraps)
{
    given_models("{'m': {'input_per_million': 0.0014, 'output_per_million': 0.0014}}");
    assert_cost(cost_of("m", plain(1, 1)), COST_EXACT, "0.000000003");
    struct cost huge = cost_of("gpt-4o", plain(INT64_MAX, INT64_MAX));
    assert_int_equal(huge.kind, COST_OVERFLOW);
    assert_int_equal(huge.nanos, INT64_MAX);
}

TEST(an_override_lies_over_the_catalog_field_by_field)
{
    given_models("{'gpt-4o': {'input_per_million': 1}, 'azure/gpt-4o': {'input_per_million': 3}}");
    assert_cost(cost_of("gpt-4o", plain(1000, 1000)), COST_EXACT, "0.011");
    assert_cost(cost_of("openai/GPT-4o-2024-08-06", plain(1000, 0)), COST_EXACT, "0.001");
    assert_cost(cost_of("gpt-4o-2024-05-13", plain(1000, 0)), COST_EXACT, "0.005");
    assert_cost(cost_of("gpt-4o-mini", plain(1000, 0)), COST_EXACT, "0.00015");
    assert_int_equal(model_max_output(find("gpt-4o")), 16384);
    struct usage usage = plain(1000, 0);
    struct model on_azure =
        model_find(overrides, catalog_provider(SLICE("azure")), SLICE("gpt-4o"));
    assert_cost(price_usage(on_azure, &usage, NULL, NULL, NOW), COST_EXACT, "0.003");
    usage.service.tier = SERVICE_PRIORITY;
    assert_cost(cost_of("gpt-4o", usage), COST_EXACT, "0.0017");
    given_models("{'openai/imported': {'input_per_million': 1}}");
    assert_cost(cost_of("imported", plain(1000, 0)), COST_EXACT, "0.001");
    given_models("{'gpt-4o': {'priority_factor': 3}}");
    assert_cost(cost_of("gpt-4o", usage), COST_EXACT, "0.0075");
}

TEST(long_context_reprices_the_whole_call)
{
    given_models("{}");
    assert_cost(cost_of("gpt-5.4", plain(272000, 1000)), COST_EXACT, "0.695");
    assert_cost(cost_of("gpt-5.4", plain(272001, 1000)), COST_EXACT, "1.382505");
    assert_int_equal(price_next_threshold(find("gpt-5.4"), SERVICE_STANDARD, 0, NOW), 272000);
    assert_int_equal(price_next_threshold(find("gpt-5.4"), SERVICE_STANDARD, 272001, NOW),
                     INT64_MAX);
    given_models("{'gpt-5.4': {'input_per_million': 1}}");
    assert_cost(cost_of("gpt-5.4", plain(300000, 0)), COST_EXACT, "0.6");
    g_autoptr(json_t) described = price_describe(find("gpt-5.4"), NOW);
    json_t *tier = json_array_get(json_object_get(described, "tiers"), 0);
    assert_slice_equal(json_slice(json_object_get(tier, "input_per_million")), "2");
    given_models("{'gpt-5.4': {'input_per_million': 1, 'tiers': []}}");
    assert_cost(cost_of("gpt-5.4", plain(300000, 1000)), COST_EXACT, "0.315");
}

TEST(a_schedule_follows_the_date_and_the_hour)
{
    given_models("{'m': {'input_per_million': 1, 'schedule': ["
                 "{'from': '2027-03-01', 'input_per_million': 2},"
                 "{'daily_from': '22:00', 'daily_until': '02:00', 'input_per_million': 3}]}}");
    const char *cases[][2] = {
        {"2027-02-28T21:59:59Z", "1"},
        {"2027-02-28T22:00:00Z", "3"},
        {"2027-03-01T01:59:59Z", "3"},
        {"2027-03-01T02:00:00Z", "2"},
    };
    struct usage usage = plain(1000000, 0);
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_cost(price_usage(find("m"), &usage, NULL, NULL, at(cases[index][0])), COST_EXACT,
                    cases[index][1]);
}

TEST(parts_services_and_tools_are_each_priced_once)
{
    given_models("{'m': {'input_per_million': 1, 'output_per_million': 1}}");
    struct usage usage = plain(1000, 0);
    usage.service = (struct llm_service){.fast = true, .us_only = true};
    usage.tool_uses[TOOL_WEB_SEARCH] = 2;
    assert_cost(cost_of("claude-opus-4-6", usage), COST_EXACT, "0.053");
    assert_cost(cost_of("m", usage), COST_ESTIMATED, "0.0266");

    usage = plain(150000, 0);
    usage.part_count = 3;
    usage.parts[1] = usage.parts[0];
    usage.parts[2] = (struct usage_part){{1000}, "claude-opus-4-6"};
    assert_cost(cost_of("claude-sonnet-4-5", usage), COST_EXACT, "0.905");
    usage.parts[2] = (struct usage_part){{1000}, "unknown-advisor"};
    assert_cost(cost_of("claude-sonnet-4-5", usage), COST_ESTIMATED, "0.903");
}

TEST(a_hold_takes_only_the_rates_that_a_request_can_incur)
{
    given_models("{}");
    struct model sonnet = find("claude-sonnet-4-5");
    struct usage_bound bound = {200000, 1000, .never_writes_cache = true};
    assert_cost(price_hold(sonnet, &bound, NOW), COST_EXACT, "0.615");
    bound.never_writes_cache = false;
    assert_cost(price_hold(sonnet, &bound, NOW), COST_EXACT, "0.765");
    bound.writes_cache_1h = true;
    assert_cost(price_hold(sonnet, &bound, NOW), COST_EXACT, "1.215");
    bound.input_tokens++;
    assert_cost(price_hold(sonnet, &bound, NOW), COST_EXACT, "2.422512");
}

TEST(holds_cover_any_usage_within_them_and_invert_exactly)
{
    GRand *random = g_rand_new_with_seed(4);
    for (size_t index = 0; index < 10 * catalog_size(); index++) {
        struct model model = {.listed = catalog_spec(catalog_entry_at(index % catalog_size()))};
        if (!model_is_priced(model, true, NOW))
            continue;
        struct usage usage = {.part_count = 1};
        usage.parts[0].tokens[g_rand_int_range(random, 0, TOKENS_OUTPUT)] =
            g_rand_int_range(random, 0, 400000);
        usage.parts[0].tokens[g_rand_int_range(random, TOKENS_OUTPUT, TOKEN_CLASS_COUNT)] = 5000;
        struct usage_bound bound = {
            usage_input(&usage) + g_rand_int_range(random, 0, 100000),
            5000,
            .service.tier = g_rand_int_range(random, 0, SERVICE_TIER_COUNT),
            .writes_cache_1h = true,
            .audio_input = true,
            .audio_output = true,
        };
        usage.service.tier = g_rand_boolean(random) ? bound.service.tier : SERVICE_STANDARD;
        int64_t hold = price_hold(model, &bound, NOW).nanos;
        assert_true(price_usage(model, &usage, NULL, NULL, NOW).nanos <= hold);

        int64_t budget = hold + g_rand_int_range(random, 0, 1000000);
        bound.output_tokens = price_output_within(model, &bound, budget, NOW);
        assert_true(bound.output_tokens >= 5000);
        assert_true(price_hold(model, &bound, NOW).nanos <= budget);
        if (bound.output_tokens == INT64_MAX)
            continue;
        bound.output_tokens++;
        assert_true(price_hold(model, &bound, NOW).nanos > budget);
    }
    g_rand_free(random);
}

TEST(many_names_never_confuse_the_look_up)
{
    given_models("{}");
    struct model expected = find("gpt-4o");
    for (int index = 0; index < 1000; index++) {
        g_autofree char *name = g_strdup_printf("no-such-%0*d", index % 250, index);
        assert_null(find(name).listed);
        assert_ptr_equal(find("gpt-4o").listed, expected.listed);
    }
    assert_null(model_find(overrides, NULL, SLICE("gpt-4o\0x")).listed);
}

TEST(a_bad_entry_is_refused_with_its_field_and_the_fix)
{
    static const char *const cases[][3] = {
        {"7", "", "expected an object"},
        {"{'input_per_milion': 1}", "input_per_milion", "did you mean input_per_million?"},
        {"{'max_output_tokens': 1}", "max_output_tokens", "did you mean max_output?"},
        {"{'input_per_million': 2.5e-6}", "input_per_million", "write 2.5"},
        {"{'web_search_per_thousand': 0.01}", "web_search_per_thousand", "write 10"},
        {"{'output_per_million': 10000}", "output_per_million", "implausible"},
        {"{'output_per_million': -1}", "output_per_million", "not negative"},
        {"{'output_per_million': '$2'}", "output_per_million", "currency sign"},
        {"{'output_per_million': '2,50'}", "output_per_million", "such as 2.5"},
        {"{'output_per_million': true}", "output_per_million", "expected a number"},
        {"{'output_per_million': 0.30000000000000004}", "output_per_million", "nine decimal"},
        {"{'context_window': '128k'}", "context_window", "128000"},
        {"{'tiers': {}}", "tiers", "list"},
        {"{'tiers': [{'above': 9}, {'above': 9}]}", "tiers.1.above", "ascending"},
        {"{'flex': {'tiers': [3]}}", "flex.tiers.0", "expected an object"},
        {"{'flex': {}, 'flex_factor': 1}", "flex_factor", "not both"},
        {"{'us_factor': 0.1}", "us_factor", "at least 1"},
        {"{'schedule': [{}]}", "schedule.0.from", "needs from"},
        {"{'schedule': [{'daily_from': '24:00'}]}", "schedule.0.daily_from", "UTC"},
        {"{'tokenizer': 'gpt'}", "tokenizer", "o200k"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        g_autoptr(json_t) json = parse(cases[index][0]);
        struct model_spec *spec = NULL;
        struct problem problem;
        assert_int_equal(model_spec_read(json, &spec, &problem), ERROR_INVALID);
        assert_string_equal(problem.field, cases[index][1]);
        if (!strstr(problem.message, cases[index][2]))
            fail_msg("%s: %s", cases[index][0], problem.message);
    }
}

TEST(numbers_are_kept_exactly_as_written)
{
    g_autoptr(json_t) json =
        parse("{'input_per_million': 999.999999999, 'output_per_million': 0.07,"
              " 'cached_input_per_million': 0, 'max_output': '4096',"
              " 'web_search_per_thousand': '2.50', 'context_window': null}");
    g_autoptr(json_t) expected = parse(
        "{'input_per_million': '999.999999999', 'output_per_million': '0.07',"
        " 'cached_input_per_million': '0', 'max_output': 4096, 'web_search_per_thousand': '2.5'}");
    struct model_spec *spec = NULL;
    struct problem problem;
    assert_int_equal(model_spec_read(json, &spec, &problem), OK);
    g_autoptr(json_t) written = model_spec_to_json(spec);
    assert_true(json_equal(written, expected));
    model_spec_free(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cached_and_reasoning_tokens_are_charged_once),
        cmocka_unit_test(zero_is_a_price_and_absence_is_not),
        cmocka_unit_test(a_call_is_rounded_once_and_never_wraps),
        cmocka_unit_test(an_override_lies_over_the_catalog_field_by_field),
        cmocka_unit_test(long_context_reprices_the_whole_call),
        cmocka_unit_test(a_schedule_follows_the_date_and_the_hour),
        cmocka_unit_test(parts_services_and_tools_are_each_priced_once),
        cmocka_unit_test(a_hold_takes_only_the_rates_that_a_request_can_incur),
        cmocka_unit_test(holds_cover_any_usage_within_them_and_invert_exactly),
        cmocka_unit_test(many_names_never_confuse_the_look_up),
        cmocka_unit_test(a_bad_entry_is_refused_with_its_field_and_the_fix),
        cmocka_unit_test(numbers_are_kept_exactly_as_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
