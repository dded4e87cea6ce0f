#include "llm/edit.h"
#include "support/quoted.h"
#include "support/unit.h"

#define CHAT "/v1/chat/completions"
#define RESPONSES "/v1/responses"
#define MESSAGES "/v1/messages"
#define GENERATE "/v1beta/models/gemini-2.5-pro:generateContent"

static struct arena arena;
static struct problem problem;
static struct llm_request request;

static enum status try_read(const char *path, const char *text)
{
    enum llm_api api = strstr(path, ":")          ? API_GEMINI
                       : strstr(path, "messages") ? API_ANTHROPIC
                                                  : API_OPENAI;
    struct buffer body = {.arena = &arena};
    buffer_append(&body, slice_of(quoted(text)));
    return llm_request_read(&request, endpoint_find(api, SLICE("POST"), slice_of(path)), &body,
                            &arena, &problem);
}

static const struct llm_request *read_body(const char *path, const char *text)
{
    if (try_read(path, text) != OK)
        fail_msg("%s: %s", text, problem.message);
    return &request;
}

static const char *edited(struct request_edit edit)
{
    struct body_parts parts = request_edit_body(&request, &edit, &arena);
    struct buffer body = {.arena = &arena};
    for (size_t index = 0; index < parts.count; index++)
        buffer_append(&body, parts.items[index]);
    assert_int_equal(parts.length, body.length);
    return buffer_text(&body);
}

static void assert_edited(struct request_edit edit, const char *expected)
{
    assert_string_equal(edited(edit), quoted(expected));
}

static int64_t tokens_of(const char *path, const char *text)
{
    const struct family *family = family_of(read_body(path, text)->model, FAMILY_UNKNOWN);
    return input_count(&request, family, KEEP_ALL_TURNS).tokens;
}

static void assert_truncated(const char *path, const char *text, int64_t most, const char *expected)
{
    struct input_count count =
        input_count(read_body(path, text), family_of(SLICE("gpt-4o"), FAMILY_UNKNOWN), most);
    assert_edited((struct request_edit){.truncated = &count}, expected);
    buffer_free(&count.spans);
}

TEST(paths_are_metered_free_or_unknown)
{
    const struct {
        const char *method, *path;
        enum llm_api api;
        enum operation operation;
    } cases[] = {
        {"POST", "/chat/completions", API_OPENAI, OPERATION_CHAT},
        {"POST", "/api/v1/chat/completions", API_OPENAI, OPERATION_CHAT},
        {"POST", "/v1beta/openai/chat/completions", API_OPENAI, OPERATION_CHAT},
        {"POST", "/openai/deployments/eu-4o/embeddings", API_OPENAI, OPERATION_EMBEDDINGS},
        {"POST", "/v1/responses/compact", API_OPENAI, OPERATION_COMPACT},
        {"POST", "/v1/responses/input_tokens", API_OPENAI, OPERATION_COUNT_TOKENS},
        {"GET", "/v1/models", API_ANTHROPIC, OPERATION_LIST_MODELS},
        {"GET", "/v1/models/gpt-4o", API_OPENAI, OPERATION_SHOW_MODEL},
        {"POST", "/v1/projects/p/locations/l/publishers/google/models/m:generateContent",
         API_GEMINI, OPERATION_GENERATE},
        {"GET", CHAT, API_OPENAI, OPERATION_UNKNOWN},
        {"DELETE", "/v1/models/ft", API_OPENAI, OPERATION_UNKNOWN},
        {"GET", "/v1/organization/projects/p/models", API_OPENAI, OPERATION_UNKNOWN},
        {"GET", "/v1/responses/resp_1", API_OPENAI, OPERATION_UNKNOWN},
        {"POST", "/v1/messages/batches", API_ANTHROPIC, OPERATION_UNKNOWN},
        {"GET", "/v1beta/models/m:generateContent", API_GEMINI, OPERATION_UNKNOWN},
        {"POST", "/v1beta/models/m:predict/x:countTokens", API_GEMINI, OPERATION_UNKNOWN},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct llm_endpoint found = endpoint_find(cases[index].api, slice_of(cases[index].method),
                                                  slice_of(cases[index].path));
        if (found.operation != cases[index].operation)
            fail_msg("%s", cases[index].path);
    }
}

TEST(caps_and_copies_are_read_in_every_spelling)
{
    assert_int_equal(read_body(CHAT, "{'max_tokens':7}")->output_cap, 7);
    assert_int_equal(read_body(CHAT, "{'max_tokens':null,'max_completion_tokens':8.0}")->output_cap,
                     8);
    assert_int_equal(read_body(CHAT, "{'max_t\\u006fkens':1e3}")->output_cap, 1000);
    assert_int_equal(read_body(CHAT, "{'n_predict':-1}")->output_cap, NO_OUTPUT_CAP);
    assert_int_equal(read_body(CHAT, "{'n_cmpl':3}")->copies, 3);
    assert_int_equal(read_body(CHAT, "{'n':2,'best_of':5}")->copies, 5);
    assert_int_equal(read_body(MESSAGES, "{'max_tokens':0}")->output_cap, 0);
    read_body(GENERATE, "{'generation_config':{'max_output_tokens':'9','candidateCount':2}}");
    assert_int_equal(request.output_cap * request.copies, 18);
    assert_slice_equal(request.model, "gemini-2.5-pro");
    assert_slice_equal(read_body("/openai/deployments/eu/chat/completions", "{'model':'x'}")->model,
                       "eu");
    assert_slice_equal(read_body(CHAT, "\uFEFF{'model':'a\\/b'}")->model, "a/b");
}

TEST(a_body_that_servers_could_read_differently_is_refused)
{
    const char *cases[][3] = {
        {CHAT, "{'model':'a','model':'b'}", "model twice"},
        {CHAT, "{'model':'a','m\\u006fdel':'b'}", "model twice"},
        {CHAT, "{'model':'a','MODEL':'b'}", "model twice"},
        {CHAT, "{'model':'a','models':['b']}", "model twice"},
        {CHAT, "{'max_tokens':1,'max_tokens':null}", "cap twice"},
        {CHAT, "{'max_tokens':1,'max_completion_tokens':9}", "cap twice"},
        {CHAT, "{'max_tokens':1,'n_predict':9}", "cap twice"},
        {CHAT, "{'max_tokens':1,'max_to\u212Aen\u017F':9}", "cap twice"},
        {CHAT, "{'Max_Tokens':1}", "Write it as \"max_tokens\""},
        {CHAT, "{'stream_options':{'include_usage':true,'include_usage':false}}", "twice"},
        {CHAT, "{'max_tokens':1.5}", "whole number"},
        {CHAT, "{'stream':'true'}", "true or false"},
        {CHAT, "{'model':['a']}", "one model"},
        {CHAT, "{'model':'a\\u0000b'}", "one model"},
        {CHAT, "{'model':'a'", "not a JSON object"},
        {GENERATE, "{'generationConfig':{},'generation_config':{}}", "twice"},
        {GENERATE, "{'generationConfig':{'maxOutputTokens':1,'max_output_tokens':9}}", "cap twice"},
        {GENERATE, "{'model':'models/other'}", "model twice"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        if (try_read(cases[index][0], cases[index][1]) != ERROR_INVALID ||
            !strstr(problem.message, cases[index][2]))
            fail_msg("%s: %s", cases[index][1], problem.message);
    }
}

TEST(input_outside_the_body_is_noticed)
{
    assert_false(read_body(RESPONSES, "{'previous_response_id':null,'tools':[{'type':'function'}]}")
                     ->has_unseen_input);
    assert_true(
        read_body(RESPONSES, "{'previous_response_id':'r','conversation':null}")->has_unseen_input);
    assert_true(
        read_body(RESPONSES, "{'input':[{'content':[{'type':'input_file','file_id':'f'}]}]}")
            ->has_unseen_input);
    assert_true(read_body(GENERATE, "{'contents':[{'parts':[{'fileData':{'fileUri':'u'}}]}]}")
                    ->has_unseen_input);
    assert_false(read_body(GENERATE, "{'tools':[{'functionDeclarations':[]}]}")->has_unseen_input);
    assert_int_equal(
        read_body(GENERATE, "{'tools':[{'googleSearch':{}}]}")->tool_uses[TOOL_WEB_SEARCH],
        ASSUMED_TOOL_USES);
    read_body(MESSAGES,
              "{'speed':'fast','system':[{'cache_control':{'ttl':'1h'}}],'tools':["
              "{'type':'web_search_20250305','max_uses':3},{'type':'advisor_1','model':'opus'}]}");
    assert_int_equal(request.tool_uses[TOOL_WEB_SEARCH], 3);
    assert_slice_equal(request.other_models[0], "opus");
    assert_true(request.service.fast && request.writes_cache_for_an_hour &&
                request.has_unseen_input);
}

TEST(edits_change_nothing_else)
{
    struct request_edit cap = {.output_cap = 50};
    read_body(CHAT, "{ 'model' : 'a', 'stream':true,'seed':123456789012345678901 }\n");
    assert_edited((struct request_edit){SLICE("b"), .output_cap = 50, .older_cap_name = true},
                  "{ 'model' : 'b', 'stream':true,'seed':123456789012345678901 ,'max_tokens':50,"
                  "'stream_options':{'include_usage':true}}\n");
    read_body(CHAT, "{'max_tokens':9,'stream':true,'stream_options':{ }}");
    assert_edited(cap, "{'max_tokens':9,'stream':true,'stream_options':{ 'include_usage':true}}");
    read_body(
        CHAT,
        "{'max_completion_tokens':null,'stream':true,'stream_options':{'include_usage':false}}");
    assert_edited(
        cap, "{'max_completion_tokens':50,'stream':true,'stream_options':{'include_usage':true}}");
    read_body(CHAT, "{'n_predict':9}");
    assert_edited(cap, "{'n_predict':9,'max_completion_tokens':9}");
    read_body(RESPONSES, "{}");
    assert_edited(cap, "{'max_output_tokens':50}");
    read_body("/v1/responses/compact", "{}");
    assert_edited(cap, "{}");
    read_body(GENERATE, "{'generationConfig':null}");
    assert_edited(cap, "{'generationConfig':{'maxOutputTokens':50}}");
    const char *path = GENERATE;
    read_body(path, "{'generation_config':{'topK':1}}");
    cap.model = SLICE("flash");
    cap.model_is_in_path = true;
    assert_edited(cap, "{'generation_config':{'topK':1,'maxOutputTokens':50}}");
    assert_slice_equal(endpoint_with_model(request.endpoint, slice_of(path), cap.model, &arena),
                       "/v1beta/models/flash:generateContent");
}

TEST(text_is_counted_as_openai_counts_it)
{
    assert_int_equal(
        tokens_of(CHAT, "{'model':'gpt-4o','messages':[{'role':'user','content':'hello'}]}"), 8);
    assert_int_equal(tokens_of(RESPONSES, "{'model':'gpt-4o','input':'hell\\u006f'}"), 8);
    assert_int_equal(
        tokens_of("/v1/embeddings", "{'model':'text-embedding-3-small','input':[[1,2],[3]]}"), 3);
    read_body(MESSAGES,
              "{'system':'é','messages':[{'role':'user','content':'\\ud83d\\ude00\\n'}]}");
    assert_int_equal(input_characters(&request), 3);
}

TEST(a_tool_that_the_provider_describes_is_counted)
{
    int64_t own = tokens_of(MESSAGES, "{'tools':[{'type':'custom','name':'edit'}]}");
    assert_in_range(
        tokens_of(MESSAGES, "{'tools':[{'type':'text_editor_20250728','name':'edit'}]}"), own + 700,
        own + 2100);
}

TEST(other_scripts_get_a_wider_margin)
{
    struct slice hindi = SLICE("भारत एक विशाल देश है और यहाँ अनेक भाषाएँ बोली जाती हैं");
    assert_true(family_text_tokens(family_of(SLICE("claude-haiku-4-5"), FAMILY_UNKNOWN), hindi) >
                (int64_t)tokenizer_count(ENCODING_CL100K, hindi));
}

static int64_t image_tokens(const char *model, struct slice file)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)file.data, file.length);
    g_autofree char *text = g_strdup_printf(
        "{'model':'%s','messages':[{'content':[{'image_url':{'url':'data:image/x;base64,%s'}}]}]}",
        model, base64);
    read_body(CHAT, text);
    return family_media_tokens(family_of(request.model, FAMILY_UNKNOWN), request.media[0]);
}

TEST(media_count_by_their_size_and_not_as_text)
{
    struct slice png = SLICE("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\0\0\0\x04\0");
    struct slice jpeg = SLICE("\xFF\xD8\xFF\xC4\0\x04..\xFF\xC2\0\x11\x08\x10\0\x08\0");
    assert_int_equal(image_tokens("gpt-4o", png), 765);
    assert_int_equal(image_tokens("gpt-4o", jpeg), 1105);
    assert_int_equal(image_tokens("gpt-4o", SLICE("not an image")), 1445);
    assert_int_equal(image_tokens("openai/gpt-4.1-mini", png), 1659);
    assert_int_equal(image_tokens("claude-sonnet-4-5", SLICE("GIF89a\xE8\x03\xEE\x02")), 1000);
    assert_int_equal(
        image_tokens("gemini-2.5-pro", SLICE("RIFF....WEBPVP8X........\xFF\0\0\xFF\0\0")), 258);

    g_autofree char *sound = g_strnfill(80000, 'A');
    g_autofree char *text =
        g_strdup_printf("{'messages':[{'content':[{'input_audio':{'data':'%s'}}]}]}", sound);
    assert_in_range(input_bound(read_body(CHAT, text), family_of(SLICE("eu"), FAMILY_O200K)), 300,
                    400);
}

TEST(truncation_keeps_system_text_the_last_turn_and_tool_exchanges)
{
#define SYSTEM "{'role':'system','content':'s'}"
#define USER "{'role':'user','content':'u'}"
#define CALL "{'role':'assistant','tool_calls':[{'id':'c'}]},{'role':'tool','tool_call_id':'c'}"
    const char *chat = "{'messages':[" USER "," SYSTEM "," CALL "," USER "," USER "," CALL "]}";
    assert_truncated(CHAT, chat, 1000, chat);
    assert_truncated(CHAT, chat, 0, "{'messages':[" SYSTEM "," USER "," CALL "]}");
    int64_t whole =
        input_count(&request, family_of(SLICE("gpt-4o"), FAMILY_UNKNOWN), KEEP_ALL_TURNS).tokens;
    assert_truncated(CHAT, chat, whole - 1, "{'messages':[" SYSTEM "," USER "," USER "," CALL "]}");
#define USE                                                                                    \
    "{'role':'assistant','content':[{'type':'tool_use'}]},{'role':'user','content':[{'type':'" \
    "tool_result'}]}"
    assert_truncated(MESSAGES, "{'messages':[" USER "," USE "," USER "," USE "]}", 0,
                     "{'messages':[" USER "," USE "]}");
#define ASK "{'parts':[{'text':'u'}]}"
#define FUNCTION                                                                                   \
    "{'role':'model','parts':[{'functionCall':{}}]},{'role':'user','parts':[{'functionResponse':{" \
    "}}]}"
    assert_truncated(GENERATE, "{'contents':[" ASK "," ASK "," FUNCTION "]}", 0,
                     "{'contents':[" ASK "," FUNCTION "]}");
#define OUTPUT "{'type':'function_call_output','call_id':'c'}"
#define SPLIT USER ",{'type':'function_call','call_id':'c'}," USER "," OUTPUT
    assert_truncated(RESPONSES, "{'input':[" OUTPUT "," USER "," SPLIT "]}", 0,
                     "{'input':[" OUTPUT "," SPLIT "]}");
}

static void append_random_value(GString *text, GRand *random, int depth)
{
    static const char *const keys[] = {"model",         "messages",         "input",
                                       "contents",      "stream",           "stream_options",
                                       "include_usage", "max_tokens",       "max_completion_tokens",
                                       "n_predict",     "generationConfig", "maxOutputTokens",
                                       "tools",         "system",           "role",
                                       "type",          "image_url",        "source",
                                       "data",          "inlineData",       "input_audio",
                                       "file_data",     "fallbacks",        "id",
                                       "parts"};
    static const char *const scalars[] = {
        "null", "true", "7", "-1", "'user'", "'tool_result'", "'data:,/9j/'", "'\\u00'", "''"};
    int kind = depth == 0 ? 0 : g_rand_int_range(random, depth > 3 ? 2 : 0, 4);
    if (kind > 1) {
        g_string_append(text, scalars[g_rand_int_range(random, 0, COUNT_OF(scalars))]);
        return;
    }
    g_string_append(text, kind ? "[" : "{");
    for (int left = g_rand_int_range(random, 0, 5); left > 0; left--) {
        if (kind == 0)
            g_string_append_printf(text,
                                   "'%s':", keys[g_rand_int_range(random, 0, COUNT_OF(keys))]);
        append_random_value(text, random, depth + 1);
        g_string_append(text, left > 1 ? "," : " ");
    }
    g_string_append(text, kind ? "]" : "}");
}

TEST(any_body_that_is_read_can_be_edited_and_read_again)
{
    const char *paths[] = {CHAT, RESPONSES, MESSAGES, GENERATE};
    const struct family *family = family_of(SLICE("claude"), FAMILY_UNKNOWN);
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 40000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        append_random_value(text, random, 0);
        if (try_read(paths[round % 4], text->str) != OK)
            continue;
        int64_t cap = request.output_cap == NO_OUTPUT_CAP ? 50 : request.output_cap;
        bool was_foreign = request.places.cap_is_foreign;
        struct input_count count = input_count(&request, family, 0);
        const char *body = edited((struct request_edit){
            SLICE("gemini-2.5-pro"), request.endpoint.model.length > 0, 50, round % 8 < 4, &count});
        buffer_free(&count.spans);
        /* A foreign cap is repeated on purpose, and Stint itself would call that naming it twice.
         */
        enum status status = try_read(paths[round % 4], body);
        if (was_foreign ? status != OK && !strstr(problem.message, "cap twice")
                        : status != OK || request.output_cap != cap || request.hides_usage ||
                              !slice_equal(request.model, SLICE("gemini-2.5-pro")))
            fail_msg("%s became %s", text->str, body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_metered_free_or_unknown),
        cmocka_unit_test(caps_and_copies_are_read_in_every_spelling),
        cmocka_unit_test(a_body_that_servers_could_read_differently_is_refused),
        cmocka_unit_test(input_outside_the_body_is_noticed),
        cmocka_unit_test(edits_change_nothing_else),
        cmocka_unit_test(text_is_counted_as_openai_counts_it),
        cmocka_unit_test(a_tool_that_the_provider_describes_is_counted),
        cmocka_unit_test(other_scripts_get_a_wider_margin),
        cmocka_unit_test(media_count_by_their_size_and_not_as_text),
        cmocka_unit_test(truncation_keeps_system_text_the_last_turn_and_tool_exchanges),
        cmocka_unit_test(any_body_that_is_read_can_be_edited_and_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
