#include "llm/family.h"

#include <glib.h>

#include "base/require.h"

/* A file's true size is unknown until the provider has read it; this stands for one page. */
enum { FILE_TOKENS = 1500 };

static int64_t divide_up(int64_t amount, int64_t divisor)
{
    return (amount + divisor - 1) / divisor;
}

static int64_t squares(struct media image, int64_t side)
{
    return divide_up(image.width, side) * divide_up(image.height, side);
}

static struct media shrink(struct media image, int64_t side, int64_t most)
{
    if (side > most) {
        image.width = divide_up(image.width * most, side);
        image.height = divide_up(image.height * most, side);
    }
    return image;
}

/* Figures: the tokens for the image, and for each tile. */
static int64_t by_tiles(const struct family *family, struct media image)
{
    enum { MOST_TILES = 8 };
    image = shrink(image, MAX(image.width, image.height), 2048);
    image = shrink(image, MIN(image.width, image.height), 768);
    int64_t tiles = image.low_detail ? 0 : image.width ? squares(image, 512) : MOST_TILES;
    return family->image_figures[0] + tiles * family->image_figures[1];
}

/* Figures: the most patches, and the tokens for a hundred of them. */
static int64_t by_patches(const struct family *family, struct media image)
{
    int64_t most = family->image_figures[0];
    int64_t patches = image.width ? MIN(squares(image, 32), most) : most;
    return divide_up(patches * family->image_figures[1], 100);
}

/* Figures: the fewest and the most tokens. */
static int64_t by_area(const struct family *family, struct media image)
{
    int64_t tokens = image.width ? divide_up(image.width * image.height, 750) : INT64_MAX;
    return CLAMP(tokens, family->image_figures[0], family->image_figures[1]);
}

/* Figures: the tokens for a crop, and the most crops. A large image is also seen whole. */
static int64_t by_crops(const struct family *family, struct media image)
{
    int64_t side = CLAMP(MIN(image.width, image.height) * 2 / 3, 256, 768);
    int64_t crops = MAX(image.width, image.height) <= 384 ? 1 : squares(image, side) + 1;
    int64_t most = family->image_figures[1];
    return family->image_figures[0] * (image.width ? MIN(crops, most) : most);
}

/* Anthropic explains thinking and tools to the model; open models' templates add a system prompt.
 */
static const struct overhead openai = {.turn = 3, .call = 3, .tools = 16};
static const struct overhead claude = {.turn = 5, .call = 40, .tools = 700};
static const struct overhead gemini = {.turn = 3, .call = 4, .tools = 40};
static const struct overhead template = {.turn = 5, .call = 40, .tools = 300};
static const struct overhead harmony = {.turn = 5, .call = 72, .tools = 100};

#define OPENAI(mark, encoding, rule, ...)                               \
    {                                                                   \
        SLICE_INIT(mark), encoding, 0, rule, {__VA_ARGS__}, 10, &openai \
    }
#define OTHER(mark, margin, overhead, rule, ...)                                       \
    {                                                                                  \
        SLICE_INIT(mark), ENCODING_O200K, margin, rule, {__VA_ARGS__}, 32, &(overhead) \
    }

/* The first match wins. Claude's tokens became about a third smaller with Opus 4.7. */
static const struct family families[] = {
    OPENAI("gpt-4o-mini", ENCODING_O200K, by_tiles, 2833, 5667),
    OPENAI("gpt-4o", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("gpt-4.1-mini", ENCODING_O200K, by_patches, 1536, 162),
    OPENAI("gpt-4.1-nano", ENCODING_O200K, by_patches, 1536, 246),
    OPENAI("gpt-4.", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("gpt-4", ENCODING_CL100K, by_tiles, 85, 170),
    OPENAI("gpt-3", ENCODING_CL100K, by_tiles, 85, 170),
    OPENAI("text-embedding-3", ENCODING_CL100K, by_tiles, 85, 170),
    OPENAI("text-embedding-ada", ENCODING_CL100K, by_tiles, 85, 170),
    OPENAI("gpt-5", ENCODING_O200K, by_area, 765, 12000),
    OPENAI("gpt-audio", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("chatgpt-", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("codex-", ENCODING_O200K, by_area, 765, 12000),
    OPENAI("o1", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("o3", ENCODING_O200K, by_tiles, 85, 170),
    OPENAI("o4", ENCODING_O200K, by_patches, 1536, 246),
    OTHER("gpt-oss", 1, harmony, by_area, 1600, 16384),
    OTHER("claude-3", 25, claude, by_area, 1, 1640),
    OTHER("claude-sonnet-4", 25, claude, by_area, 1, 1640),
    OTHER("claude-haiku-4", 25, claude, by_area, 1, 1640),
    OTHER("claude-opus-4-2025", 25, claude, by_area, 1, 1640),
    OTHER("claude-opus-4-1", 25, claude, by_area, 1, 1640),
    OTHER("claude-opus-4-5", 25, claude, by_area, 1, 1640),
    OTHER("claude-opus-4-6", 25, claude, by_area, 1, 1640),
    OTHER("claude", 70, claude, by_area, 1, 4800),
    OTHER("gemini-2", 20, gemini, by_crops, 258, 17),
    OTHER("gemini", 20, gemini, by_area, 2240, 2240),
};
static const struct family unknown_family = OTHER("", 35, template, by_area, 1600, 16384);

static const struct family *family_named(struct slice model)
{
    /* Past a vendor's prefix, or a fine-tune's, the name itself starts. */
    for (size_t start = 0; start < model.length; start++) {
        if (start > 0 && !strchr("/:.", model.data[start - 1]))
            continue;
        for (size_t index = 0; index < COUNT_OF(families); index++) {
            if (families[index].mark.data[0] == model.data[start] &&
                slice_starts_with(slice_skip(model, start), families[index].mark))
                return &families[index];
        }
    }
    return &unknown_family;
}

const struct family *family_of(struct slice model, enum tokenizer_family tokenizer)
{
    static const char *const examples[FAMILY_COUNT] = {[FAMILY_O200K] = "gpt-5",
                                                       [FAMILY_CL100K] = "gpt-4",
                                                       [FAMILY_CLAUDE] = "claude",
                                                       [FAMILY_GEMINI] = "gemini"};
    const struct family *family = family_named(model);
    return family == &unknown_family ? family_named(slice_of(examples[tokenizer])) : family;
}

int64_t family_text_tokens(const struct family *family, struct slice text)
{
    int64_t tokens = (int64_t)tokenizer_count(family->encoding, text);
    if (family_is_openai(family))
        return tokens;
    /* Many tokenizers spend a token on each digit, where OpenAI's spend one on three. */
    int64_t digits = 0;
    size_t foreign_bytes = 0;
    for (size_t index = 0; index < text.length; index++) {
        digits += text.data[index] >= '0' && text.data[index] <= '9';
        foreign_bytes += (signed char)text.data[index] < 0;
    }
    /* Few vocabularies know other scripts as well as o200k, which needs a third of cl100k's tokens
     * for Hindi. */
    if (foreign_bytes > text.length / 16 &&
        (family->overhead == &claude || family == &unknown_family)) {
        int64_t older = (int64_t)tokenizer_count(ENCODING_CL100K, text);
        tokens = MAX(tokens, older);
    }
    tokens = divide_up(tokens * (100 + family->margin_percent), 100) + digits * 2 / 3;
    return MIN(tokens, (int64_t)text.length);
}

int64_t family_media_tokens(const struct family *family, struct media media)
{
    if (media.kind == MEDIA_IMAGE)
        return family->image_tokens(family, media);
    return media.kind == MEDIA_AUDIO ? media.seconds * family->audio_tokens_per_second
                                     : FILE_TOKENS;
}
