#include "llm/price_import.h"
#include "support/unit.h"

static void assert_imports(const char *file, const char *expected)
{
    g_autofree char *text = g_strdelimit(g_strdup(file), "'", '"');
    g_autofree char *expected_text = g_strdelimit(g_strdup(expected), "'", '"');
    g_autoptr(json_t) wanted = json_loads(expected_text, 0, NULL);
    g_autoptr(json_t) result = NULL;
    struct problem problem;
    assert_int_equal(price_import(slice_of(text), &result, &problem), OK);
    if (!json_equal(result, wanted))
        fail_msg("got %s", json_dumps(result, 0));
}

TEST(litellm_prices_become_prices_per_million)
{
    assert_imports(
        "\xef\xbb\xbf{'gemini/acme-1': {'litellm_provider': 'gemini', 'mode': 'chat',\r\n"
        " 'input_cost_per_token': 2.9999900000000002e-06, 'output_cost_per_token': 1e-5,"
        " 'cache_creation_input_token_cost_above_1hr_above_200k_tokens': 2e-5,"
        " 'input_cost_per_token_above_128k_tokens': 6e-6, 'input_cost_per_token_priority': 5e-6,"
        " 'search_context_cost_per_query': {'search_context_size_medium': 0.035},"
        " 'max_input_tokens': 8192, 'max_output_tokens': 8192.0},"
        "'gpt-5': {'litellm_provider': 'openai', 'max_input_tokens': 272000, 'tiered_pricing': ["
        " {'range': [0, 500.0], 'input_cost_per_token': 1e-6},"
        " {'range': [500.0, 900], 'input_cost_per_token': 2e-6}]}}",
        "{'format': 'litellm', 'skipped': {}, 'models': {"
        "'google/acme-1': {'input_per_million': '2.99999', 'output_per_million': '10',"
        " 'web_search_per_thousand': '35', 'context_window': 8192, 'max_output': 8192,"
        " 'priority': {'input_per_million': '5'},"
        " 'tiers': [{'above': 128000, 'input_per_million': '6'},"
        "           {'above': 200000, 'cache_write_1h_per_million': '20'}]},"
        "'openai/gpt-5': {'input_per_million': '1',"
        " 'tiers': [{'above': 500, 'input_per_million': '2'}]}}}");
}

TEST(what_is_skipped_is_counted_with_its_reason)
{
    assert_imports(
        "{'sample_spec': {'litellm_provider': 'one of many', 'input_cost_per_token': 0},"
        " 'a': {'litellm_provider': 'x', 'input_cost_per_token': 1e-6},"
        " 'A': {'litellm_provider': 'x', 'input_cost_per_token': 2e-6},"
        " 'b': {'litellm_provider': 'x', 'input_cost_per_token': 0, 'output_cost_per_token': 0},"
        " 'c': {'litellm_provider': 'x', 'input_cost_per_token': 0.135},"
        " 'd': {'litellm_provider': 'x', 'input_cost_per_token': 'cheap'},"
        " 'e': {'litellm_provider': 'x', 'input_cost_per_token': 1e-30},"
        " 'f': {'litellm_provider': 'x', 'mode': 'image_generation'},"
        " 'g': {'litellm_provider': 'x'}}",
        "{'format': 'litellm', 'models': {'a': {'input_per_million': '1'}}, 'skipped': {"
        "'not a model': {'count': 1, 'examples': ['sample_spec']},"
        "'another entry has the same name and provider': {'count': 1, 'examples': ['A']},"
        "'a price of zero, which there often means unknown': {'count': 1, 'examples': ['b']},"
        "'invalid or implausible input_per_million': {'count': 3, 'examples': ['c', 'd', "
        "'e']},"
        "'not a text or embedding model': {'count': 1, 'examples': ['f']},"
        "'no price per input token': {'count': 1, 'examples': ['g']}}}");
}

TEST(genai_prices_keep_their_tiers_dates_and_aliases)
{
    assert_imports(
        "[{'id': 'acme', 'models': ["
        "{'id': 'a', 'match': {'or': [{'equals': 'a'}, {'equals': 'a-new'}]},"
        " 'prices': {'input_mtok': {'base': 1, 'tiers': [{'start': 10, 'price': 2}]}}},"
        "{'id': 'b', 'context_window': 99, 'prices': [{'prices': {'input_mtok': 1}},"
        " {'constraint': {'start_date': '2027-03-01'}, 'prices': {'input_mtok': 2}},"
        " {'constraint': {'start_time': '00:30:00Z', 'end_time': '16:30:00Z'},"
        "  'prices': {'input_mtok': 3}}]},"
        "{'id': 'c', 'prices': {}}]}]",
        "{'format': 'genai-prices', 'models': {"
        "'acme/a': {'input_per_million': '1', 'tiers': [{'above': 10, 'input_per_million': '2'}]},"
        "'acme/a-new': {'input_per_million': '1', 'tiers': [{'above': 10, 'input_per_million': "
        "'2'}]},"
        "'acme/b': {'input_per_million': '1', 'context_window': 99, 'schedule': ["
        " {'from': '2027-03-01T00:00:00Z', 'input_per_million': '2'},"
        " {'daily_from': '00:30', 'daily_until': '16:30', 'input_per_million': '3'}]}},"
        "'skipped': {'no price per input token': {'count': 1, 'examples': ['acme/c']}}}");
}

TEST(a_wrong_file_is_named_for_what_it_is)
{
    static const struct {
        struct slice text;
        const char *message;
    } cases[] = {
        {SLICE_INIT(""), "empty"},
        {SLICE_INIT("\xff\xfe{\0}\0"), "UTF-16"},
        {SLICE_INIT("{\0}\0"), "UTF-16"},
        {SLICE_INIT("\n<!DOCTYPE html>\n<html>"), "web page"},
        {SLICE_INIT("{\"gpt-4o\":\n{\"mode\""), "not JSON: line 2"},
        {SLICE_INIT("model,price\n"), "not JSON"},
        {SLICE_INIT("{\"name\": \"package\"}"), "expected LiteLLM's"},
        {SLICE_INIT("[1, {\"models\": [null, {\"prices\": [7]}]}]"), "expected LiteLLM's"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_t *result = NULL;
        struct problem problem;
        assert_int_equal(price_import(cases[index].text, &result, &problem), ERROR_INVALID);
        assert_non_null(strstr(problem.message, cases[index].message));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(litellm_prices_become_prices_per_million),
        cmocka_unit_test(what_is_skipped_is_counted_with_its_reason),
        cmocka_unit_test(genai_prices_keep_their_tiers_dates_and_aliases),
        cmocka_unit_test(a_wrong_file_is_named_for_what_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
