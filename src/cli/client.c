#include "cli/client.h"

#include <curl/curl.h>

#include "cli/data_dir.h"

enum { CONNECT_SECONDS = 10 };

enum status client_find(struct client *client, const struct settings *settings,
                        struct problem *problem)
{
    g_autofree char *address = data_dir_control_address(settings->data_dir.data, &client->pins);
    if (!address)
        return OK;
    client->url = g_strconcat(client->pins ? "https://" : "http://", address, NULL);
    if (settings->admin_token.length == 0)
        return data_dir_token(settings->data_dir.data, false, &client->token, problem);
    client->token = slice_duplicate(settings->admin_token);
    return OK;
}

void client_clear(struct client *client)
{
    g_clear_pointer(&client->url, g_free);
    g_clear_pointer(&client->pins, g_free);
    g_clear_pointer(&client->token, g_free);
}

static size_t collect(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, (struct slice){data, size * count});
    return size * count;
}

static enum status read_answer(long code, struct slice body, json_t **out, struct problem *problem)
{
    g_autoptr(json_t) answer = json_loadb(body.data, body.length, 0, NULL);
    if (answer && code < 300) {
        *out = g_steal_pointer(&answer);
        return OK;
    }
    const char *detail = json_string_value(json_object_get(answer, "detail"));
    const char *field = json_string_value(json_object_get(answer, "field"));
    if (code == 401)
        return problem_set(problem, ERROR_INVALID_TOKEN,
                           "the running Stint refused the admin token; is its variable set here?");
    if (!detail)
        return problem_set(problem, ERROR_UPSTREAM, "the control port answered %ld", code);
    return problem_at(problem, ERROR_INVALID, field ? field : "", "%s", detail);
}

enum status client_get(const struct client *client, const char *path, json_t **out,
                       struct problem *problem)
{
    g_autofree char *url = g_strconcat(client->url, path, NULL);
    struct buffer body = {0};
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    /* The server is on this machine, and a proxy from the environment must not see the token. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->pins) {
        /* The server's own word for its keys stands in for a name and an authority. */
        curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, client->pins);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, client->token);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    CURLcode result = curl_easy_perform(curl);
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_cleanup(curl);
    enum status status = result == CURLE_OK ? read_answer(code, buffer_slice(&body), out, problem)
                                            : problem_set(problem, ERROR_UNAVAILABLE, "%s: %s",
                                                          client->url, curl_easy_strerror(result));
    buffer_free(&body);
    return status;
}

void client_add_parameter(struct buffer *query, const char *name, const char *value)
{
    if (!value)
        return;
    g_autofree char *escaped = g_uri_escape_string(value, NULL, FALSE);
    buffer_format(query, "%c%s=%s", query->length ? '&' : '?', name, escaped);
}
