#include "outbox/attempt.h"

#include <stdarg.h>

#include "outbox/guard.h"

enum { CONNECT_TIMEOUT_MS = 10000, TRANSFER_TIMEOUT_MS = 30000, REASON_MAX_BYTES = 500 };

enum attempt_outcome attempt_end(struct attempt *attempt, enum attempt_outcome outcome,
                                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, REASON_MAX_BYTES));
    attempt->delivery->reason = arena_copy(attempt->arena, slice_of(valid));
    return outcome;
}

void attempt_header(struct attempt *attempt, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    attempt->list = curl_slist_append(attempt->list, line);
    curl_easy_setopt(attempt->curl, CURLOPT_HTTPHEADER, attempt->list);
}

enum attempt_outcome attempt_get(struct attempt *attempt, const char *url)
{
    curl_easy_setopt(attempt->curl, CURLOPT_URL, url);
    curl_easy_setopt(attempt->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    return ATTEMPT_SEND;
}

enum attempt_outcome attempt_post(struct attempt *attempt, const char *url, const char *type,
                                  struct slice body)
{
    attempt_header(attempt, "Content-Type: %s", type);
    attempt_header(attempt, "Expect:");
    curl_easy_setopt(attempt->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
    curl_easy_setopt(attempt->curl, CURLOPT_POSTFIELDS, body.length ? body.data : "");
    return attempt_get(attempt, url);
}

struct slice attempt_answer_header(const struct attempt *attempt, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(attempt->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? arena_copy(attempt->arena, slice_of(header->value))
               : (struct slice){0};
}

enum attempt_outcome attempt_judge_broken(struct attempt *attempt)
{
    if (attempt->refused_address && attempt->result == CURLE_COULDNT_CONNECT)
        return attempt_end(attempt, ATTEMPT_FAILED, "the destination is an internal address");
    attempt->congested = true;
    /* libcurl's longer message can quote the URL, which may itself be the secret. */
    return attempt_end(attempt, ATTEMPT_RETRY, "%s", curl_easy_strerror(attempt->result));
}

enum attempt_outcome attempt_judge_http(struct attempt *attempt)
{
    long status = attempt->status;
    if (attempt->result != CURLE_OK)
        return attempt_judge_broken(attempt);
    if (status / 100 == 2)
        return ATTEMPT_DELIVERED;
    curl_off_t seconds = 0;
    curl_easy_getinfo(attempt->curl, CURLINFO_RETRY_AFTER, &seconds);
    attempt->wait_ms = CLAMP(seconds, 0, DAY_MS / SECOND_MS) * SECOND_MS;
    attempt->congested = status == 429 || (status >= 502 && status <= 504);
    return attempt_end(attempt, status == 410 ? ATTEMPT_FAILED : ATTEMPT_RETRY, "HTTP %ld%s",
                       status, status / 100 == 3 ? ": redirects are not followed" : "");
}

static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    struct slice piece = {data, size * count};
    buffer_append(answer, slice_take(piece, ANSWER_MAX_BYTES - answer->length));
    return piece.length;
}

void attempt_begin(struct attempt *attempt)
{
    CURL *curl = attempt->curl = curl_easy_init();
    REQUIRE(curl);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Or else giving up on a name would wait for the resolver, and hold up every other transfer. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TRANSFER_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,smtp,smtps");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "Stint/" STINT_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &attempt->answer);
}

static curl_socket_t open_public_socket(void *context, G_GNUC_UNUSED curlsocktype purpose,
                                        struct curl_sockaddr *peer)
{
    struct attempt *attempt = context;
    if (!guard_is_internal(address_from_socket(&peer->addr)))
        return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
    attempt->refused_address = true;
    return CURL_SOCKET_BAD;
}

void attempt_guard(struct attempt *attempt)
{
    if (!attempt->public_only)
        return;
    curl_easy_setopt(attempt->curl, CURLOPT_OPENSOCKETFUNCTION, open_public_socket);
    curl_easy_setopt(attempt->curl, CURLOPT_OPENSOCKETDATA, attempt);
    /* A proxy, or a connection that another message opened, would go round the check. */
    curl_easy_setopt(attempt->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(attempt->curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(attempt->curl, CURLOPT_FORBID_REUSE, 1L);
}

void attempt_release(struct attempt *attempt)
{
    curl_easy_cleanup(attempt->curl);
    curl_slist_free_all(attempt->list);
    buffer_free(&attempt->answer);
    delivery_free(attempt->delivery);
}
