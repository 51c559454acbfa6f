#include "backends/file/records.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdint>
#include <vector>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/file.h"
#include "posix/random.h"

namespace dlock::file::records {
namespace {

constexpr std::string_view suffix = ".dlock-done";
constexpr std::string_view signature = "dlock-records 1\n";
constexpr std::size_t max_file_bytes = std::size_t{64} << 20;

struct Record {
  std::string key;
  WallTime expiry;
  std::string text;
};

enum class Owner { self, anyone };

std::optional<std::vector<Record>> parse(std::string_view text) {
  if (!text.starts_with(signature)) {
    return std::nullopt;
  }
  std::vector<Record> records;
  for (const auto line : split(trim(text.substr(signature.size())), '\n')) {
    const auto fields = split(line, ' ');
    const auto expiry = fields.size() >= 3 ? parse_integer<std::int64_t>(fields[1]) : std::nullopt;
    if (!expiry) {
      return std::nullopt;
    }
    records.push_back({std::string(fields[0]), WallTime(std::chrono::seconds(*expiry)),
                       std::string(line.substr(fields[0].size() + fields[1].size() + 2))});
  }
  return records;
}

std::vector<Record> load(const Directory& directory, const std::string& file, Owner owner) {
  const auto opened = directory.open(file, O_RDONLY);
  if (!opened) {
    return {};
  }
  if (owner == Owner::self) {
    directory.require_own(file, *opened);
  }
  const auto text = posix::read_all(opened->descriptor.get(), max_file_bytes);
  if (!text) {
    throw directory.failure("read", file);
  }
  auto records = parse(*text);
  if (!records) {
    throw Error(Error::Kind::io, fmt::format("{} is damaged", directory.shown(file)),
                "remove it to forget which periods are done");
  }
  return std::move(*records);
}

/// Removes this user's files that have not been written for `keep`: their names may never be used
/// again.
void sweep(const Directory& directory, Millis keep) {
  for (const auto& file : directory.files()) {
    struct stat status {};
    if (file.ends_with(suffix) &&
        ::fstatat(directory.descriptor(), file.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_uid == ::geteuid() &&
        WallTime(std::chrono::seconds(status.st_mtime)) + keep + 1h < posix::wall_now()) {
      directory.remove(file);
    }
  }
}

void replace(const Directory& directory, const std::string& file, std::string_view text) {
  const auto draft = fmt::format(".{}.draft", posix::random_hex(16));
  const auto opened = directory.open_or_make(draft, 0644);
  const int at = directory.descriptor();
  if (!posix::write_all(opened.descriptor.get(), text) || ::fsync(opened.descriptor.get()) != 0 ||
      ::renameat(at, draft.c_str(), at, file.c_str()) != 0) {
    const int number = errno;
    directory.remove(draft);
    throw directory.failure("write", file, number);
  }
}

}  // namespace

std::optional<std::string> read(const Directory& directory, const Name& name,
                                std::string_view key) {
  for (auto& record : load(directory, file_name(name, suffix), Owner::self)) {
    if (record.key == key) {
      return std::move(record.text);
    }
  }
  return std::nullopt;
}

std::optional<std::string> last(const Directory& directory, const Name& name) {
  try {
    const auto records = load(directory, file_name(name, suffix), Owner::anyone);
    return records.empty() ? std::nullopt : std::optional(records.back().text);
  } catch (const Error&) {
    // Only a run that depends on the record is refused; the lock itself can still be seen and used.
    return std::nullopt;
  }
}

void write(const Directory& directory, const Name& name, std::string_view key,
           std::string_view text, Millis keep) {
  const auto file = file_name(name, suffix);
  auto records = load(directory, file, Owner::self);
  if (records.empty()) {
    sweep(directory, keep);
  }
  const auto now = posix::wall_now();
  std::erase_if(records, [&](const Record& old) { return old.key == key || old.expiry < now; });
  records.push_back(
      {std::string(key), std::chrono::ceil<std::chrono::seconds>(now + keep), std::string(text)});

  std::string content(signature);
  for (const auto& record : records) {
    content += fmt::format("{} {} {}\n", record.key, record.expiry.time_since_epoch().count(),
                           record.text);
  }
  replace(directory, file, content);
}

}  // namespace dlock::file::records
