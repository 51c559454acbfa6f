#include "backends/file/queue_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/file/bell.h"
#include "backends/file/token_floor.h"
#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/file.h"
#include "posix/wait.h"

namespace dlock::file {
namespace {

constexpr off_t access_byte = 0;
constexpr std::size_t max_rows_bytes = std::size_t{64} << 20;

struct flock byte_at(off_t offset, int type) {
  return {.l_type = static_cast<short>(type), .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

/// Locks belong to the open file, not the process, so the guard can share one.
bool try_lock(int descriptor, off_t offset, int type) {
  auto range = byte_at(offset, type);
  const bool locked = ::fcntl(descriptor, F_OFD_SETLK, &range) == 0;
  if (!locked && errno != EAGAIN && errno != EACCES) {
    throw posix::failure("lock a file in the lock directory");
  }
  return locked;
}

/// Short if the file is.
std::optional<std::string> read_at(int descriptor, std::size_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  const auto got = ::pread(descriptor, bytes.data(), length, static_cast<off_t>(offset));
  if (got < 0) {
    return std::nullopt;
  }
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

Entry entry_of(const Row& row) {
  return {std::to_string(row.serial.value), row.ticket, row.version, Claim::decode(row.claim),
          row.expiry ? std::optional(row.expiry->remaining()) : std::nullopt};
}

bool written_before_boot(const struct stat& status) {
  const auto uptime = std::chrono::ceil<std::chrono::seconds>(posix::now().time_since_epoch());
  return WallTime(std::chrono::seconds(status.st_mtime)) < posix::wall_now() - uptime;
}

}  // namespace

bool is_kept_alive(int descriptor, Token serial) {
  // Asking as a reader meets only write locks, which a user who may not write cannot fake.
  auto range = byte_at(serial.value, F_RDLCK);
  posix::checked(::fcntl(descriptor, F_OFD_GETLK, &range), "test a lock in the lock directory");
  return range.l_type != F_UNLCK;
}

QueueFile::QueueFile(const Directory& directory, const Name& name, Access access, Deadline deadline)
    : directory_(directory), name_(file_name(name, suffix)), access_(access) {
  // Whoever had the file before us may have removed it.
  do {
    auto opened = access == Access::create
                      ? directory.open_or_make(name_, directory.mode_for_sharing())
                      : directory.open(name_, access == Access::read ? O_RDONLY : O_RDWR);
    if (!opened) {
      file_ = {};
      return;
    }
    file_ = std::move(*opened);
    lock(deadline);
  } while (!directory.still_has(name_, file_));
  if (!load() && file_.status.st_nlink > 1) {
    throw directory.not_plain(name_);
  }
}

void QueueFile::lock(Deadline deadline) {
  // The kernel's own wait has no deadline, and a process can be stopped while it has the file.
  BootClock::duration pause = 20us;
  while (!try_lock(descriptor(), access_byte, access_ == Access::read ? F_RDLCK : F_WRLCK)) {
    if (posix::passed(deadline)) {
      throw NoAnswer(fmt::format("another process keeps {} to itself", directory_.shown(name_)));
    }
    posix::sleep_until(deadline.capped(posix::now() + pause));
    pause = std::min<BootClock::duration>(pause * 2, 20ms);
  }
}

/// False if the file is empty, or not a queue.
bool QueueFile::load() {
  if (file_.status.st_size == 0) {
    return false;
  }
  const auto read = [&](std::size_t offset, std::size_t length) {
    auto bytes = read_at(descriptor(), offset, length);
    if (!bytes) {
      throw directory_.failure("read", name_);
    }
    return std::move(*bytes);
  };
  const auto header = Header::parse(read(0, Header::size));
  if (header && header->length <= max_rows_bytes) {
    const auto& text = texts_.emplace_front(read(header->offset, header->length));
    if (auto rows = parse_rows(text); rows && text.size() == header->length) {
      header_ = *header;
      rows_ = std::move(*rows);
      return true;
    }
  }
  // A power cut can tear a file, and then its holder is gone too.
  damaged_ = !written_before_boot(file_.status);
  return false;
}

bool QueueFile::is_alive(const Row& row) const {
  return row.expiry ? row.expiry->remaining() >= 0ms
                    : row.serial == added_ || is_kept_alive(descriptor(), row.serial);
}

const Row* QueueFile::find(Token serial) const {
  const auto found = std::ranges::find(rows_, serial, &Row::serial);
  return found != rows_.end() && is_alive(*found) ? &*found : nullptr;
}

Row& QueueFile::row(Token serial) {
  changed_ = true;
  return *std::ranges::find(rows_, serial, &Row::serial);
}

Queue QueueFile::entries(std::optional<Token> last) {
  if (damaged_) {
    return {damage_entry()};
  }
  Queue queue;
  std::vector<Token> dead;
  for (const auto& row : rows_) {
    if (is_alive(row)) {
      queue.push_back(entry_of(row));
    } else {
      dead.push_back(row.serial);
    }
    if (row.serial == last) {
      break;
    }
  }
  for (const auto serial : dead) {
    erase(serial);
  }
  return queue;
}

Queue QueueFile::outline(Token last) {
  erase_dead_at_front();
  auto own = std::ranges::find(rows_, last, &Row::serial);
  while (own != rows_.begin() && !is_alive(*std::prev(own))) {
    erase(std::prev(own)->serial);
    own = std::ranges::find(rows_, last, &Row::serial);
  }
  Queue queue;
  for (auto row = rows_.begin(); row != rows_.end() && row <= own; ++row) {
    const bool matters = row->ticket == rows_.front().ticket || own - row <= 1;
    queue.push_back(matters ? entry_of(*row)
                            : Entry{std::to_string(row->serial.value), row->ticket});
  }
  return queue;
}

void QueueFile::erase_dead_at_front() {
  while (!rows_.empty() && !is_alive(rows_.front())) {
    erase(rows_.front().serial);
  }
}

Token QueueFile::add(const Claim& claim, std::optional<Token> ticket) {
  const auto serial = draw_token(directory_, header_.last);
  if (!try_lock(descriptor(), serial.value, F_WRLCK)) {
    throw NoAnswer(fmt::format("another program has locked {}", directory_.shown(name_)));
  }
  Row added{serial, ticket.value_or(serial), 0, std::nullopt, texts_.emplace_front(claim.encode())};
  rows_.insert(std::ranges::upper_bound(rows_, added.ticket, {}, &Row::ticket), added);
  added_ = header_.last = serial;
  changed_ = true;
  return serial;
}

void QueueFile::set_claim(Token serial, const Claim& claim) {
  auto& changed = row(serial);
  changed.claim = texts_.emplace_front(claim.encode());
  ++changed.version;
  pulled_bells_.push_back(Bell::on_change(serial).pull(directory_));
}

void QueueFile::set_expiry(Token serial, Expiry expiry) {
  row(serial).expiry = std::move(expiry);
}

void QueueFile::erase(Token serial) {
  std::erase_if(rows_, [&](const Row& row) { return row.serial == serial; });
  erased_.push_back(serial);
  changed_ = true;
}

bool QueueFile::erase_damage() {
  if (damaged_ && !directory_.remove(name_)) {
    throw directory_.failure("remove", name_);
  }
  return damaged_;
}

void QueueFile::ring_removal(Token serial) {
  for (const auto& bell : {Bell::on_removal(serial), Bell::on_change(serial)}) {
    if (auto pulled = bell.pull_and_take_down(directory_)) {
      pulled_bells_.push_back(std::move(pulled));
    }
  }
}

void QueueFile::commit() {
  if (!changed_ || access_ == Access::read) {
    return;
  }
  erase_dead_at_front();
  if (const auto any = Bell::on_any_removal(inode()); !erased_.empty()) {
    pulled_bells_.push_back(rows_.empty() ? any.pull_and_take_down(directory_)
                                          : any.pull(directory_));
  }
  for (const auto serial : std::exchange(erased_, {})) {
    ring_removal(serial);
  }
  changed_ = false;
  if (rows_.empty() && directory_.remove(name_)) {
    return;
  }
  const auto text = format_rows(rows_);
  const bool fits_before = Header::size + text.size() <= header_.offset;
  const Header next{fits_before ? Header::size : header_.offset + header_.length, text.size(),
                    header_.last};
  const bool is_new = file_.status.st_size == 0;
  if ((is_new && !posix::write_all(descriptor(), Header{}.text(), 0)) ||
      !posix::write_all(descriptor(), text, static_cast<off_t>(next.offset)) ||
      !posix::write_all(descriptor(), next.text(), 0)) {
    throw directory_.failure("write", name_);
  }
  header_ = next;
}

posix::Fd QueueFile::lifeline() && {
  try_lock(descriptor(), access_byte, F_UNLCK);
  return std::move(file_.descriptor);
}

Entry damage_entry() {
  return {.key = "damaged"};
}

std::optional<Token> serial_of(const Entry& entry) {
  return Token::parse(entry.key);
}

}  // namespace dlock::file
