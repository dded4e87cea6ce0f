#include "cli/client.h"

#include <curl/curl.h>

#include "cli/data_dir.h"
#include "policy/config.h"

enum { CONNECT_SECONDS = 10 };

static enum status client_find(struct client *client, const struct settings *settings,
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

/* A variable that is empty counts as unset. */
static const char *given_or(const char *given, const char *variable)
{
    const char *value = g_getenv(variable);
    return given ?: value && *value ? value : NULL;
}

enum status client_seek(struct client *client, const char *config, const char *url,
                        const char *token, struct problem *problem)
{
    url = given_or(url, "STINT_URL");
    token = given_or(token, "STINT_TOKEN");
    /* The config's token is never sent to an address that the config did not give. */
    if (url && !token)
        return problem_set(problem, ERROR_INVALID, "a URL needs --token or $STINT_TOKEN");
    if (url) {
        client->url = g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
        client->token = g_strdup(token);
        return OK;
    }
    if (config_read(config, UNSET_IS_PLACEHOLDER, &client->file, problem) != OK)
        return problem->status;
    struct settings settings = client->file->site->settings;
    settings.admin_token = token ? slice_of(token) : settings.admin_token;
    return client_find(client, &settings, problem);
}

void client_clear(struct client *client)
{
    g_clear_pointer(&client->url, g_free);
    g_clear_pointer(&client->pins, g_free);
    g_clear_pointer(&client->token, g_free);
    g_clear_pointer(&client->file, policy_free);
}

static size_t collect(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, (struct slice){data, size * count});
    return size * count;
}

static enum status read_answer(long code, struct slice body, json_t **out, struct problem *problem)
{
    g_autoptr(json_t) answer =
        code == 204 ? json_object() : json_loadb(body.data, body.length, 0, NULL);
    if (answer && code < 300) {
        *out = g_steal_pointer(&answer);
        return OK;
    }
    const char *detail = json_string_value(json_object_get(answer, "detail"));
    const char *field = json_string_value(json_object_get(answer, "field"));
    if (code == 401)
        return problem_set(problem, ERROR_INVALID_TOKEN,
                           "the running Stint refused the token; is its variable set here?");
    if (!detail)
        return problem_set(problem, ERROR_UPSTREAM, "the control port answered %ld", code);
    return problem_at(problem, ERROR_INVALID, field ? field : "", "%s", detail);
}

/* Returns the headers, to be freed after the call. */
static struct curl_slist *set_request(CURL *curl, const struct client_request *request)
{
    struct curl_slist *headers = request->header ? curl_slist_append(NULL, request->header) : NULL;
    if (request->body.length) {
        g_autofree char *type =
            g_strconcat("Content-Type: ", request->type ?: "application/json", NULL);
        headers = curl_slist_append(headers, type);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    return headers;
}

enum status client_send(const struct client *client, const struct client_request *request,
                        json_t **out, struct problem *problem)
{
    g_autofree char *url = g_strconcat(client->url, request->path, NULL);
    struct buffer body = {0};
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    struct curl_slist *headers = set_request(curl, request);
    /* A proxy from the environment must not see the token. */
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
    curl_slist_free_all(headers);
    enum status status = result == CURLE_OK ? read_answer(code, buffer_slice(&body), out, problem)
                                            : problem_set(problem, ERROR_UNAVAILABLE, "%s: %s",
                                                          client->url, curl_easy_strerror(result));
    buffer_free(&body);
    return status;
}
