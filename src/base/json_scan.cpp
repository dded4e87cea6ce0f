#include "base/json_scan.h"

#include <simdjson.h>

#include <vector>

static_assert(JSON_SCAN_PADDING >= simdjson::SIMDJSON_PADDING,
              "simdjson reads further than promised");

namespace
{
namespace ondemand = simdjson::ondemand;

/* A thread keeps the memory of ordinary texts, and gives back that of larger ones. */
constexpr size_t kept_text_size = size_t{2} << 20;
constexpr size_t kept_node_count = size_t{1} << 16;

constexpr const char *malformed = "a value, comma, colon or bracket is missing or out of place";

bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

class scanner
{
  public:
    const json_node *scan(const char *text, size_t length, size_t spare, const char **fault)
    {
        if (nodes.capacity() > kept_node_count)
            nodes = std::vector<json_node>();
        nodes.clear();
        original = parsed = text;
        end = text + length;
        if (spare < JSON_SCAN_PADDING) {
            copy.reserve(length + JSON_SCAN_PADDING);
            copy.assign(text, end);
            copy.resize(length + JSON_SCAN_PADDING);
            parsed = copy.data();
        }
        *fault = add_root(length);
        if (length > kept_text_size) {
            parser = ondemand::parser();
            copy = std::vector<char>();
        }
        return *fault ? nullptr : nodes.data();
    }

  private:
    ondemand::parser parser;
    std::vector<json_node> nodes;
    std::vector<char> copy;
    const char *parsed = nullptr; /* The original, or its padded copy. */
    const char *original = nullptr;
    const char *end = nullptr;

    const char *in_original(const char *place) const
    {
        return original + (place - parsed);
    }

    const char *skip_spaces(const char *place) const
    {
        while (place < end && is_space(*place))
            place++;
        return place;
    }

    const char *add_root(size_t length)
    {
        const char *first = skip_spaces(original);
        if (first == end || (*first != '{' && *first != '['))
            return first == end ? "it is empty" : "it does not start with a brace or bracket";
        /* On-Demand may run off the end of a text whose root is left open. */
        const char *last = end - 1;
        while (is_space(*last))
            last--;
        if (*last != (*first == '{' ? '}' : ']'))
            return "it does not end with the bracket that closes it";

        ondemand::document document;
        ondemand::value root;
        auto error = parser.iterate(parsed, length, length + JSON_SCAN_PADDING).get(document);
        if (error == simdjson::UTF8_ERROR)
            return "it is not UTF-8";
        if (error == simdjson::UNESCAPED_CHARS)
            return "a string holds a raw line break or other control character";
        if (error || document.get_value().get(root))
            return malformed;
        if (const char *fault = add(root, nullptr, 0))
            return fault;
        return nodes[0].text + nodes[0].length == last + 1 ? nullptr : "text follows its end";
    }

    const char *add(ondemand::value value, const char *key, int depth)
    {
        if (depth == JSON_SCAN_MAX_DEPTH)
            return "it is nested more than 256 deep";
        if (nodes.size() == JSON_SCAN_MAX_NODES)
            return "it holds more than 1,048,576 values";
        std::string_view token = value.raw_json_token();
        json_node node = {key, in_original(token.data()), 0, 0, 1, NODE_NULL};
        if (node.text >= end)
            return malformed;
        if (key) {
            const char *quote = node.text - 1;
            while (*quote != '"')
                quote--;
            node.key_length = static_cast<uint32_t>(quote - key);
        }
        if (*node.text == '{' || *node.text == '[')
            return add_container(value, node, depth);
        while (!token.empty() && is_space(token.back()))
            token.remove_suffix(1);
        node.length = static_cast<uint32_t>(token.size());
        if (!classify(token, &node.kind))
            return malformed;
        nodes.push_back(node);
        return nullptr;
    }

    static bool classify(std::string_view token, node_kind *kind)
    {
        char first = token.empty() ? ' ' : token[0];
        if (first == '"')
            *kind = NODE_STRING;
        else if (first == '-' || (first >= '0' && first <= '9'))
            *kind = NODE_NUMBER;
        else if (token == "true")
            *kind = NODE_TRUE;
        else if (token == "false")
            *kind = NODE_FALSE;
        else
            return token == "null";
        return true;
    }

    const char *add_container(ondemand::value value, json_node node, int depth)
    {
        size_t index = nodes.size();
        node.kind = *node.text == '{' ? NODE_OBJECT : NODE_ARRAY;
        nodes.push_back(node);
        const char *reached = node.text + 1;
        const char *fault = node.kind == NODE_OBJECT ? add_members(value, depth + 1, &reached)
                                                     : add_elements(value, depth + 1, &reached);
        if (fault)
            return fault;
        reached = skip_spaces(reached);
        if (reached == end || *reached != (node.kind == NODE_OBJECT ? '}' : ']'))
            return malformed;
        nodes[index].length = static_cast<uint32_t>(reached + 1 - node.text);
        nodes[index].size = static_cast<uint32_t>(nodes.size() - index);
        return nullptr;
    }

    const char *add_child(ondemand::value value, const char *key, int depth, const char **reached)
    {
        size_t index = nodes.size();
        if (const char *fault = add(value, key, depth))
            return fault;
        *reached = nodes[index].text + nodes[index].length;
        /* On-Demand skips a string that a colon follows as if it were a key. */
        const char *next = skip_spaces(*reached);
        return next == end || *next == ':' ? malformed : nullptr;
    }

    const char *add_members(ondemand::value value, int depth, const char **reached)
    {
        ondemand::object object;
        if (value.get_object().get(object))
            return malformed;
        for (auto result : object) {
            ondemand::field field;
            if (std::move(result).get(field))
                return malformed;
            const char *key = in_original(field.key().raw());
            if (const char *fault = add_child(field.value(), key, depth, reached))
                return fault;
        }
        return nullptr;
    }

    const char *add_elements(ondemand::value value, int depth, const char **reached)
    {
        ondemand::array array;
        if (value.get_array().get(array))
            return malformed;
        for (auto element : array) {
            if (element.error())
                return malformed;
            if (const char *fault = add_child(element.value_unsafe(), nullptr, depth, reached))
                return fault;
        }
        return nullptr;
    }
};
} // namespace

const json_node *json_scan(const char *text, size_t length, size_t spare, const char **fault)
{
    thread_local scanner instance;
    return instance.scan(text, length, spare, fault);
}
