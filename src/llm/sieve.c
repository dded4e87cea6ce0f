#include "llm/sieve.h"

#include <glib.h>

#include "base/json_scan.h"

enum { KEPT_STRING_LENGTH = 240, USUAL_KEPT_BYTES = 900 };

enum role {
    KEEP = 1,   /* Its value is kept, as far as the keys inside it are. */
    WHOLE = 2,  /* All that is inside it is kept. */
    SIGNAL = 4, /* Unless it is null, the event must be read. */
    TYPE = 8,
    TEXT = 16,
    DELTA = 32,
};

/* By length, so that a key meets only the few names of its own size. */
static const struct known_key {
    const char *name;
    unsigned roles;
} known_keys[SIEVE_KEY_SIZE][5] = {
    [4] = {{"type", KEEP | TYPE}, {"text", TEXT}},
    [5] = {{"delta", DELTA},
           {"usage", KEEP | WHOLE | SIGNAL},
           {"model", KEEP},
           {"error", KEEP | SIGNAL}},
    [6] = {{"status", KEEP}, {"output", KEEP}, {"x_groq", KEEP}},
    [7] = {{"content", TEXT}, {"choices", KEEP}, {"message", KEEP}, {"refusal", TEXT}},
    [8] = {{"response", KEEP | SIGNAL}, {"thinking", TEXT}},
    [9] = {{"arguments", TEXT}, {"reasoning", TEXT}},
    [10] = {{"candidates", KEEP}, {"tool_usage", KEEP | WHOLE}},
    [11] = {{"blockReason", KEEP | SIGNAL}},
    [12] = {{"service_tier", KEEP},
            {"partial_json", TEXT},
            {"modelVersion", KEEP},
            {"finishReason", KEEP | SIGNAL}},
    [13] = {{"finish_reason", KEEP | SIGNAL}, {"usageMetadata", KEEP | WHOLE | SIGNAL}},
    [14] = {{"promptFeedback", KEEP}},
    [16] = {{"webSearchQueries", KEEP | SIGNAL}},
    [17] = {{"reasoning_content", TEXT}, {"groundingMetadata", KEEP}},
};

static unsigned roles_of(const char *key, size_t length)
{
    if (length >= SIEVE_KEY_SIZE)
        return 0;
    for (const struct known_key *known = known_keys[length]; known->name; known++) {
        if (known->name[0] == key[0] && memcmp(known->name, key, length) == 0)
            return known->roles;
    }
    return 0;
}

static void tally_add(struct text_tally *tally, unsigned roles, size_t length)
{
    if (roles & TEXT)
        tally->text += (int64_t)length;
    if (roles & DELTA)
        tally->delta += (int64_t)length;
}

/* Whether the byte at `place` is escaped. `carried` says so of the byte at `start`. */
static bool is_escaped(const char *start, const char *place, bool carried)
{
    bool escaped = false;
    for (; place > start && place[-1] == '\\'; place--)
        escaped = !escaped;
    return place == start ? escaped != carried : escaped;
}

/* The quote that closes a string, or `end`. */
static const char *find_quote(const char *start, const char *end, bool carried)
{
    for (const char *place = start;; place++) {
        place = memchr(place, '"', (size_t)(end - place));
        if (!place)
            return end;
        if (!is_escaped(start, place, carried))
            return place;
    }
}

static void keep(struct sieve *sieve, char byte)
{
    if (!sieve->skip_depth && sieve->kept.length < SIEVE_MAX_KEPT)
        buffer_append_byte(&sieve->kept, byte);
}

/* No cut can then fall inside a character or leave a quote escaped. */
static void keep_string(struct sieve *sieve, struct slice text)
{
    if (sieve->string_length >= KEPT_STRING_LENGTH || sieve->kept.length >= SIEVE_MAX_KEPT)
        return;
    text = slice_take(text, KEPT_STRING_LENGTH - sieve->string_length);
    char *out = buffer_reserve(&sieve->kept, text.length);
    for (size_t index = 0; index < text.length; index++)
        out[index] = (signed char)text.data[index] < ' ' ? '?' : text.data[index];
    sieve->kept.length += text.length;
}

static void close_string(struct sieve *sieve)
{
    sieve->in_string = false;
    tally_add(&sieve->tally, sieve->pending_roles, sieve->string_length);
    sieve->pending_roles = 0;
    if (!sieve->skip_depth && sieve->string_length > KEPT_STRING_LENGTH) {
        while (sieve->kept.data[sieve->kept.length - 1] == '\\')
            sieve->kept.length--;
    }
    keep(sieve, '"');
}

static const char *read_string(struct sieve *sieve, const char *place, const char *end)
{
    const char *quote = find_quote(place, end, sieve->after_backslash);
    size_t length = (size_t)(quote - place);
    if (sieve->string_length + length < SIEVE_KEY_SIZE)
        memcpy(sieve->key + sieve->string_length, place, length);
    if (!sieve->skip_depth)
        keep_string(sieve, (struct slice){place, length});
    sieve->string_length += length;
    sieve->after_backslash = quote == end && is_escaped(place, end, sieve->after_backslash);
    if (quote == end)
        return end;
    close_string(sieve);
    return quote + 1;
}

static void begin_member(struct sieve *sieve)
{
    sieve->pending_roles = roles_of(sieve->key, sieve->string_length);
    keep(sieve, ':');
    if (sieve->skip_depth || sieve->whole_depth)
        return;
    if (sieve->pending_roles & WHOLE) {
        sieve->whole_depth = sieve->depth;
    } else if (!(sieve->pending_roles & KEEP)) {
        keep(sieve, '0');
        sieve->skip_depth = sieve->depth;
    }
}

static void end_member(struct sieve *sieve)
{
    if (sieve->skip_depth == sieve->depth)
        sieve->skip_depth = 0;
    if (sieve->whole_depth == sieve->depth)
        sieve->whole_depth = 0;
    sieve->pending_roles = 0;
}

static void read_byte(struct sieve *sieve, char byte)
{
    switch (byte) {
    case ' ':
    case '\t':
    case '\r':
    case '\n':
        return;
    case ':':
        begin_member(sieve);
        return;
    case '"':
        sieve->in_string = true;
        sieve->string_length = 0;
        break;
    case '{':
    case '[':
        sieve->depth++;
        sieve->pending_roles = 0;
        break;
    case '}':
    case ']':
        end_member(sieve);
        sieve->complete = --sieve->depth <= 0;
        break;
    case ',':
        end_member(sieve);
        break;
    default:
        break;
    }
    keep(sieve, byte);
}

size_t sieve_feed(struct sieve *sieve, struct slice bytes)
{
    if (bytes.length == 0)
        return 0;
    if (sieve->kept.length == 0)
        buffer_reserve(&sieve->kept, MIN(bytes.length, USUAL_KEPT_BYTES) + JSON_SCAN_PADDING);
    const char *place = bytes.data;
    const char *end = place + bytes.length;
    while (place < end && !sieve->complete) {
        if (sieve->in_string)
            place = read_string(sieve, place, end);
        else
            read_byte(sieve, *place++);
    }
    return (size_t)(place - bytes.data);
}

void sieve_reset(struct sieve *sieve)
{
    *sieve = (struct sieve){.kept = sieve->kept};
    sieve->kept.length = 0;
}

static const char *skip_spaces(const char *place, const char *end)
{
    while (place < end && g_ascii_isspace(*place))
        place++;
    return place;
}

static bool ends_with_delta(const char *start, const char *end)
{
    return end - start >= 5 && memcmp(end - 5, "delta", 5) == 0;
}

bool sieve_glance(struct slice event, struct text_tally *tally)
{
    const char *place = skip_spaces(event.data, event.data + event.length);
    const char *end = event.data + event.length;
    if (place == end || *place != '{')
        return true;
    unsigned roles = 0;
    while (place < end) {
        if (*place++ != '"') {
            roles = 0;
            continue;
        }
        const char *start = place;
        const char *quote = find_quote(start, end, false);
        if (quote == end || ((roles & TYPE) && !ends_with_delta(start, quote)))
            return true;
        tally_add(tally, roles, (size_t)(quote - start));
        roles = 0;
        place = skip_spaces(quote + 1, end);
        if (place == end || *place != ':')
            continue;
        roles = roles_of(start, (size_t)(quote - start));
        place = skip_spaces(place + 1, end);
        if ((roles & SIGNAL) && (place == end || *place != 'n'))
            return true;
    }
    return false;
}
