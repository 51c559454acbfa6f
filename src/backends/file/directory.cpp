#include "backends/file/directory.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "posix/failure.h"
#include "posix/file.h"

namespace dlock::file {
namespace {

// O_NONBLOCK keeps a FIFO at the path from holding up the open.
constexpr int wary = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

// A name whose encoding would not fit in a file name is spelt raw instead, after a mark that no
// encoding has, and with a character that no name has in place of each slash.
constexpr std::size_t longest_encoding = 240;
constexpr char raw_mark = '=';
constexpr char raw_slash = '\x1f';

constexpr const char* choose_another = "choose a directory of your own with -b file:///DIR";

Error directory_failure(std::string_view action, const std::string& path, int number) {
  auto error = posix::failure(fmt::format("{} the lock directory {}", action, quote(path)), number);
  if (error.remedy.empty()) {
    error.remedy = choose_another;
  }
  if (path == shared_directory && action == "make") {
    error.kind = Error::Kind::denied;
    error.remedy = fmt::format("as root, run 'install -d -m 1777 {}', or {}", path, choose_another);
  }
  return error;
}

bool make_directories(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) {
    return true;
  }
  const auto parent = path.substr(0, path.rfind('/'));
  return errno == ENOENT && !parent.empty() && make_directories(parent, 0755) &&
         (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST);
}

posix::Fd open_directory(const std::string& path) {
  constexpr int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  posix::Fd directory(::open(path.c_str(), flags | O_NOFOLLOW));
  struct stat link {};
  if (directory || errno != ENOTDIR || ::lstat(path.c_str(), &link) != 0) {
    return directory;
  }
  if (S_ISLNK(link.st_mode) && link.st_uid != 0 && link.st_uid != ::geteuid()) {
    throw Error(Error::Kind::denied,
                fmt::format("the lock directory {} is another user's link", quote(path)),
                choose_another);
  }
  return posix::Fd(::open(path.c_str(), flags));
}

}  // namespace

std::string file_name(const Name& name, std::string_view suffix) {
  auto stem = name.encoded();
  if (stem.size() > longest_encoding) {
    stem = raw_mark + name.text();
    std::ranges::replace(stem, '/', raw_slash);
  }
  return stem.append(suffix);
}

std::optional<Name> name_of_file(std::string_view file, std::string_view suffix) {
  if (!file.ends_with(suffix)) {
    return std::nullopt;
  }
  std::string stem(file.substr(0, file.size() - suffix.size()));
  if (stem.starts_with(raw_mark)) {
    std::ranges::replace(stem, raw_slash, '/');
    stem = percent_encode(stem.substr(1));
  }
  return Name::from_encoded(stem);
}

Directory::Directory(std::string path, posix::Fd descriptor)
    : path_(std::move(path)), descriptor_(std::move(descriptor)) {
  posix::checked(::fstat(descriptor_.get(), &status_), "examine the lock directory");
}

std::optional<Directory> Directory::find(const std::string& path) {
  auto descriptor = open_directory(path);
  if (descriptor) {
    return Directory(path, std::move(descriptor));
  }
  if (errno != ENOENT) {
    throw directory_failure("open", path, errno);
  }
  return std::nullopt;
}

Directory Directory::find_or_make(const std::string& path) {
  if (auto found = find(path)) {
    return std::move(*found);
  }
  std::optional<ExactModes> exact;
  if (path == shared_directory) {
    exact.emplace();
  }
  if (!make_directories(path, exact ? 01777 : 0777)) {
    throw directory_failure("make", path, errno);
  }
  auto made = find(path);
  if (!made) {
    throw directory_failure("open", path, ENOENT);
  }
  return std::move(*made);
}

std::optional<OpenFile> Directory::open(const std::string& file, int access) const {
  posix::Fd opened(::openat(descriptor(), file.c_str(), access | wary));
  if (!opened && errno == ENOENT) {
    return std::nullopt;
  }
  return examined(file, std::move(opened));
}

OpenFile Directory::open_or_make(const std::string& file, mode_t mode) const {
  while (true) {
    if (auto found = open(file, O_RDWR)) {
      return std::move(*found);
    }
    const ExactModes exact;
    posix::Fd made(::openat(descriptor(), file.c_str(), O_RDWR | O_CREAT | O_EXCL | wary, mode));
    if (made || errno != EEXIST) {
      return examined(file, std::move(made));
    }
  }
}

OpenFile Directory::examined(const std::string& file, posix::Fd descriptor) const {
  OpenFile opened{std::move(descriptor)};
  const bool is_open = opened.descriptor && ::fstat(opened.descriptor.get(), &opened.status) == 0;
  if (!is_open && errno != ELOOP && errno != EISDIR && errno != ENXIO) {
    throw failure("open", file);
  }
  // Where no one else can write, a second link is only that of a snapshot.
  const bool may_be_planted =
      opened.status.st_nlink > 1 && (status_.st_mode & (S_IWGRP | S_IWOTH)) != 0;
  if (!is_open || !S_ISREG(opened.status.st_mode) || may_be_planted) {
    throw not_plain(file);
  }
  return opened;
}

bool Directory::still_has(const std::string& file, OpenFile& opened) const {
  struct stat current {};
  const bool same = ::fstatat(descriptor(), file.c_str(), &current, AT_SYMLINK_NOFOLLOW) == 0 &&
                    posix::is_same_file(current, opened.status);
  opened.status = current;
  return same;
}

Error Directory::not_plain(const std::string& file) const {
  return {Error::Kind::denied, fmt::format("{} is a link, or not a plain file", shown(file)),
          "remove it"};
}

mode_t Directory::mode_for_sharing() const {
  const bool sticky = (status_.st_mode & S_ISVTX) != 0;
  const bool group_is_inherited = (status_.st_mode & S_ISGID) != 0;
  if (!sticky && (status_.st_mode & S_IWOTH) != 0) {
    return 0666;
  }
  return !sticky && group_is_inherited && (status_.st_mode & S_IWGRP) != 0 ? 0664 : 0644;
}

void Directory::require_own(const std::string& file, const OpenFile& opened) const {
  if (opened.status.st_uid != ::geteuid()) {
    throw Error(
        Error::Kind::denied,
        fmt::format("{} belongs to another user (uid {})", shown(file), opened.status.st_uid),
        fmt::format("have it removed, or {}", choose_another));
  }
}

bool Directory::remove(const std::string& file) const {
  return ::unlinkat(descriptor(), file.c_str(), 0) == 0;
}

std::vector<std::string> Directory::files() const {
  auto names = posix::list_directory(descriptor(), ".");
  if (!names) {
    throw directory_failure("list", path_, errno);
  }
  return std::move(*names);
}

Error Directory::failure(std::string_view action, const std::string& file, int number) const {
  auto error = posix::failure(fmt::format("{} {}", action, shown(file)), number);
  if (error.kind == Error::Kind::denied) {
    error.remedy = fmt::format(
        "{}; users who share a lock need one of their group's, with mode 2775", choose_another);
  }
  return error;
}

std::string Directory::shown(const std::string& file) const {
  return quote(path_ + "/" + file);
}

}  // namespace dlock::file
