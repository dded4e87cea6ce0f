/* The bounds on what waits for another server, or comes from one. The test plays it on loopback. */
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include "auth/jwks.h"
#include "cluster/redis_connection.h"
#include "meter/clerk_private.h"
#include "net/bind.h"
#include "outbox/attempt.h"
#include "support/ledger_story.h"

/* Connections to it succeed, and hear nothing until the test accepts them. */
struct server {
    int socket;
    struct sockaddr_in address;
    uint16_t port;
    char url[32];
};

static struct server server_open(void)
{
    struct server server = {0};
    assert_int_equal(bind_listening("127.0.0.1:0", &server.socket, &story.problem), OK);
    getsockname(server.socket, (struct sockaddr *)&server.address,
                &(socklen_t){sizeof server.address});
    server.port = ntohs(server.address.sin_port);
    g_snprintf(server.url, sizeof server.url, "http://127.0.0.1:%d/", server.port);
    return server;
}

static bool becomes_ready(int descriptor, short event, int wait_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){descriptor, event, 0}, 1, wait_ms)) == 1;
}

static int server_accept(const struct server *server)
{
    REQUIRE(becomes_ready(server->socket, POLLIN, MINUTE_MS));
    return accept(server->socket, NULL, NULL);
}

/* Hears the start of a request, sends the answer, and waits for the caller to hang up. */
static void serve(const struct server *server, const char *head, size_t letters, const char *tail)
{
    g_autofree char *middle = g_strnfill(letters, 'x');
    g_autofree char *answer = g_strconcat(head, middle, tail, NULL);
    int caller = server_accept(server);
    char heard[1024];
    REQUIRE(TEMP_FAILURE_RETRY(read(caller, heard, sizeof heard)) > 0);
    ssize_t sent = 0;
    for (struct slice rest = slice_of(answer); rest.length && sent >= 0;
         rest = slice_skip(rest, (size_t)sent))
        sent = TEMP_FAILURE_RETRY(send(caller, rest.data, rest.length, MSG_NOSIGNAL));
    while (TEMP_FAILURE_RETRY(read(caller, heard, sizeof heard)) > 0) {
    }
    close(caller);
}

static int dial(const struct server *server)
{
    int caller = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int result = connect(caller, (const struct sockaddr *)&server->address, sizeof server->address);
    assert_true(result == 0 || errno == EINPROGRESS);
    return caller;
}

/* Bound: Connections that wait to be accepted */
TEST(a_caller_past_the_backlog_gets_in_when_it_tries_again)
{
    g_autofree char *allowed = NULL;
    assert_true(g_file_get_contents("/proc/sys/net/core/somaxconn", &allowed, NULL, NULL));
    int64_t most = MIN(4096, g_ascii_strtoll(allowed, NULL, 10));
    struct server server = server_open();
    /* Linux takes one more than it is told. A caller that has closed keeps its place. */
    for (int64_t count = 0; count <= most; count++) {
        int caller = dial(&server);
        assert_true(becomes_ready(caller, POLLOUT, MINUTE_MS));
        close(caller);
    }
    int late = dial(&server);
    assert_false(becomes_ready(late, POLLOUT, 100));
    for (int64_t count = 0; count <= most; count++)
        close(server_accept(&server));
    close(server_accept(&server));
    close(late);
    close(server.socket);
}

static _Atomic int woken;

static void wake(G_GNUC_UNUSED struct task *task)
{
    woken++;
}

/* Bound: Calls that wait for a key set */
TEST(one_call_too_many_does_not_wait_for_a_key_set)
{
    enum { MOST = 10000 };
    struct server server = server_open();
    struct issuer issuer = {
        .jwks_url = slice_of(server.url), .ca_file = SLICE(""), .refresh_ms = HOUR_MS};
    struct worker *worker = worker_start(0);
    struct jwks *jwks = jwks_create();
    g_autofree struct task *tasks = g_new0(struct task, MOST + 1);
    jwks_follow(jwks, (struct issuers){&issuer, 1});
    for (int index = 0; index <= MOST; index++) {
        tasks[index].run = wake;
        assert_int_equal(jwks_refetch(jwks, &issuer, worker, &tasks[index]), index < MOST);
    }
    assert_int_equal(woken, 0);
    close(server.socket);
    EVENTUALLY(woken == MOST);
    jwks_stop(jwks);
    worker_stop(worker);
    jwks_free(jwks);
}

static void *transfer(void *context)
{
    struct attempt *attempt = context;
    attempt->result = curl_easy_perform(attempt->curl);
    return NULL;
}

/* Bound: The answer to a message */
TEST(a_long_answer_to_a_message_is_cut_and_still_arrives)
{
    enum { MOST = 1 << 20 };
    struct server server = server_open();
    for (size_t size = MOST; size <= MOST + 1; size++) {
        struct attempt attempt = {.delivery = g_new0(struct delivery, 1)};
        attempt_begin(&attempt);
        attempt_get(&attempt, server.url);
        GThread *thread = g_thread_new("transfer", transfer, &attempt);
        g_autofree char *head = g_strdup_printf(
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n", size);
        serve(&server, head, size - 1, "!");
        g_thread_join(thread);
        assert_int_equal(attempt.result, CURLE_OK);
        assert_int_equal(attempt.answer.length, MOST);
        assert_int_equal(attempt.answer.data[MOST - 1], size == MOST ? '!' : 'x');
        attempt_release(&attempt);
    }
    close(server.socket);
}

enum { REDIS_CALLS = 65536 };

struct crowd {
    struct task task;
    struct redis *redis;
    _Atomic int turned_away;
    int closed;
};

static void count_result(void *context, const struct redis_result *result)
{
    struct crowd *crowd = context;
    REQUIRE(result->outcome == REDIS_NOT_RUN);
    if (strstr(result->cause, "too many calls"))
        crowd->turned_away++;
    else
        crowd->closed++;
}

static void run_one_too_many(struct task *task)
{
    static struct redis_script script = {.text = "return 1"};
    struct crowd *crowd = CONTAINER_OF(task, struct crowd, task);
    struct slice key = SLICE("key");
    for (int count = 0; count <= REDIS_CALLS; count++)
        redis_run(crowd->redis, &(struct redis_request){.script = &script,
                                                        .keys = &key,
                                                        .key_count = 1,
                                                        .on_done = count_result,
                                                        .context = crowd});
}

static void close_redis(struct task *task)
{
    redis_close(CONTAINER_OF(task, struct crowd, task)->redis);
}

/* Bound: Calls that wait for Redis */
TEST(one_call_too_many_for_a_silent_redis_fails_at_once)
{
    struct server server = server_open();
    struct endpoint seed = {SLICE("127.0.0.1"), server.port, false};
    struct redis_settings settings = {.seeds = &seed, .seed_count = 1, .timeout_ms = HOUR_MS};
    struct worker *worker = worker_start(0);
    struct crowd crowd = {.task.run = run_one_too_many};
    assert_int_equal(redis_open(worker, &(struct redis_options){.settings = &settings},
                                &crowd.redis, &story.problem),
                     OK);
    worker_post(worker, &crowd.task);
    EVENTUALLY(crowd.turned_away);
    crowd.task.run = close_redis;
    worker_post(worker, &crowd.task);
    worker_stop(worker);
    assert_int_equal(crowd.turned_away, 1);
    assert_int_equal(crowd.closed, REDIS_CALLS);
    close(server.socket);
}

struct query {
    struct task task;
    struct dialer dialer;
    struct place place;
    struct connection *connection;
    size_t reply_length;
    struct trouble trouble;
};

static void on_reply(void *context, const redisReply *reply)
{
    struct query *query = context;
    if (!reply)
        return;
    query->reply_length = reply->len;
    connection_close(query->connection);
}

static void on_lost(void *context, const struct trouble *trouble, G_GNUC_UNUSED bool silent)
{
    struct query *query = context;
    query->trouble = *trouble;
    connection_close(query->connection);
}

static void ask(struct task *task)
{
    struct query *query = CONTAINER_OF(task, struct query, task);
    query->connection = connection_open(&query->dialer, &query->place, PEER_DATA, on_lost, query);
    connection_send(query->connection, WORDS("GET", "key"), on_reply, query);
}

static struct query query_for_text(size_t length)
{
    struct server server = server_open();
    struct query query = {.task.run = ask,
                          .dialer = {.worker = worker_start(0),
                                     .settings.timeout_ms = MINUTE_MS,
                                     .outbound.connect_ms = MINUTE_MS},
                          .place = {"127.0.0.1", server.port}};
    worker_post(query.dialer.worker, &query.task);
    g_autofree char *head = g_strdup_printf("$%zu\r\n", length);
    serve(&server, head, length, "\r\n");
    worker_stop(query.dialer.worker);
    close(server.socket);
    return query;
}

/* Bound: A reply from Redis */
TEST(a_reply_that_is_too_long_loses_its_connection)
{
    const size_t longest = (16 << 20) - strlen("$12345678\r\n\r\n");
    assert_int_equal(query_for_text(longest).reply_length, longest);
    struct query past = query_for_text(longest + 1);
    assert_int_equal(past.reply_length, 0);
    assert_non_null(strstr(past.trouble.cause, "more than 16 MiB"));
}

/* It has no thread, as if that were waiting for PostgreSQL. */
static struct clerk stalled_clerk(void)
{
    return (struct clerk){
        .bell = bell_new(), .lock = PTHREAD_MUTEX_INITIALIZER, .inbox = g_ptr_array_new()};
}

/* As the thread does at the start of a round. They are freed with the array. */
static GPtrArray *take_errands(struct clerk *clerk)
{
    GPtrArray *taken = clerk->inbox;
    clerk->inbox = g_ptr_array_new();
    for (guint index = 0; index < taken->len; index++)
        ((struct errand *)taken->pdata[index])->is_back = true;
    g_ptr_array_set_free_func(taken, (GDestroyNotify)errand_drop);
    return taken;
}

static void clerk_free(struct clerk *clerk)
{
    g_ptr_array_unref(take_errands(clerk));
    g_ptr_array_unref(clerk->inbox);
    bell_free(clerk->bell);
}

static struct errand *claim(struct clerk *clerk)
{
    return clerk_claim(clerk, &(struct receipt){0}, 0, (struct addressee){0});
}

/* Bound: Ids and holds that wait for PostgreSQL */
TEST(one_id_too_many_is_unavailable_but_a_filing_is_taken)
{
    enum { MOST = 100000 };
    struct clerk clerk = stalled_clerk();
    assert_int_equal(claim(&clerk)->problem.status, OK);
    G_GNUC_UNUSED g_autoptr(GPtrArray) in_the_round = take_errands(&clerk);
    for (int count = 1; count < MOST; count++)
        assert_int_equal(claim(&clerk)->problem.status, OK);
    struct errand *past = claim(&clerk);
    assert_int_equal(past->problem.status, ERROR_UNAVAILABLE);
    errand_await(past);
    errand_drop(past);
    assert_int_equal(clerk_file(&clerk, &(struct filing){0}, (struct addressee){0})->problem.status,
                     OK);
    clerk_free(&clerk);
}

/* Returns how much of the answer goes with the filing. */
static size_t file_answer(struct clerk *clerk, size_t size)
{
    g_autofree char *content = g_malloc0(size);
    struct filing filing = {.replay.content = {content, size}};
    return clerk_file(clerk, &filing, (struct addressee){0})->replay.content.length;
}

/* Bound: Answers for retries that wait for PostgreSQL */
TEST(an_answer_that_finds_no_room_is_filed_without_its_content)
{
    enum { HALF = 32 << 20 };
    struct clerk clerk = stalled_clerk();
    assert_int_equal(file_answer(&clerk, HALF), HALF);
    assert_int_equal(file_answer(&clerk, HALF + 1), 0);
    assert_int_equal(file_answer(&clerk, HALF), HALF);
    assert_int_equal(file_answer(&clerk, 1), 0);
    assert_int_equal(clerk.inbox->len, 4);
    clerk_free(&clerk);
}

int main(void)
{
    g_setenv("no_proxy", "*", true);
    const struct CMUnitTest tests[] = {
        STORY(a_caller_past_the_backlog_gets_in_when_it_tries_again),
        STORY(one_call_too_many_does_not_wait_for_a_key_set),
        STORY(a_long_answer_to_a_message_is_cut_and_still_arrives),
        STORY(one_call_too_many_for_a_silent_redis_fails_at_once),
        STORY(a_reply_that_is_too_long_loses_its_connection),
        STORY(one_id_too_many_is_unavailable_but_a_filing_is_taken),
        STORY(an_answer_that_finds_no_room_is_filed_without_its_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
