#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace dlock::net {

/// The address of a function in the system's OpenSSL, which the first call loads. Linking it
/// instead would double the start-up time of every run, with or without TLS.
void* openssl_symbol(const char* name);

}  // namespace dlock::net

/// OPENSSL(SSL_new)(context) calls that function with its declared type.
#define OPENSSL(function)                                                                 \
  ([] {                                                                                   \
    static const auto address =                                                           \
        reinterpret_cast<decltype(&(function))>(::dlock::net::openssl_symbol(#function)); \
    return address;                                                                       \
  }())
