#include "net/openssl.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/error.h"

namespace dlock::net {
namespace {

void* loaded(void* result) {
  if (result == nullptr) {
    throw Error(Error::Kind::unavailable, fmt::format("cannot load OpenSSL: {}", ::dlerror()),
                "TLS needs OpenSSL's shared library (on Debian, libssl3)");
  }
  return result;
}

}  // namespace

void* openssl_symbol(const char* name) {
  static void* const library =
      loaded(::dlopen(fmt::format("libssl.so.{}", OPENSSL_SHLIB_VERSION).c_str(), RTLD_LAZY));
  return loaded(::dlsym(library, name));
}

}  // namespace dlock::net
