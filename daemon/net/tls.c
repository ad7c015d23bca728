#include "daemon/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

const char *tls_get_error_string(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    return reason ? reason : "unknown error";
}

SSL_CTX *tls_context_load(const char *certificate_path, const char *key_path, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context) {
        error_set(error, ERROR_INTERNAL, "cannot set up TLS: %s", tls_get_error_string());
        return nullptr;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) /* Never lower the system's. */
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* Never prompt for a password. */
    if (SSL_CTX_use_certificate_chain_file(context, certificate_path) != 1)
        error_set(error, ERROR_BAD_REQUEST,
                  "cannot load the certificate %s (%s); --cert must be a PEM file",
                  certificate_path, tls_get_error_string());
    else if (SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(context) != 1)
        error_set(error, ERROR_BAD_REQUEST,
                  "cannot load the key %s (%s); --key must be the certificate's private key, as "
                  "unencrypted PEM",
                  key_path, tls_get_error_string());
    else
        return context;
    SSL_CTX_free(context);
    return nullptr;
}

SSL *tls_accept(SSL_CTX *context)
{
    SSL *tls = SSL_new(context);
    BIO *input = BIO_new(BIO_s_mem()), *output = BIO_new(BIO_s_mem());

    if (!tls || !input || !output) {
        BIO_free(input);
        BIO_free(output);
        SSL_free(tls);
        return nullptr;
    }
    SSL_set_bio(tls, input, output);
    SSL_set_accept_state(tls);
    return tls;
}

bool tls_receive(SSL *tls, const char *bytes, size_t size)
{
    return BIO_write(SSL_get_rbio(tls), bytes, (int)size) == (int)size;
}

ssize_t tls_read(SSL *tls, char *bytes, size_t size)
{
    size_t count;

    ERR_clear_error(); /* A stale entry would turn SSL_ERROR_WANT_READ into a failure. */
    if (SSL_read_ex(tls, bytes, size, &count))
        return (ssize_t)count;
    switch (SSL_get_error(tls, 0)) {
    case SSL_ERROR_WANT_READ:
        return 0;
    case SSL_ERROR_ZERO_RETURN:
        return TLS_CLOSED;
    default:
        return TLS_FAILED;
    }
}

bool tls_write(SSL *tls, const char *bytes, size_t size, struct buffer *output)
{
    BIO *output_bio = SSL_get_wbio(tls);
    size_t written;
    char *encrypted;

    if (size > 0) {
        ERR_clear_error();
        if (!SSL_write_ex(tls, bytes, size, &written))
            return false;
    }
    long pending = BIO_get_mem_data(output_bio, &encrypted);
    if (pending > 0) {
        buffer_append(output, encrypted, (size_t)pending);
        BIO_reset(output_bio);
    }
    return !output->has_failed;
}

void tls_shutdown(SSL *tls)
{
    if (SSL_is_init_finished(tls))
        SSL_shutdown(tls);
}
