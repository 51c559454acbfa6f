#include "net/tls.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "net/openssl.h"
#include "posix/failure.h"

namespace dlock::net {
namespace {

/// The first of OpenSSL's queued errors, which is the cause; the others are its consequences.
unsigned long take_error() {
  const auto code = OPENSSL(ERR_get_error)();
  OPENSSL(ERR_clear_error)();
  return code;
}

std::string reason(unsigned long code) {
  if (ERR_SYSTEM_ERROR(code)) {
    return posix::error_text(ERR_GET_REASON(code));
  }
  const char* text = OPENSSL(ERR_reason_error_string)(code);
  return text == nullptr ? "the connection was closed" : text;
}

Error unusable(std::string_view option, const std::string& path) {
  return {
      Error::Kind::denied,
      fmt::format("cannot use the certificate file {}={}: {}", option, quote(path),
                  reason(take_error())),
      "it must be a readable PEM file; a key must match its certificate and have no passphrase"};
}

bool refuses_our_certificate(int reason_code) {
  switch (reason_code) {
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_TLSV1_ALERT_ACCESS_DENIED:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
      return true;
    default:
      return false;
  }
}

bool knows_an_issuer(X509_STORE_CTX* check) {
  const auto* chain = ossl_check_const_X509_sk_type(OPENSSL(X509_STORE_CTX_get0_untrusted)(check));
  for (int index = 0; index < OPENSSL(OPENSSL_sk_num)(chain); ++index) {
    auto* certificate = static_cast<X509*>(OPENSSL(OPENSSL_sk_value)(chain, index));
    if (X509* issuer = nullptr;
        OPENSSL(X509_STORE_CTX_get1_issuer)(&issuer, check, certificate) == 1) {
      OPENSSL(X509_free)(issuer);
      return true;
    }
  }
  return false;
}

/// The system keeps its roots twice: in a directory, from which OpenSSL reads just the one that it
/// needs, and in a bundle, whose parsing takes many times as long as a whole run. Not every system
/// fills the directory, so the bundle remains the last resort.
int verify_by_system_roots(X509_STORE_CTX* check, void* context) {
  if (!knows_an_issuer(check)) {
    OPENSSL(SSL_CTX_set_default_verify_file)(static_cast<SSL_CTX*>(context));
  }
  return OPENSSL(X509_verify_cert)(check);
}

template <typename Object>
Object* allocated(Object* object) {
  if (object == nullptr) {
    throw Error(Error::Kind::internal, "cannot set up TLS: " + reason(take_error()));
  }
  return object;
}

}  // namespace

std::shared_ptr<TlsContext> TlsContext::for_url(const Url& url, bool secure,
                                                std::string_view alpn) {
  auto context = std::make_shared<TlsContext>();
  context->ca_ = url.option("ca");
  context->cert_ = url.option("cert");
  context->key_ = url.option("key");
  if (!secure) {
    if (context->ca_ || context->cert_ || context->key_) {
      throw usage_error(fmt::format("{}:// has no TLS, so it takes no ca, cert or key", url.scheme),
                        "use rediss://, rediss+sentinel://, redlocks:// or etcds://");
    }
    return nullptr;
  }
  if (context->key_ && !context->cert_) {
    throw usage_error("the backend URL has key= but no cert=", "add the client's certificate");
  }
  if (!alpn.empty()) {
    context->alpn_ = static_cast<char>(alpn.size()) + std::string(alpn);
  }
  return context;
}

SSL_CTX* TlsContext::native() {
  if (!native_) {
    std::shared_ptr<SSL_CTX> context(allocated(OPENSSL(SSL_CTX_new)(OPENSSL(TLS_client_method)())),
                                     OPENSSL(SSL_CTX_free));
    OPENSSL(SSL_CTX_ctrl)(context.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
    OPENSSL(SSL_CTX_set_verify)(context.get(), SSL_VERIFY_PEER, nullptr);
    if (!alpn_.empty()) {
      const auto* protocols = reinterpret_cast<const unsigned char*>(alpn_.data());
      const auto size = static_cast<unsigned>(alpn_.size());
      OPENSSL(SSL_CTX_set_alpn_protos)(context.get(), protocols, size);
    }
    load_trust(context.get());
    load_identity(context.get());
    native_ = std::move(context);
  }
  return native_.get();
}

void TlsContext::load_trust(SSL_CTX* context) const {
  if (!ca_) {
    OPENSSL(SSL_CTX_set_default_verify_dir)(context);
    OPENSSL(SSL_CTX_set_cert_verify_callback)(context, verify_by_system_roots, context);
    return;
  }
  if (OPENSSL(SSL_CTX_load_verify_file)(context, ca_->c_str()) != 1) {
    throw unusable("ca", *ca_);
  }
  // The file may have an intermediate authority without its root.
  OPENSSL(X509_VERIFY_PARAM_set_flags)
  (OPENSSL(SSL_CTX_get0_param)(context), X509_V_FLAG_PARTIAL_CHAIN);
}

void TlsContext::load_identity(SSL_CTX* context) const {
  if (!cert_) {
    return;
  }
  // Otherwise OpenSSL would ask for a passphrase on the job's terminal.
  OPENSSL(SSL_CTX_set_default_passwd_cb)(context, [](char*, int, int, void*) { return -1; });
  if (OPENSSL(SSL_CTX_use_certificate_chain_file)(context, cert_->c_str()) != 1) {
    throw unusable("cert", *cert_);
  }
  const auto& key = key_ ? *key_ : *cert_;
  if (OPENSSL(SSL_CTX_use_PrivateKey_file)(context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
    throw unusable("key", key);
  }
}

TlsSession::TlsSession(TlsContext& context, Endpoint peer)
    : peer_(std::move(peer)),
      native_(allocated(OPENSSL(SSL_new)(context.native())), OPENSSL(SSL_free)) {
  SSL* ssl = native_.get();
  const auto memory = [] { return allocated(OPENSSL(BIO_new)(OPENSSL(BIO_s_mem)())); };
  OPENSSL(SSL_set_bio)(ssl, memory(), memory());
  OPENSSL(SSL_set_connect_state)(ssl);
  // An address is checked as an address, and is never sent as a server name.
  auto* checks = OPENSSL(SSL_get0_param)(ssl);
  if (OPENSSL(X509_VERIFY_PARAM_set1_ip_asc)(checks, peer_.host.c_str()) != 1) {
    if (OPENSSL(SSL_set1_host)(ssl, peer_.host.c_str()) != 1) {
      throw Error(Error::Kind::internal, "cannot set the host name for TLS");
    }
    OPENSSL(SSL_ctrl)
    (ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, peer_.host.data());
  }
  OPENSSL(ERR_clear_error)();
}

void TlsSession::decrypt(std::string_view from_wire, std::string& plain) {
  SSL* ssl = native_.get();
  const auto size = static_cast<int>(from_wire.size());
  OPENSSL(BIO_write)(OPENSSL(SSL_get_rbio)(ssl), from_wire.data(), size);
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int got = 0;
  while ((got = OPENSSL(SSL_read)(ssl, record.data(), record.size())) > 0) {
    plain.append(record.data(), static_cast<std::size_t>(got));
  }
  // A server's last words count even if it closes the connection right behind them.
  if (plain.empty()) {
    throw_unless_waiting(got);
  }
  OPENSSL(ERR_clear_error)();
}

void TlsSession::encrypt(std::string& plain, std::string& to_wire) {
  SSL* ssl = native_.get();
  if (!established_) {
    const int result = OPENSSL(SSL_do_handshake)(ssl);
    established_ = result == 1;
    throw_unless_waiting(result);
  }
  if (established_ && !plain.empty()) {
    const int written = OPENSSL(SSL_write)(ssl, plain.data(), static_cast<int>(plain.size()));
    throw_unless_waiting(written);
    plain.erase(0, static_cast<std::size_t>(std::max(written, 0)));
  }
  BIO* wire = OPENSSL(SSL_get_wbio)(ssl);
  if (const auto pending = OPENSSL(BIO_ctrl_pending)(wire); pending > 0) {
    const auto had = to_wire.size();
    to_wire.resize(had + pending);
    OPENSSL(BIO_read)(wire, &to_wire[had], static_cast<int>(pending));
  }
}

void TlsSession::throw_unless_waiting(int result) const {
  SSL* ssl = native_.get();
  if (result > 0 || OPENSSL(SSL_get_error)(ssl, result) == SSL_ERROR_WANT_READ) {
    return;
  }
  const auto code = take_error();
  if (const long verdict = OPENSSL(SSL_get_verify_result)(ssl); verdict != X509_V_OK) {
    const bool other_name =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    throw Error(Error::Kind::denied,
                fmt::format("the certificate of {} is refused: {}", peer_.text(),
                            OPENSSL(X509_verify_cert_error_string)(verdict)),
                other_name ? "use a host name that the certificate is for"
                           : "name the authority that signed it with ?ca=FILE");
  }
  if (refuses_our_certificate(ERR_GET_REASON(code))) {
    throw Error(
        Error::Kind::denied,
        fmt::format("{} wants a client certificate that it trusts: {}", peer_.text(), reason(code)),
        "give one with ?cert=FILE&key=FILE");
  }
  throw NoAnswer(fmt::format("{}: TLS failed: {}", peer_.text(), reason(code)));
}

}  // namespace dlock::net
