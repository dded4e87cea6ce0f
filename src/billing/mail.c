#include "billing/mail.h"

enum { SUBJECT_LETTERS = 120, WORD_BYTES = 39, LINE_BYTES = 57, PLAIN_MAX_BYTES = 900 };

/* Whether no reader of mail would take any of it for an encoding. */
static bool is_plain(const char *text)
{
    return g_str_is_ascii(text) && !strstr(text, "=?") && strlen(text) <= PLAIN_MAX_BYTES;
}

static void append_base64(struct buffer *out, const char *before, struct slice bytes,
                          const char *after)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes.data, bytes.length);
    buffer_format(out, "%s%s%s\r\n", before, encoded, after);
}

/* RFC 2047: each encoded word is at most 75 characters, and holds whole letters. */
static void append_subject(struct buffer *out, const char *text)
{
    const char *end = strstr(text, ". ") ?: text + strlen(text);
    g_autofree char *subject =
        g_utf8_substring(text, 0, MIN(g_utf8_pointer_to_offset(text, end), SUBJECT_LETTERS));
    buffer_append(out, SLICE("Subject:"));
    if (is_plain(subject)) {
        buffer_format(out, " %s\r\n", subject);
        return;
    }
    for (struct slice rest = slice_of(subject); rest.length;) {
        size_t length = MIN(rest.length, WORD_BYTES);
        while ((rest.data[length] & 0xc0) == 0x80)
            length--;
        append_base64(out, " =?UTF-8?B?", slice_take(rest, length), "?=");
        rest = slice_skip(rest, length);
    }
}

static void compose(struct buffer *out, const struct delivery *delivery, const char *from,
                    const char *to, const char *text)
{
    time_t seconds = delivery->created_ms / SECOND_MS;
    char date[sizeof "Mon, 01 Jan 2000 00:00:00 +0000"] = "";
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S +0000", gmtime_r(&seconds, &(struct tm){0}));
    buffer_format(out, "Date: %s\r\nFrom: %s\r\nTo: %s\r\nMessage-ID: <%s%s>\r\n", date, from, to,
                  delivery->message.id.data, strchr(from, '@'));
    append_subject(out, text);
    buffer_format(
        out,
        "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
        "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: %s\r\n\r\n",
        is_plain(text) ? "7bit" : "base64");
    if (is_plain(text)) {
        buffer_format(out, "%s\r\n", text);
        return;
    }
    for (struct slice rest = slice_of(text); rest.length; rest = slice_skip(rest, LINE_BYTES))
        append_base64(out, "", slice_take(rest, LINE_BYTES), "");
}

static size_t give_bytes(char *room, size_t size, size_t count, void *context)
{
    struct slice *rest = context;
    struct slice piece = slice_take(*rest, size * count);
    if (piece.length)
        memcpy(room, piece.data, piece.length);
    *rest = slice_skip(*rest, piece.length);
    return piece.length;
}

enum attempt_outcome mail_prepare(struct attempt *attempt, const struct smtp_settings *smtp,
                                  struct slice recipient, struct slice text)
{
    CURL *curl = attempt->curl;
    const char *to = arena_copy(attempt->arena, recipient).data;
    struct buffer mail = {.arena = attempt->arena};
    compose(&mail, attempt->delivery, smtp->from.data, to, arena_copy(attempt->arena, text).data);
    struct slice *rest = ARENA_NEW(attempt->arena, struct slice, 1);
    *rest = buffer_slice(&mail);
    attempt->list = curl_slist_append(NULL, to);
    curl_easy_setopt(curl, CURLOPT_URL, smtp->url.data);
    curl_easy_setopt(curl, CURLOPT_USE_SSL, (long)(smtp->tls ? CURLUSESSL_ALL : CURLUSESSL_NONE));
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, smtp->from.data);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, attempt->list);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_bytes);
    curl_easy_setopt(curl, CURLOPT_READDATA, rest);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    /* libcurl would reuse a STARTTLS connection even after a reload has changed whom to trust. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    if (smtp->ca_file.length)
        curl_easy_setopt(curl, CURLOPT_CAINFO, smtp->ca_file.data);
    if (smtp->username.length) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, smtp->username.data);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, smtp->password.data);
    }
    return ATTEMPT_SEND;
}

/* A refused login or STARTTLS is the operator's to mend, so the mail waits for that. */
enum attempt_outcome mail_judge(struct attempt *attempt)
{
    if (attempt->result == CURLE_OK)
        return ATTEMPT_DELIVERED;
    if (attempt->status < 400 || attempt->result == CURLE_LOGIN_DENIED ||
        attempt->result == CURLE_USE_SSL_FAILED)
        return attempt_judge_broken(attempt);
    bool is_final = attempt->status >= 500 && attempt->status != 530;
    return attempt_end(attempt, is_final ? ATTEMPT_FAILED : ATTEMPT_RETRY, "SMTP %ld",
                       attempt->status);
}
