#include "llm/decompress.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <glib.h>
#include <zlib.h>
#include <zstd.h>

enum { STEP_SIZE = 16 * 1024, ZSTD_WINDOW_BITS = 24, ZLIB_OR_GZIP_HEADER = 32 };

struct decompressor {
    /* Moves the two cursors on. False if the input is damaged. */
    bool (*step)(struct decompressor *decompressor, ZSTD_inBuffer *input, ZSTD_outBuffer *output);
    bool complete;
    bool may_be_raw;
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
};

static bool step_zlib(struct decompressor *decompressor, ZSTD_inBuffer *input,
                      ZSTD_outBuffer *output)
{
    z_stream *zlib = &decompressor->zlib;
    zlib->next_in = (const Bytef *)input->src + input->pos;
    zlib->avail_in = (uInt)(input->size - input->pos);
    zlib->next_out = output->dst;
    zlib->avail_out = (uInt)output->size;
    /* Some clients send "deflate" without the zlib header that the standard asks for. */
    if (decompressor->may_be_raw && (zlib->next_in[0] & 0x0F) != Z_DEFLATED)
        inflateReset2(zlib, -MAX_WBITS);
    decompressor->may_be_raw = false;
    if (decompressor->complete)
        inflateReset(zlib); /* A gzip file may have several members. */
    int result = inflate(zlib, Z_NO_FLUSH);
    input->pos = input->size - zlib->avail_in;
    output->pos = output->size - zlib->avail_out;
    decompressor->complete = result == Z_STREAM_END;
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

static bool step_brotli(struct decompressor *decompressor, ZSTD_inBuffer *input,
                        ZSTD_outBuffer *output)
{
    const uint8_t *next_in = (const uint8_t *)input->src + input->pos;
    uint8_t *next_out = output->dst;
    size_t left_in = input->size - input->pos;
    size_t left_out = output->size;
    BrotliDecoderResult result = BrotliDecoderDecompressStream(
        decompressor->brotli, &left_in, &next_in, &left_out, &next_out, NULL);
    input->pos = input->size - left_in;
    output->pos = output->size - left_out;
    decompressor->complete = result == BROTLI_DECODER_RESULT_SUCCESS;
    return result != BROTLI_DECODER_RESULT_ERROR && !(decompressor->complete && left_in);
}

static bool step_zstd(struct decompressor *decompressor, ZSTD_inBuffer *input,
                      ZSTD_outBuffer *output)
{
    size_t result = ZSTD_decompressStream(decompressor->zstd, output, input);
    decompressor->complete = result == 0;
    return !ZSTD_isError(result);
}

struct decompressor *decompressor_new(struct slice encoding)
{
    struct decompressor *decompressor = g_new0(struct decompressor, 1);
    decompressor->may_be_raw = slice_equal_folded(encoding, SLICE("deflate"));
    if (decompressor->may_be_raw || slice_equal_folded(encoding, SLICE("gzip")) ||
        slice_equal_folded(encoding, SLICE("x-gzip"))) {
        decompressor->step = step_zlib;
        REQUIRE(inflateInit2(&decompressor->zlib, MAX_WBITS + ZLIB_OR_GZIP_HEADER) == Z_OK);
    } else if (slice_equal_folded(encoding, SLICE("br"))) {
        decompressor->step = step_brotli;
        decompressor->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL);
        REQUIRE(decompressor->brotli);
    } else if (slice_equal_folded(encoding, SLICE("zstd"))) {
        decompressor->step = step_zstd;
        decompressor->zstd = ZSTD_createDCtx();
        REQUIRE(decompressor->zstd);
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
    } else {
        g_clear_pointer(&decompressor, g_free);
    }
    return decompressor;
}

enum status decompressor_feed(struct decompressor *decompressor, struct slice input,
                              struct buffer *out, size_t most)
{
    ZSTD_inBuffer source = {input.data, input.length, 0};
    bool has_more = false;
    while (source.pos < source.size || has_more) {
        ZSTD_outBuffer target = {buffer_reserve(out, STEP_SIZE), STEP_SIZE, 0};
        if (!decompressor->step(decompressor, &source, &target))
            return ERROR_INVALID;
        if (out->length + target.pos > most)
            return ERROR_TOO_LARGE;
        out->length += target.pos;
        has_more = target.pos == target.size && !decompressor->complete;
    }
    return OK;
}

bool decompressor_is_complete(const struct decompressor *decompressor)
{
    return decompressor->complete;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    if (decompressor->step == step_zlib)
        inflateEnd(&decompressor->zlib);
    g_clear_pointer(&decompressor->brotli, BrotliDecoderDestroyInstance);
    ZSTD_freeDCtx(decompressor->zstd);
    g_free(decompressor);
}

enum status decompress_whole(struct slice encoding, struct slice body, struct buffer *out,
                             size_t most, struct problem *problem)
{
    struct decompressor *decompressor = decompressor_new(encoding);
    if (!decompressor)
        return problem_set(problem, ERROR_INVALID,
                           "Content-Encoding must be gzip, deflate, br or zstd");
    enum status status = decompressor_feed(decompressor, body, out, most);
    bool is_whole = status == OK && decompressor_is_complete(decompressor);
    decompressor_free(decompressor);
    if (status == ERROR_TOO_LARGE)
        return problem_set(problem, status, "the body can have at most %zu bytes once decompressed",
                           most);
    return is_whole ? OK
                    : problem_set(problem, ERROR_INVALID, "the body is not whole %.*s data",
                                  SLICE_PRINT(encoding));
}
