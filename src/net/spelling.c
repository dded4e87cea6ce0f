#include "net/spelling.h"

static inline bool is_named(struct slice name, struct slice lower_case)
{
    return name.length == lower_case.length && header_name_starts_with(name, lower_case);
}

bool header_name_is_respelled(struct slice name)
{
    for (size_t index = 0; index < name.length; index++) {
        if (name.data[index] != '-' && !g_ascii_isalnum(name.data[index]))
            return true;
    }
    return false;
}

bool header_overrides_path(struct slice name)
{
    return is_named(name, SLICE("x-original-url")) || is_named(name, SLICE("x-rewrite-url"));
}

bool header_overrides_method(struct slice name)
{
    return is_named(name, SLICE("x-http-method-override")) ||
           is_named(name, SLICE("x-http-method")) || is_named(name, SLICE("x-method-override"));
}

struct slice headers_method_override(const struct headers *headers)
{
    struct slice method = {0};
    for (size_t index = 0; index < headers->count; index++) {
        const struct header *header = &headers->items[index];
        if (!header_overrides_method(header->name) || header->value.length == 0)
            continue;
        if (method.length && !slice_equal_folded(method, header->value))
            return SLICE(",");
        method = header->value;
    }
    return method;
}
