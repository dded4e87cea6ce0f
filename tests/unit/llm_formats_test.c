#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "llm/decompress.h"
#include "llm/errors.h"
#include "llm/listing.h"
#include "support/quoted.h"
#include "support/unit.h"

enum { TEXT_SIZE = 100000 };

static struct buffer out;

static struct slice deflated(struct slice text, int window_bits)
{
    static Bytef packed[TEXT_SIZE];
    z_stream zlib = {.next_in = (const Bytef *)text.data,
                     .avail_in = (uInt)text.length,
                     .next_out = packed,
                     .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&zlib, 6, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    deflateEnd(&zlib);
    return (struct slice){(const char *)packed, zlib.total_out};
}

static enum status unpack(const char *encoding, struct slice packed, size_t step, size_t most)
{
    struct decompressor *decompressor = decompressor_new(slice_of(encoding));
    enum status status = OK;
    out.length = 0;
    for (; status == OK && packed.length; packed = slice_skip(packed, step))
        status = decompressor_feed(decompressor, slice_take(packed, step), &out, most);
    if (status == OK && !decompressor_is_complete(decompressor))
        status = ERROR_INVALID;
    decompressor_free(decompressor);
    return status;
}

static void assert_unpacks(const char *encoding, struct slice packed, struct slice text)
{
    for (size_t step = 1; step < 2000; step *= 11) {
        assert_int_equal(unpack(encoding, packed, step, text.length), OK);
        assert_true(slice_equal(buffer_slice(&out), text));
    }
    assert_int_equal(unpack(encoding, packed, 99, text.length - 1), ERROR_TOO_LARGE);
    assert_int_equal(unpack(encoding, slice_take(packed, packed.length - 1), 99, SIZE_MAX),
                     ERROR_INVALID);
    assert_int_equal(unpack(encoding, SLICE("{\"model\":\"not compressed\"}"), 99, SIZE_MAX),
                     ERROR_INVALID);
}

TEST(bodies_decompress_in_any_pieces_and_within_a_bound)
{
    g_autofree char *letters = g_strnfill(TEXT_SIZE, 'a');
    struct slice text = slice_of(letters);
    assert_unpacks("GZIP", deflated(text, MAX_WBITS + 16), text);
    assert_unpacks("deflate", deflated(text, MAX_WBITS), text);
    assert_unpacks("deflate", deflated(text, -MAX_WBITS), text);
    assert_unpacks("br", SLICE("\x5b\x9f\x86\x81\x5f\x22\x2c\x1e\x0b\x04\xb2\xfc\x02\x00"), text);
    char packed[256];
    assert_unpacks(
        "zstd", (struct slice){packed, ZSTD_compress(packed, sizeof packed, letters, TEXT_SIZE, 3)},
        text);
    assert_null(decompressor_new(SLICE("gzip, br")));
}

static void assert_wrote(const char *expected)
{
    assert_string_equal(buffer_text(&out), quoted(expected));
    out.length = 0;
}

TEST(errors_take_each_providers_shape)
{
    struct llm_error spent = {ERROR_QUOTA_EXCEEDED, SLICE("Spent"),
                              .members = SLICE(",\"limit\":1")};
    out.length = 0;
    llm_error_append(&out, API_OPENAI, &spent);
    assert_wrote("{'error':{'message':'Spent','type':'quota_exceeded','code':'quota_exceeded','"
                 "param':null,'limit':1}}");
    llm_error_append(&out, API_GEMINI, &spent);
    assert_wrote("{'error':{'message':'Spent','code':429,'status':'RESOURCE_EXHAUSTED','type':'"
                 "quota_exceeded','reason':'quota_exceeded','limit':1}}");
    llm_error_append_event(&out, (struct llm_endpoint){.api = API_ANTHROPIC},
                           &(struct llm_error){.status = ERROR_UPSTREAM});
    assert_wrote("event: error\ndata: {'type':'error','error':{'message':'Upstream "
                 "failed','type':'api_error','code':'upstream_failed'}}\n\n");
}

static bool is_not(void *unwanted, struct slice model)
{
    return !slice_equal(model, slice_of(unwanted));
}

static bool add_page(struct listing *listing, const char *page)
{
    return listing_add(listing, slice_of(quoted(page)), is_not, "x", &out);
}

TEST(model_lists_merge_without_repeats)
{
    out.length = 0;
    struct listing *listing = listing_new(API_ANTHROPIC);
    assert_true(add_page(
        listing, "{'data':[{'id':'a','from':1},{'id':'x'}],'has_more':true,'last_id':'x&'}"));
    assert_wrote("?limit=1000&after_id=x%26");
    assert_true(add_page(listing, "{'data':[{'id':'a'},{'id':'b'},7]}"));
    assert_false(add_page(listing, "{'error':{}}"));
    listing_append(&out, listing);
    assert_wrote(
        "{'data':[{'id':'a','from':1},{'id':'b'}],'has_more':false,'first_id':'a','last_id':'b'}");
    listing_free(listing);

    listing = listing_new(API_GEMINI);
    assert_true(add_page(listing, "{'models':[{'name':'models/x'},{'name':'models/y'}]}"));
    listing_append(&out, listing);
    assert_wrote("{'models':[{'name':'models/y'}]}");
    listing_free(listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bodies_decompress_in_any_pieces_and_within_a_bound),
        cmocka_unit_test(errors_take_each_providers_shape),
        cmocka_unit_test(model_lists_merge_without_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
