#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dlock::posix {

/// Reads to the end, or until it has `most` bytes. Empty on an error, with errno set.
std::optional<std::string> read_all(int descriptor, std::size_t most);

/// The same for a file, whose `path` may be relative to an open `directory`.
std::optional<std::string> read_file(const std::string& path, std::size_t most);
std::optional<std::string> read_file(int directory, const std::string& path, std::size_t most);

/// The names in a directory, without "." and "..". Empty on an error, with errno set.
std::optional<std::vector<std::string>> list_directory(int parent, const std::string& path);

/// Writes at `offset`, or at the descriptor's own position. False on an error, with errno set.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes,
                             std::optional<off_t> offset = std::nullopt);

inline bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

inline bool is_open_as(const struct stat& file, int descriptor) {
  struct stat other {};
  return ::fstat(descriptor, &other) == 0 && is_same_file(file, other);
}

/// The password in a file of at most 64 KiB, without its byte order mark and line ending.
/// Throws an Error that says what is wrong with the file and shows none of it.
std::string read_password_file(const std::string& path);

/// Joined to the working directory if it is relative. Links are not resolved.
std::string absolute_path(std::string_view path);

}  // namespace dlock::posix
