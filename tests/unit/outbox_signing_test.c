#include "outbox/guard.h"
#include "outbox/webhook.h"
#include "support/unit.h"

TEST(a_webhook_is_signed_with_the_decoded_secret)
{
    struct buffer out = {0};
    webhook_sign(&out, SLICE("whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"), SLICE("m1"), 1800000000,
                 SLICE("{\"a\":1}"));
    assert_slice_equal(buffer_slice(&out), "v1,tZQ/a6VJyX/BPpXPBh3kTAtl1240BsV8nkeDdJNqyvo=");
    buffer_free(&out);
}

static bool is_internal(const char *text)
{
    struct address address;
    assert_true(address_parse(slice_of(text), &address));
    return guard_is_internal(address);
}

TEST(internal_addresses_are_known_in_every_spelling)
{
    const char *internal[] = {
        "127.0.0.1", "0.0.0.0", "10.1.2.3",        "169.254.1.1",     "224.0.0.1",    "::1",
        "::",        "fd00::1", "::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:a00:1::", "::10.0.0.1"};
    const char *public[] = {"203.0.113.7", "2001:db8::1", "64:ff9b::cb00:7107"};
    for (size_t index = 0; index < COUNT_OF(internal); index++)
        assert_true(is_internal(internal[index]));
    for (size_t index = 0; index < COUNT_OF(public); index++)
        assert_false(is_internal(public[index]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_webhook_is_signed_with_the_decoded_secret),
        cmocka_unit_test(internal_addresses_are_known_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
