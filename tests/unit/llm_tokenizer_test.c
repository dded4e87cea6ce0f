#include "base/json.h"
#include "llm/tokenizer.h"
#include "support/unit.h"

enum { MEGABYTE = 1 << 20 };

TEST(counts_equal_the_reference_tokenizers)
{
    g_autoptr(json_t) vectors = json_load_file(VECTORS, 0, NULL);
    assert_true(json_array_size(vectors) > 8000);
    for (size_t index = 0; index < json_array_size(vectors); index++) {
        const char *name = NULL;
        const char *encoded = NULL;
        int expected = 0;
        assert_false(
            json_unpack(json_array_get(vectors, index), "[ssi]", &name, &encoded, &expected));
        size_t length = 0;
        g_autofree guchar *decoded = g_base64_decode(encoded, &length);
        /* Of the exact size, so that a sanitizer sees any read beyond the end. */
        g_autofree char *text = g_memdup2(decoded, length);
        enum encoding encoding = g_str_equal(name, "o200k_base") ? ENCODING_O200K : ENCODING_CL100K;
        size_t count = tokenizer_count(encoding, (struct slice){text, length});
        if (count != (size_t)expected)
            fail_msg("%s counts %zu, not %d, for %s", name, count, expected, encoded);
    }
}

static size_t count_run(enum encoding encoding, char byte, size_t length)
{
    g_autofree char *text = g_strnfill(length, byte);
    return tokenizer_count(encoding, (struct slice){text, length});
}

/* Quadratic merging would take hours here. */
TEST(a_megabyte_of_one_character_is_counted)
{
    for (enum encoding encoding = 0; encoding < ENCODING_COUNT; encoding++) {
        assert_int_equal(count_run(encoding, 'a', MEGABYTE), MEGABYTE / 8);
        assert_int_equal(count_run(encoding, ' ', MEGABYTE), MEGABYTE / 128);
        assert_int_equal(count_run(encoding, '7', MEGABYTE), MEGABYTE / 3 + 1);
    }
}

/* The ranks list its three bytes as one token. */
TEST(a_byte_order_mark_is_text)
{
    assert_int_equal(tokenizer_count(ENCODING_O200K, SLICE("\xef\xbb\xbf")), 1);
    assert_int_equal(tokenizer_count(ENCODING_CL100K, SLICE("\xef\xbb\xbfusing")), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_equal_the_reference_tokenizers),
        cmocka_unit_test(a_megabyte_of_one_character_is_counted),
        cmocka_unit_test(a_byte_order_mark_is_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
