#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/name.h"
#include "posix/fd.h"

namespace dlock::file {

inline constexpr std::string_view shared_directory = "/run/lock/dlock";

/// The file of `name` that ends in `suffix`.
std::string file_name(const Name& name, std::string_view suffix);

/// The inverse of file_name().
std::optional<Name> name_of_file(std::string_view file, std::string_view suffix);

struct OpenFile {
  posix::Fd descriptor;
  struct stat status {};
};

/// The open lock directory. Other users may write there, so nothing in it is taken on trust.
class Directory {
 public:
  /// Empty if there is none.
  static std::optional<Directory> find(const std::string& path);
  static Directory find_or_make(const std::string& path);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  [[nodiscard]] const struct stat& status() const { return status_; }

  /// Opens a plain file with `access`; empty if there is none. Links and the like are refused.
  [[nodiscard]] std::optional<OpenFile> open(const std::string& file, int access) const;

  /// For reading and writing. A new file gets exactly `mode`.
  [[nodiscard]] OpenFile open_or_make(const std::string& file, mode_t mode) const;

  /// Whether `file` is still the one that was opened. Brings its status up to date.
  [[nodiscard]] bool still_has(const std::string& file, OpenFile& opened) const;

  /// Lets those write to a file who could delete it anyway.
  [[nodiscard]] mode_t mode_for_sharing() const;

  /// Throws a `denied` Error unless `opened` belongs to this user.
  void require_own(const std::string& file, const OpenFile& opened) const;

  /// False, with errno set, if it is not removed.
  bool remove(const std::string& file) const;

  [[nodiscard]] std::vector<std::string> files() const;

  /// "cannot ACTION /the/path/FILE: REASON"
  [[nodiscard]] Error failure(std::string_view action, const std::string& file,
                              int number = errno) const;

  [[nodiscard]] Error not_plain(const std::string& file) const;
  [[nodiscard]] std::string shown(const std::string& file) const;

 private:
  Directory(std::string path, posix::Fd descriptor);

  [[nodiscard]] OpenFile examined(const std::string& file, posix::Fd descriptor) const;

  std::string path_;
  posix::Fd descriptor_;
  struct stat status_ {};
};

/// Turns the umask off while it lives: what is shared must not depend on who came first.
class ExactModes {
 public:
  ExactModes() : before_(::umask(0)) {}
  ExactModes(const ExactModes&) = delete;
  ExactModes& operator=(const ExactModes&) = delete;
  ~ExactModes() { ::umask(before_); }

 private:
  mode_t before_;
};

}  // namespace dlock::file
