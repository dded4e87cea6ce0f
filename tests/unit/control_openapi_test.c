#include "control/api.h"
#include "support/unit.h"

static json_t *operation_of(json_t *document, const struct api_row *row)
{
    g_autoptr(GRegex) names = g_regex_new("\\{.*?\\}", 0, 0, NULL);
    g_autofree char *method = g_ascii_strdown(row->method, -1);
    json_t *paths = json_object_get(document, "paths");
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at)) {
        g_autofree char *bare =
            g_regex_replace_literal(names, json_object_iter_key(at), -1, 0, "{}", 0, NULL);
        json_t *operation = json_object_get(json_object_iter_value(at), method);
        if (operation && strcmp(bare, row->path) == 0)
            return operation;
    }
    fail_msg("%s %s is not in src/control/openapi/", row->method, row->path);
    return NULL;
}

static void check_parameters(const struct api_row *row, json_t *operation, json_t *shared)
{
    const char *const *known = row->parameters ?: (const char *const[]){NULL};
    json_t *parameters = json_object_get(operation, "parameters");
    size_t count = 0;
    for (size_t index = 0; index < json_array_size(parameters); index++) {
        json_t *parameter = json_array_get(parameters, index);
        const char *reference = json_string_value(json_object_get(parameter, "$ref"));
        if (reference)
            parameter = json_object_get(shared, strrchr(reference, '/') + 1);
        const char *name = json_string_value(json_object_get(parameter, "name"));
        if (!slice_equal(json_slice(json_object_get(parameter, "in")), SLICE("query")))
            continue;
        if (!g_strv_contains(known, name))
            fail_msg("%s %s does not take %s", row->method, row->path, name);
        count++;
    }
    if (count != g_strv_length((char **)known))
        fail_msg("%s %s takes parameters that are not documented", row->method, row->path);
}

TEST(every_row_is_documented_with_its_permission_and_parameters)
{
    static const char *const permissions[] = {"system", "write", "read", "decide", "any"};
    g_autoptr(json_t) document =
        json_loadb(openapi_document.data, openapi_document.length, 0, NULL);
    for (const struct api_row *row = api_rows; row < api_rows + api_row_count; row++) {
        if (row->open && !g_str_has_prefix(row->path, "/v1/"))
            continue;
        json_t *operation = operation_of(document, row);
        assert_string_equal(json_string_value(json_object_get(operation, "x-permission")),
                            row->open || row->self_signed ? "open" : permissions[row->permission]);
        check_parameters(row, operation,
                         json_object_get(json_object_get(document, "components"), "parameters"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_documented_with_its_permission_and_parameters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
