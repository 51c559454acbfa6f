#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/url.h"

struct ssl_st;
struct ssl_ctx_st;

namespace dlock::net {

/// Whom to trust and who we are. The system's OpenSSL is loaded when a connection first needs it.
class TlsContext {
 public:
  /// Reads the options `ca`, `cert` and `key`. Without `secure` the result is null, and those
  /// options are a usage Error. `alpn` is the protocol to ask for, if any.
  static std::shared_ptr<TlsContext> for_url(const Url& url, bool secure,
                                             std::string_view alpn = {});

 private:
  friend class TlsSession;

  ssl_ctx_st* native();
  void load_trust(ssl_ctx_st* context) const;
  void load_identity(ssl_ctx_st* context) const;

  std::optional<std::string> ca_;
  std::optional<std::string> cert_;
  std::optional<std::string> key_;
  std::string alpn_;
  std::shared_ptr<ssl_ctx_st> native_;
};

/// TLS for one connection, as a filter on bytes: it never touches the socket. The server's
/// certificate must be for `peer.host`.
class TlsSession {
 public:
  TlsSession(TlsContext& context, Endpoint peer);

  [[nodiscard]] bool established() const { return established_; }

  /// Takes `from_wire`, and appends what it holds to `plain`. Throws a `denied` Error if either
  /// side refuses the other's certificate, and NoAnswer on other failures.
  void decrypt(std::string_view from_wire, std::string& plain);

  /// Takes `plain` once established(), and appends whatever must be sent to `to_wire`.
  void encrypt(std::string& plain, std::string& to_wire);

 private:
  void throw_unless_waiting(int result) const;

  Endpoint peer_;
  std::shared_ptr<ssl_st> native_;
  bool established_ = false;
};

}  // namespace dlock::net
