#include "base/json.h"
#include "base/json_node.h"
#include "support/unit.h"

static const char *fault;

static const struct json_node *scan(const char *text)
{
    return json_scan(text, strlen(text), 0, &fault);
}

TEST(spans_point_into_the_original_text)
{
    const char *text = " { \"a\" : [ 1 , {} , \"x\\\"\" ] ,\r\n\"b\":null } ";
    const struct json_node *root = scan(text);
    assert_ptr_equal(root->text, text + 1);
    assert_int_equal(root->size, 6);
    assert_slice_equal(node_text(MEMBER(root, "a")), "[ 1 , {} , \"x\\\"\" ]");
    assert_slice_equal(node_string(root + 4), "x\\\"");
    assert_true(node_is(MEMBER(root, "b"), NODE_NULL));
    assert_null(MEMBER(MEMBER(root, "c"), "d"));
}

TEST(keys_and_words_are_compared_unescaped)
{
    const struct json_node *root = scan("{\"model\":1,\"mod\\u0065l\":\"\\u0061b\"}");
    assert_true(node_equals(MEMBER(root, "model"), SLICE("ab")));
}

TEST(huge_integers_and_lone_surrogates_pass)
{
    const struct json_node *root =
        scan("{\"seed\":123456789012345678901234567890,\"\\ud83d\":\"\\ud83d\\ude00\\ud83d!\\n\"}");
    int64_t seed = 0;
    assert_false(node_integer(root + 1, &seed));
    struct buffer text = {0};
    json_unescape(&text, node_string(root + 2));
    assert_slice_equal(buffer_slice(&text), "😀\uFFFD!\n");
    buffer_free(&text);
}

TEST(broken_text_is_refused_with_its_cause)
{
    const char *broken[] = {"",
                            "12",
                            "{",
                            "{\"a\":}",
                            "{\"a\":{}",
                            "[[1]",
                            "[1,]",
                            "{\"a\":1,}",
                            "{}{}",
                            "[1 2]",
                            "[nul]",
                            "[\"a\":1]",
                            "{\"a\":[1}}",
                            "[\"\n\"]",
                            "{\"a\" 1}",
                            "[\"\xff\"]",
                            "{a:1}",
                            "{\"a\":\"b\":1}"};
    for (size_t index = 0; index < COUNT_OF(broken); index++)
        assert_null(scan(broken[index]));
    scan("[\"\xff\"]");
    assert_string_equal(fault, "it is not UTF-8");
}

TEST(depth_and_size_are_bounded)
{
    g_autofree char *deep = g_strnfill(20000, '[');
    memset(deep + 10000, ']', 10000);
    assert_null(scan(deep));
    assert_non_null(strstr(fault, "nested"));

    struct buffer wide = {0};
    buffer_append_byte(&wide, '[');
    for (int index = 0; index < JSON_SCAN_MAX_NODES; index++)
        buffer_append(&wide, SLICE("0,"));
    buffer_append(&wide, SLICE("0]"));
    assert_null(json_scan_buffer(&wide, &fault));
    assert_non_null(strstr(fault, "values"));
    buffer_free(&wide);
}

TEST(agrees_with_jansson_on_the_structure_of_random_text)
{
    const char *tokens[] = {"{", "}", "[", "]", ",", ":", "\"k\"", "\"k\":", "1 ", "null ", " "};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 50000; round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? "[" : "{");
        for (int left = g_rand_int_range(random, 0, 8); left > 0; left--)
            g_string_append(text, tokens[g_rand_int_range(random, 0, COUNT_OF(tokens))]);
        g_string_append(text, round % 2 ? "]" : "}");
        g_autoptr(json_t) expected = json_loads(text->str, 0, NULL);
        if (!expected != !scan(text->str))
            fail_msg("%s", text->str);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_point_into_the_original_text),
        cmocka_unit_test(keys_and_words_are_compared_unescaped),
        cmocka_unit_test(huge_integers_and_lone_surrogates_pass),
        cmocka_unit_test(broken_text_is_refused_with_its_cause),
        cmocka_unit_test(depth_and_size_are_bounded),
        cmocka_unit_test(agrees_with_jansson_on_the_structure_of_random_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
