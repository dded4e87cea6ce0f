#include "net/identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "base/log.h"
#include "net/tls.h"

/* For TLS 1.2, only what HTTP/2 allows. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

struct credential {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* Where a context keeps its GArray of credentials. */
static int credentials_index;

static void clear_credential(void *item)
{
    struct credential *credential = item;
    X509_free(credential->certificate);
    sk_X509_pop_free(credential->chain, X509_free);
    EVP_PKEY_free(credential->key);
}

static void free_credentials(G_GNUC_UNUSED void *context, void *credentials,
                             G_GNUC_UNUSED CRYPTO_EX_DATA *all, G_GNUC_UNUSED int index,
                             G_GNUC_UNUSED long number, G_GNUC_UNUSED void *argument)
{
    if (credentials)
        g_array_unref(credentials);
}

static void reserve_index(void)
{
    credentials_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_credentials);
}

/* Of several with one type of key, the first stays. */
static bool present(SSL *tls, const struct credential *credential)
{
    return SSL_use_cert_and_key(tls, credential->certificate, credential->key, credential->chain,
                                0);
}

static int choose_certificate(SSL *tls, void *context)
{
    const GArray *credentials = context;
    const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    bool found = false;
    for (guint index = 0; name && credentials->len > 1 && index < credentials->len; index++) {
        const struct credential *credential = &g_array_index(credentials, struct credential, index);
        if (X509_check_host(credential->certificate, name, 0, 0, NULL) == 1)
            found |= present(tls, credential);
    }
    ERR_clear_error();
    return found || present(tls, &g_array_index(credentials, struct credential, 0));
}

static int choose_protocol(G_GNUC_UNUSED SSL *tls, const unsigned char **chosen,
                           unsigned char *chosen_length, const unsigned char *offered,
                           unsigned offered_length, G_GNUC_UNUSED void *context)
{
    static const unsigned char ours[] = "\2h2\10http/1.1\10http/1.0";
    return SSL_select_next_proto((unsigned char **)chosen, chosen_length, ours, sizeof ours - 1,
                                 offered, offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* OpenSSL would otherwise ask at the terminal. */
static int note_passphrase(G_GNUC_UNUSED char *space, G_GNUC_UNUSED int size,
                           G_GNUC_UNUSED int writing, void *wanted)
{
    *(bool *)wanted = true;
    return -1;
}

/* These two return what is wrong with the file, or NULL. */

static const char *read_chain(BIO *file, struct credential *credential)
{
    bool encrypted = false;
    credential->chain = sk_X509_new_null();
    for (X509 *next; (next = PEM_read_bio_X509(file, NULL, note_passphrase, &encrypted));)
        sk_X509_push(credential->chain, next);
    credential->certificate = sk_X509_shift(credential->chain);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return "a certificate in it is damaged or cut short";
    return credential->certificate ? NULL : "it holds no PEM certificate (BEGIN CERTIFICATE)";
}

static const char *read_key(BIO *file, struct credential *credential)
{
    bool encrypted = false;
    credential->key = PEM_read_bio_PrivateKey(file, NULL, note_passphrase, &encrypted);
    if (!credential->key)
        return encrypted ? "the key has a passphrase; remove it with `openssl pkey`"
                         : "it holds no PEM private key (BEGIN PRIVATE KEY)";
    return X509_check_private_key(credential->certificate, credential->key)
               ? NULL
               : "the key does not belong to the first certificate of its certificate file";
}

static enum status read_file(const char *path, const char *(*read)(BIO *, struct credential *),
                             struct credential *credential, struct problem *problem)
{
    BIO *file = BIO_new_file(path, "re");
    const char *fault = file ? read(file, credential) : tls_take_error();
    BIO_free(file);
    ERR_clear_error();
    return fault ? problem_set(problem, ERROR_INVALID, "%s: %s", path, fault) : OK;
}

static enum status load_credential(SSL_CTX *context, const struct identity_files *files,
                                   struct credential *credential, struct problem *problem)
{
    if (read_file(files->certificate, read_chain, credential, problem) != OK ||
        read_file(files->key, read_key, credential, problem) != OK)
        return problem->status;
    SSL *trial = identity_accept(context);
    bool usable = present(trial, credential);
    SSL_free(trial);
    if (!usable)
        return problem_set(problem, ERROR_INVALID, "%s: %s", files->certificate, tls_take_error());
    if (X509_cmp_current_time(X509_get0_notAfter(credential->certificate)) < 0)
        log_message(LOG_WARNING, "certificate_expired", "%s has expired", files->certificate);
    return OK;
}

enum status identity_load(const struct identity_files *files, size_t count, bool speaks_http,
                          SSL_CTX **out, struct problem *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve_index);
    REQUIRE(count > 0);
    ERR_clear_error();
    SSL_CTX *context = tls_create_context(TLS_server_method());
    GArray *credentials = g_array_new(FALSE, TRUE, sizeof(struct credential));
    g_array_set_clear_func(credentials, clear_credential);
    g_array_set_size(credentials, (guint)count);
    REQUIRE(SSL_CTX_set_ex_data(context, credentials_index, credentials));
    REQUIRE(SSL_CTX_set_cipher_list(context, CIPHERS));
    /* Sessions resume by tickets, which cost us no memory. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    /* Every protocol that we serve marks the ends of its messages itself. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_cert_cb(context, choose_certificate, credentials);
    if (speaks_http)
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    for (size_t index = 0; index < count; index++) {
        if (load_credential(context, &files[index],
                            &g_array_index(credentials, struct credential, index), problem) != OK) {
            SSL_CTX_free(context);
            return problem->status;
        }
    }
    *out = context;
    return OK;
}

void identity_free(SSL_CTX *identity)
{
    SSL_CTX_free(identity);
}

void identity_append_pins(SSL_CTX *identity, struct buffer *out)
{
    const GArray *credentials = SSL_CTX_get_ex_data(identity, credentials_index);
    for (guint index = 0; index < credentials->len; index++) {
        const X509 *certificate = g_array_index(credentials, struct credential, index).certificate;
        unsigned char *key = NULL;
        int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
        unsigned char hash[SHA256_DIGEST_LENGTH];
        REQUIRE(length > 0 && SHA256(key, (size_t)length, hash));
        OPENSSL_free(key);
        g_autofree char *text = g_base64_encode(hash, sizeof hash);
        buffer_format(out, "%ssha256//%s", index ? ";" : "", text);
    }
}

SSL *identity_accept(SSL_CTX *identity)
{
    SSL *tls = SSL_new(identity);
    REQUIRE(tls);
    SSL_set_accept_state(tls);
    return tls;
}
