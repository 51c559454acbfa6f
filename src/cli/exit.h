#pragma once

#include "core/error.h"

namespace dlock {

/// How dlock ends.
struct Exit {
  static constexpr int busy = 75;
  static constexpr int out_of_time = 124;
  static constexpr int cannot_run = 126;
  static constexpr int not_found = 127;

  int status = 0;

  /// If not 0, dlock dies of it, as the job did: a shell stops a script only for a child that
  /// really died of Ctrl-C.
  int signal = 0;

  static constexpr Exit by_signal(int signal) { return {128 + signal, signal}; }

  static constexpr Exit of(Error::Kind kind) {
    switch (kind) {
      case Error::Kind::usage:
        return {64};
      case Error::Kind::unavailable:
        return {69};
      case Error::Kind::io:
        return {74};
      case Error::Kind::busy:
        return {busy};
      case Error::Kind::lost:
        return {76};
      case Error::Kind::denied:
        return {77};
      case Error::Kind::internal:
        break;
    }
    return {70};
  }
};

}  // namespace dlock
