#pragma once

#include <sys/types.h>

#include <string>

#include "backends/file/directory.h"
#include "core/claim.h"
#include "posix/fd.h"

namespace dlock::file {

/// A FIFO that wakes only those who care about one event. The first listener makes it; it rings
/// when a writer has opened and closed it. Unlike inotify, it has no limit on listeners.
class Bell {
 public:
  static Bell on_removal(Token serial);
  static Bell on_change(Token serial);  // An update or a removal.
  static Bell on_any_removal(ino_t queue_file);

  /// A descriptor that is ready from the next ring on. Empty if the bell cannot be made.
  [[nodiscard]] posix::Fd listen(const Directory& directory) const;

  /// The bell rings when the result is closed, be it by the death of this process.
  /// Empty if no one listens.
  [[nodiscard]] posix::Fd pull(const Directory& directory) const;

  /// For an event that cannot come again.
  [[nodiscard]] posix::Fd pull_and_take_down(const Directory& directory) const;

 private:
  explicit Bell(std::string file) : file_(std::move(file)) {}

  [[nodiscard]] posix::Fd open(const Directory& directory, int access) const;

  std::string file_;
};

}  // namespace dlock::file
