#pragma once

#include <string>

#include "core/error.h"

namespace dlock::etcd {

/// How a gRPC call ended.
struct Status {
  enum class Code {
    ok = 0,
    invalid_argument = 3,
    permission_denied = 7,
    out_of_range = 11,
    unavailable = 14,
    unauthenticated = 16,
  };

  Code code = Code::ok;  // Any of gRPC's codes, named above or not.
  std::string message;
};

/// What a status calls for.
enum class Verdict {
  done,
  no_such_lease,
  needs_login,  // The token is missing or has expired. Nothing was done.
  logins_off,   // The store has no users.
  turned_away,  // This member cannot serve now, and did nothing. Another may serve.
  unknown,      // The same, but the request may have taken effect, or still may.
  refused,      // No member would do it: see refusal().
};

Verdict judge(const Status& status);

/// The Error for a status that is `refused`.
Error refusal(const Status& status);

}  // namespace dlock::etcd
