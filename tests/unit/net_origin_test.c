#include <arpa/inet.h>
#include <glib.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <unistd.h>

#include "support/net_rig.h"

enum { DNS_HEADER_SIZE = 12, DNS_TYPE_A = 1, DNS_NO_SUCH_NAME = 3 };

static struct rig rig_for(const struct origin_endpoint *endpoints, size_t count,
                          struct origin_settings settings)
{
    settings.endpoints = endpoints;
    settings.endpoint_count = count;
    return rig_start(settings, (struct listener_timeouts){0});
}

TEST(endpoints_take_turns_and_a_dead_one_loses_no_call)
{
    struct place first = place_open(SOCK_STREAM, "127.0.0.1", 0);
    struct place second = place_open(SOCK_STREAM, "127.0.0.1", 0);
    const struct origin_endpoint endpoints[] = {{"127.0.0.2", first.port, false},
                                                {"localhost", first.port, false},
                                                {"127.0.0.1", second.port, false}};
    struct rig rig = rig_for(endpoints, COUNT_OF(endpoints), (struct origin_settings){0});
    int caller = rig_call(&rig);
    say(caller, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody" GET GET);
    int upstream = place_accept(first);
    answer_call(upstream, caller);
    hear(upstream, "body");
    answer_call(upstream, caller);
    answer_call(place_accept(second), caller);
    rig_stop(&rig);
}

TEST(an_origin_with_no_live_endpoint_is_unreached)
{
    struct rig rig = rig_start_plain();
    shutdown(rig.upstream.socket, SHUT_RDWR);
    int caller = rig_call(&rig);
    say(caller, GET);
    hear_through(caller, "unreached: 127.0.0.1:");
    hear_through(caller, ": Connection refused\n");
    rig_stop(&rig);
}

TEST(an_idle_connection_closes_when_it_expires_or_its_origin_is_released)
{
    struct rig rig = rig_start_plain();
    int caller = rig_call(&rig);
    say(caller, GET);
    int upstream = place_accept(rig.upstream);
    hear_through(upstream, "\r\n\r\n");
    say(upstream, "HTTP/1.1 204 x\r\nKeep-Alive: timeout=1\r\n\r\n");
    hear_through(caller, "\r\n\r\n");
    hear_close(upstream);

    say(caller, GET);
    upstream = place_accept(rig.upstream);
    answer_call(upstream, caller);
    origin_release(g_steal_pointer(&rig.origin));
    hear_close(upstream);
    rig_stop(&rig);
}

/* Answers one query with `address`, which expires at once. With NULL the name does not exist. */
static void answer_query(struct place dns, const char *address)
{
    uint8_t packet[512];
    struct sockaddr_in asker;
    ssize_t received = recvfrom(dns.socket, packet, sizeof packet / 2, 0, (struct sockaddr *)&asker,
                                &(socklen_t){sizeof asker});
    assert_true(received > DNS_HEADER_SIZE);
    size_t length = DNS_HEADER_SIZE + strlen((char *)packet + DNS_HEADER_SIZE) + 5;
    bool has_record = address && packet[length - 3] == DNS_TYPE_A;
    const uint8_t header[] = {0x81, address ? 0 : DNS_NO_SUCH_NAME, 0, 1, 0, has_record, 0, 0, 0,
                              0};
    memcpy(packet + 2, header, sizeof header);
    if (has_record) {
        const uint8_t record[] = {0xc0, DNS_HEADER_SIZE, 0, DNS_TYPE_A, 0, 1, 0, 0, 0, 0, 0, 4};
        memcpy(packet + length, record, sizeof record);
        inet_pton(AF_INET, address, packet + length + sizeof record);
        length += sizeof record + 4;
    }
    sendto(dns.socket, packet, length, 0, (struct sockaddr *)&asker, sizeof asker);
}

/* Serves DNS until `socket` can be read, and returns the number of queries. */
static int serve_dns_until(struct place dns, const char *address, int socket, int patience_ms)
{
    struct pollfd sockets[] = {{dns.socket, POLLIN, 0}, {socket, POLLIN, 0}};
    int queries = 0;
    for (; poll(sockets, 2, patience_ms) > 0 && sockets[0].revents; queries++)
        answer_query(dns, address);
    return queries;
}

TEST(a_name_is_followed_when_it_moves_and_kept_while_dns_fails)
{
    struct place dns = place_open(SOCK_DGRAM, "127.0.0.1", 0);
    struct place old = place_open(SOCK_STREAM, "127.0.0.1", 0);
    struct place new = place_open(SOCK_STREAM, "127.0.0.2", old.port);
    g_autofree char *resolver = g_strdup_printf("127.0.0.1:%d", dns.port);
    struct origin_settings settings = {.resolvers = (const char *[]){resolver},
                                       .resolver_count = 1};
    struct rig rig = rig_for(&(struct origin_endpoint){"api.test.", old.port, false}, 1, settings);
    int caller = rig_call(&rig);
    say(caller, GET);
    serve_dns_until(dns, "127.0.0.1", old.socket, 10000);
    int upstream = place_accept(old);
    answer_call(upstream, caller);

    for (int queries = 0, calls = 0; queries == 0; calls++) {
        assert_true(calls < 200);
        g_usleep(50000);
        say(caller, GET);
        queries = serve_dns_until(dns, NULL, upstream, 10000);
        answer_call(upstream, caller);
    }
    for (int calls = 0;; calls++) {
        assert_true(calls < 200);
        say(caller, GET);
        serve_dns_until(dns, "127.0.0.2", upstream, 10000);
        if (TEMP_FAILURE_RETRY(recv(upstream, &(char){0}, 1, MSG_PEEK)) != 1)
            break;
        answer_call(upstream, caller);
        serve_dns_until(dns, "127.0.0.2", -1, 50);
    }
    serve_dns_until(dns, "127.0.0.2", new.socket, 10000);
    hear(place_accept(new), "GET / ");
    rig_stop(&rig);
}

/* A server whose self-signed certificate names only localhost. */
static SSL_CTX *create_tls_server(char **ca_file)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_EXTENSION *name = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:localhost");
    X509_add_ext(certificate, name, -1);
    X509_sign(certificate, key, EVP_sha256());

    BIO *file = BIO_new_fd(g_file_open_tmp(NULL, ca_file, NULL), BIO_CLOSE);
    PEM_write_bio_X509(file, certificate);
    SSL_CTX *server = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(server, certificate, key, NULL, 1);
    BIO_free(file);
    X509_EXTENSION_free(name);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return server;
}

static SSL *accept_tls(SSL_CTX *server, struct place place)
{
    SSL *tls = SSL_new(server);
    SSL_set_fd(tls, place_accept(place));
    SSL_accept(tls);
    return tls;
}

static void expect_refusal(SSL_CTX *server, const char *host, const char *ca_file,
                           const char *cause)
{
    struct place place = place_open(SOCK_STREAM, "127.0.0.1", 0);
    struct rig rig = rig_for(&(struct origin_endpoint){host, place.port, true}, 1,
                             (struct origin_settings){.ca_file = ca_file});
    int caller = rig_call(&rig);
    say(caller, GET);
    SSL_free(accept_tls(server, place));
    hear_through(caller, "unreached");
    hear_through(caller, cause);
    rig_stop(&rig);
}

TEST(tls_checks_the_certificate_and_resumes_sessions)
{
    g_autofree char *ca_file = NULL;
    SSL_CTX *server = create_tls_server(&ca_file);
    expect_refusal(server, "127.0.0.1", ca_file, "IP address mismatch");
    expect_refusal(server, "127.0.0.1", NULL, "self-signed");

    struct place place = place_open(SOCK_STREAM, "127.0.0.1", 0);
    struct rig rig = rig_for(&(struct origin_endpoint){"localhost", place.port, true}, 1,
                             (struct origin_settings){.ca_file = ca_file});
    unlink(ca_file);
    int caller = rig_call(&rig);
    for (int call = 0; call < 2; call++) {
        static const char answer[] = "HTTP/1.1 200 OK\r\n\r\nsecret";
        char request[256];
        say(caller, GET);
        SSL *tls = accept_tls(server, place);
        assert_string_equal(SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name), "localhost");
        assert_int_equal(SSL_session_reused(tls), call);
        assert_true(SSL_read(tls, request, sizeof request) > 0);
        SSL_write(tls, answer, sizeof answer - 1);
        /* Only the first close is announced, so only the first answer is whole. */
        if (call == 0)
            SSL_shutdown(tls);
        close(SSL_get_fd(tls));
        SSL_free(tls);
        hear_through(caller, call == 0 ? "secret\r\n0\r\n\r\n" : "secret\r\n");
    }
    hear_close(caller);
    rig_stop(&rig);
    SSL_CTX_free(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_take_turns_and_a_dead_one_loses_no_call),
        cmocka_unit_test(an_origin_with_no_live_endpoint_is_unreached),
        cmocka_unit_test(an_idle_connection_closes_when_it_expires_or_its_origin_is_released),
        cmocka_unit_test(a_name_is_followed_when_it_moves_and_kept_while_dns_fails),
        cmocka_unit_test(tls_checks_the_certificate_and_resumes_sessions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
